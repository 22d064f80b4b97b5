"""The loss terms of every step."""

import csv
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from udgcli.common.ranks import mean_over_ranks
from udgcli.methods.base import Terms

MOST_ROWS = 200
MONITOR = "validation_knn"


class History:
    def __init__(self, length: int) -> None:
        self.names: list[str] = ["loss"]
        # One table for the whole run: small tensors kept from step to step would fragment the heap.
        self.values = torch.zeros(length, 0)
        self.monitored: dict[int, float] = {}
        self.steps = 0
        self.seconds = 0.0
        self._on_device: list[Tensor] = []

    def add(self, terms: Terms) -> None:
        self.names = list(terms)
        self._on_device.append(torch.stack([term.float() for term in terms.values()]))
        self.steps += 1

    def collect(self) -> Tensor:
        """Fetch the steps added since the last call, as (steps, terms). The host waits for the device here alone."""
        if self.values.shape[1] == 0:
            self.values = torch.zeros(len(self.values), len(self.names))
        latest = self.values[self.steps - len(self._on_device) : self.steps]
        latest.copy_(mean_over_ranks(torch.stack(self._on_device)))
        self._on_device.clear()
        return latest

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def write(self, path: Path, steps_per_epoch: int) -> None:
        """Each row holds the means since the row before it."""
        window = max(1, math.ceil(self.steps / MOST_ROWS))
        ends = sorted({*range(window, self.steps, window), *self.monitored, self.steps} - {0})
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["step", "epoch", *self.names, MONITOR])
            for start, end in zip([0, *ends], ends, strict=False):
                means = [f"{mean:.6g}" for mean in self.values[start:end].mean(0).tolist()]
                writer.writerow([end, f"{end / steps_per_epoch:.6g}", *means, self.monitored.get(end, "")])
