"""The three terms of Structured Contrastive Learning. Embeddings are (B, dim), and domains (B,)."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import MASKED, full_precision, masked_mean, unit

SMALLEST_SIGMA = 1e-3


@full_precision
def _logits(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Similarities between first views, with each row's second view on the diagonal."""
    first = unit(first)
    scaled = first / temperature
    logits = scaled @ first.T
    logits.diagonal().copy_((scaled * unit(second)).sum(1))
    return logits


def semantic_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Equation 3. It runs in one direction, and its negatives are the other first views."""
    return cross_entropy(_logits(first, second, temperature), torch.arange(len(first), device=first.device))


def domain_loss(
    first: Tensor, second: Tensor, domains: Tensor, temperature: float, known: Tensor | None = None
) -> Tensor:
    """Equation 4, with the second view as the j = i term. Rows whose domain is not `known` take no part."""
    logits = _logits(first, second, temperature)
    if known is not None:
        logits = logits.masked_fill(~known, MASKED)
    # Adding the mask is faster than masked_fill, and so is log_softmax than logsumexp.
    own_domain = logits + (domains[:, None] != domains) * MASKED
    return masked_mean(own_domain.log_softmax(1).diagonal() - logits.log_softmax(1).diagonal(), known)


@full_precision
def hsic(semantic: Tensor, domain: Tensor, kernel: str) -> Tensor:
    """trace(K H L H) / (B - 1)^2. H is idempotent, so centring one Gram matrix is enough."""
    first, second = gram(unit(semantic), kernel), gram(unit(domain), kernel)
    row_means = first.mean(1)
    centred = (first - row_means).sub_(row_means[:, None] - row_means.mean())
    return centred.flatten().dot(second.flatten()) / max(len(first) - 1, 1) ** 2


def gram(rows: Tensor, kernel: str) -> Tensor:
    """The kernel between unit-length rows."""
    products = rows @ rows.T
    match kernel:
        case "linear":
            return products
        case "polynomial":
            return (1 + products).square()
        case "sigmoid":
            return products.tanh()
        case "gaussian":
            return (products - 1).mul_(_median_distance(products) ** -2).exp_()
        case "laplacian":
            # Below the rounding error a distance counts as 0, where the root has no finite gradient.
            squares, rounding = 2 - 2 * products, 16 * torch.finfo(rows.dtype).eps
            distances = squares.clamp(min=rounding).sqrt() * (squares > rounding)
            return (-distances / _median_distance(products)).exp()
    raise ValueError(f"Unknown kernel {kernel}")


def _pairs_above_diagonal(count: int, device: torch.device) -> Tensor:
    rows, columns = torch.triu_indices(count, count, 1, device=device)
    return rows * count + columns


_cached_pairs = lru_cache(maxsize=4)(_pairs_above_diagonal)


def _median_distance(products: Tensor) -> Tensor:
    count = len(products)
    if count < 2:
        return products.new_ones(())
    is_traced = torch.compiler.is_compiling()
    places = (_pairs_above_diagonal if is_traced else _cached_pairs)(count, products.device)
    pairs = products.detach().flatten().index_select(0, places)
    middle = [(len(pairs) - 1) // 2, len(pairs) // 2]
    if pairs.is_cpu and not is_traced:
        # NumPy's vectorised selection is many times faster than torch's on the CPU.
        values = pairs.numpy()
        values.partition(middle[1])
        two = pairs.new_tensor([values[: middle[0] + 1].max(), values[middle[1]]])
    else:
        two = pairs.sort().values[middle[0] : middle[1] + 1]
    return (2 - 2 * two).clamp(min=0).sqrt().mean().clamp(min=SMALLEST_SIGMA)
