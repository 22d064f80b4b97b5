"""The sources' training rows, as a network's inputs."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import send
from udgcli.common.ranks import gather, own_rows, world_size
from udgcli.evaluation.knn import nearest_neighbours
from udgcli.kinds.inputs import Inputs

RESIDENT_BYTES = 256 * 2**20


class TrainingSet:
    """Network inputs by position. It is given the training rows alone, and no labels.

    A small set is copied to the device once. A large one stays in its memory map, and is read one batch ahead.
    """

    def __init__(
        self,
        samples: np.ndarray,
        rows: np.ndarray,
        domains: np.ndarray,
        inputs: Inputs,
        device: torch.device,
        autocast: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        self.domains = domains
        self.known: np.ndarray | None = None
        self._samples, self._rows, self._device, self._autocast = samples, rows, device, autocast
        self._inputs, self._layer = inputs, inputs.layer(for_views=True).to(device)
        room = torch.cuda.mem_get_info(device)[0] // 8 if device.type == "cuda" else RESIDENT_BYTES
        is_small = len(rows) * samples.nbytes // len(samples) <= min(room, 8 * RESIDENT_BYTES)
        self._resident = self._inputs.batch(samples[rows]).to(device) if is_small else None
        self._reader = ThreadPoolExecutor(1)
        self._ahead: tuple[np.ndarray, Future[Tensor]] | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def _read(self, rows: np.ndarray) -> Tensor:
        stored = self._inputs.batch(self._samples.take(self._rows[rows], axis=0))
        return stored.pin_memory() if self._device.type == "cuda" else stored

    def prefetch(self, rows: np.ndarray) -> None:
        if self._resident is None:
            self._ahead = rows, self._reader.submit(self._read, rows)

    def load(self, rows: np.ndarray) -> Tensor:
        if self._resident is not None:
            return self._layer(self._resident.index_select(0, send(rows, self._resident)))
        is_ready = self._ahead is not None and np.array_equal(self._ahead[0], rows)
        stored = self._ahead[1].result() if self._ahead and is_ready else self._read(rows)
        return self._layer(stored.to(self._device, non_blocking=self._device.type == "cuda"))

    def nearest(self, count: int) -> np.ndarray:
        """(rows, count): each row's nearest rows in its own domain. A small domain repeats them, or the row itself."""
        inputs = self.embed(lambda samples: samples).cpu().numpy()
        table = np.repeat(np.arange(len(self))[:, None], count, 1)
        for domain in np.unique(self.domains):
            if len(rows := np.flatnonzero(self.domains == domain)) > 1:
                found = nearest_neighbours(inputs, rows, min(count, len(rows) - 1))[1]
                table[rows] = rows[found[:, np.arange(count) % found.shape[1]]]
        return table

    def embed(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply `function` to every row in chunks, sharing the work between the processes."""
        padded = np.arange(math.ceil(len(self) / world_size()) * world_size()) % len(self)
        own, step = padded[own_rows(len(padded))], self._inputs.rows_in_a_chunk
        with torch.no_grad(), self._autocast():
            first = function(self.load(own[:step]))
            # Filled in place: small results kept between large buffers would fragment the heap.
            outputs = first.new_empty((len(own), *first.shape[1:]), dtype=torch.float32)
            outputs[:step] = first
            for start in range(step, len(own), step):
                outputs[start : start + step] = function(self.load(own[start : start + step]))
        return gather(outputs)[: len(self)]
