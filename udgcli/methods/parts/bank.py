"""The base of AdCo and DARLING: banks of negatives that ascend the encoder's loss."""

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import send
from udgcli.common.seeds import derive_seed
from udgcli.losses.precision import unit
from udgcli.methods.base import Context, TrainingRows
from udgcli.methods.parts.momentum import MomentumMethod, moco_head
from udgcli.networks.heads import EMBEDDING
from udgcli.settings.options import AdversarialBankSettings

BANK_MOMENTUM, BANK_DECAY = 0.9, 1e-4


class BankMethod(MomentumMethod):
    banks: Tensor
    velocity: Tensor

    def __init__(self, context: Context, options: AdversarialBankSettings, banks: int) -> None:
        super().__init__(context, options, moco_head(context.backbone.width, options))
        self.options = options
        size = max(1, min(options.bank, context.rows // (2 * banks)))
        self.facts["bank"] = size
        self.register_buffer("banks", torch.randn(banks, size, EMBEDDING))
        self.register_buffer("velocity", torch.zeros_like(self.banks))

    def start_step(self, step: int, data: TrainingRows) -> None:
        """Before training, fill each bank with keys of its own rows. Slots left over stay random."""
        if step > 0:
            return
        count, size = self.banks.shape[:2]
        bank_of = data.domains if count > 1 else np.zeros_like(data.domains)
        order = np.random.default_rng(derive_seed(self.context.seed, "bank")).permutation(len(bank_of))
        # In shuffled order, so that BatchNorm sees mixed batches, as it will in training.
        places = [np.flatnonzero(bank_of[order] == bank)[:size] for bank in range(count)]
        needed = np.union1d(np.concatenate(places), [0, 1])
        chunks = np.array_split(order[needed], max(1, len(needed) // self.context.batch_size))
        keys = unit(torch.cat([self.slow_head(self.slow_backbone(data.load(chunk))) for chunk in chunks]))
        for bank, own in zip(self.banks, places, strict=True):
            bank[: len(own)] = keys[send(np.searchsorted(needed, own), keys)]

    def ascend(self, gradient: Tensor) -> None:
        self.velocity.mul_(BANK_MOMENTUM).sub_(gradient).add_(self.banks, alpha=BANK_DECAY)
        self.banks.sub_(self.velocity, alpha=self.options.bank_learning_rate)
