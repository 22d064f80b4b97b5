"""Random draws for a batch of views."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Draws:
    """One draw for each row of each view, in view order.

    Draws are made on the host, so a GPU never waits to learn which rows an operation touches. They are made for the
    global batch and then cut to `own`, so a row's views do not depend on the number of processes.
    """

    random: np.random.Generator
    views: int
    total: int
    own: slice
    shared: bool = False
    neighbour: Callable[[np.ndarray], Tensor] | None = None
    """From one draw in [0, 1) for each row of each view to one of its nearest rows, or in view 0 itself."""

    def for_whole_views(self) -> "Draws":
        """Draws that are the same for every row of a view."""
        return replace(self, shared=True)

    def unit(self, *shape: int) -> np.ndarray:
        """Uniform on [0, 1), with shape (views * own rows, *shape)."""
        values = self.random.random((self.views, 1 if self.shared else self.total, *shape), dtype=np.float32)
        if self.shared:
            values = values.repeat(self.total, axis=1)
        return values[:, self.own].reshape(-1, *shape)

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        return low + (high - low) * self.unit(*shape)


def send(values: np.ndarray, like: Tensor) -> Tensor:
    """Host values on the device of `like`, without waiting for it."""
    if values.dtype == np.float64:
        values = values.astype(np.float32)
    return torch.from_numpy(np.ascontiguousarray(values)).to(like.device, non_blocking=like.is_cuda)


def change_rows(samples: Tensor, rows: np.ndarray, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `change` to some rows, in place."""
    index = send(rows, samples)
    changed = change(samples.index_select(0, index))
    if not samples.is_cpu:
        return samples.index_copy_(0, index, changed)
    # NumPy copies whole rows, where index_copy_ goes value by value.
    samples.numpy()[rows] = changed.numpy()
    return samples


def per_row(values: np.ndarray, like: Tensor) -> Tensor:
    """One value for each row, shaped to broadcast over `like`."""
    return send(values.reshape(-1, *[1] * (like.ndim - 1)), like)
