"""Random draws for a batch of views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

Values = Any
"""Draws, or parameters made of them: NumPy arrays on the host, or in a captured step tensors on the device."""


class Source(Protocol):
    def random(self, size: Any, dtype: Any) -> Values: ...


@dataclass(frozen=True)
class Draws:
    """One draw for each row of each view, in view order.

    Draws are made on the host, so a GPU never waits to learn which rows an operation touches. They are made for the
    global batch and then cut to `own`, so a row's views do not depend on the number of processes.
    """

    random: Source
    views: int
    total: int
    own: slice
    shared: bool = False
    neighbour: Callable[[np.ndarray], Tensor] | None = None
    """From one draw in [0, 1) for each row of each view to one of its nearest rows, or in view 0 itself."""

    def for_whole_views(self) -> "Draws":
        """Draws that are the same for every row of a view."""
        return replace(self, shared=True)

    def unit(self, *shape: int) -> Values:
        """Uniform on [0, 1), with shape (views * own rows, *shape)."""
        values = self.random.random((self.views, 1 if self.shared else self.total, *shape), dtype=np.float32)
        if self.shared:
            values = library_of(values).concatenate([values] * self.total, 1)
        return values[:, self.own].reshape(-1, *shape)

    def uniform(self, low: float, high: float, *shape: int) -> Values:
        return low + (high - low) * self.unit(*shape)


def library_of(values: Values) -> Any:
    return torch if isinstance(values, Tensor) else np


def constant(numbers: Sequence[Any], like: Values) -> Values:
    """Nested lists in float32, on the side where `like` is."""
    return like.new_tensor(numbers) if isinstance(like, Tensor) else np.array(numbers, np.float32)


def single(values: Values) -> Values:
    return values.astype(np.float32) if isinstance(values, np.ndarray) and values.dtype == np.float64 else values


def send(values: Values, like: Tensor) -> Tensor:
    """Host values on the device of `like`, without waiting for it."""
    if isinstance(values, Tensor):
        return values
    sent = torch.from_numpy(np.ascontiguousarray(single(values)))
    return sent if like.device.type == "cpu" else sent.to(like.device, non_blocking=like.is_cuda)


def change_rows(samples: Tensor, rows: np.ndarray, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `change` to some rows, in place."""
    index = send(rows, samples)
    changed = change(samples.index_select(0, index))
    if not samples.is_cpu:
        return samples.index_copy_(0, index, changed)
    # NumPy copies whole rows, where index_copy_ goes value by value.
    samples.numpy()[rows] = changed.numpy()
    return samples


def change_where(is_chosen: Values, operation: Callable[..., Tensor], samples: Tensor, *parameters: Values) -> Tensor:
    """The host picks the chosen rows out. A captured step needs fixed shapes, so it changes all and then chooses."""
    if isinstance(is_chosen, Tensor):
        return torch.where(per_row(is_chosen, samples), operation(samples.clone(), *parameters), samples)
    if not len(rows := np.flatnonzero(is_chosen)):
        return samples
    return change_rows(samples, rows, lambda chosen: operation(chosen, *(each[rows] for each in parameters)))


def per_row(values: Values, like: Tensor) -> Tensor:
    """One value for each row, shaped to broadcast over `like`."""
    return send(values.reshape(-1, *[1] * (like.ndim - 1)), like)
