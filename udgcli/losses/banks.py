"""Losses against adversarial banks of negatives: AdCo's, and DARLING's mixture over domains."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import full_precision, unit, widen


@full_precision
def _adco_logits(queries: Tensor, keys: Tensor, bank: Tensor, temperature: float) -> Tensor:
    return (unit(queries) / temperature) @ torch.cat([unit(keys), unit(bank)]).T


def adco_loss(queries: Tensor, keys: Tensor, bank: Tensor, temperature: float) -> Tensor:
    """Each query against its key, the batch's other keys and the bank (K, dim) (Hu et al., 2021)."""
    return cross_entropy(_adco_logits(queries, keys, bank, temperature), torch.arange(len(keys), device=keys.device))


@full_precision
def adco_bank_gradient(queries: Tensor, keys: Tensor, bank: Tensor, temperature: float) -> Tensor:
    """The gradient of `adco_loss` for the bank, in closed form."""
    shares = _adco_logits(queries, keys, bank, temperature).softmax(1)[:, len(keys) :]
    pull, negatives = shares.T @ unit(queries), unit(bank)
    tangent = pull - (pull * negatives).sum(1, keepdim=True) * negatives
    return tangent / (len(keys) * temperature * bank.norm(dim=1, keepdim=True))


@full_precision
def darling_loss(queries: Tensor, keys: Tensor, banks: Tensor, log_weights: Tensor, temperature: float) -> Tensor:
    """-log sum_d w_d P_d, where P_d is the query's contrastive success against bank d of `banks` (D, K, dim)."""
    scaled = unit(queries) / temperature
    positive = (scaled * unit(keys)).sum(1, keepdim=True)
    negatives = (scaled @ unit(banks).flatten(0, 1).T).unflatten(1, banks.shape[:2]).logsumexp(2)
    log_success = positive - torch.logaddexp(positive, negatives)
    return -(widen(log_weights).detach() + log_success).logsumexp(1).mean()
