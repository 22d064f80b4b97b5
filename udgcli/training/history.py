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
    def __init__(self) -> None:
        self.names: list[str] = ["loss"]
        self.blocks: list[Tensor] = []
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
        block = mean_over_ranks(torch.stack(self._on_device)).cpu()
        self._on_device.clear()
        self.blocks = [*self.blocks, block] if len(self.blocks) < 1000 else [torch.cat([*self.blocks, block])]
        return block

    def state_dict(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "values": torch.cat(self.blocks),
            "monitored": self.monitored,
            "seconds": self.seconds,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.names, self.monitored, self.seconds = state["names"], state["monitored"], state["seconds"]
        self.blocks, self.steps = [state["values"]], len(state["values"])

    def write(self, path: Path, steps_per_epoch: int) -> None:
        """Each row holds the means since the row before it."""
        window = max(1, math.ceil(self.steps / MOST_ROWS))
        ends = sorted({*range(window, self.steps, window), *self.monitored, self.steps} - {0})
        values = torch.cat(self.blocks) if self.blocks else torch.empty(0)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["step", "epoch", *self.names, MONITOR])
            for start, end in zip([0, *ends], ends, strict=False):
                means = [f"{mean:.6g}" for mean in values[start:end].mean(0).tolist()]
                writer.writerow([end, f"{end / steps_per_epoch:.6g}", *means, self.monitored.get(end, "")])
