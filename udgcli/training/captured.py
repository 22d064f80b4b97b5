"""`compile: graphs`: a step's views, forward pass and loss as one graph, which CUDA replays without Python."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import Draws, Values
from udgcli.augment.policies import ImagePolicy
from udgcli.methods.base import Batch, Method, Terms


class _Tape:
    """Hands out draws that were made beforehand, in the order in which a generator would have made them."""

    def __init__(self, values: Values) -> None:
        self.values, self.used = values, 0

    def random(self, size: Any, dtype: Any) -> Values:
        start, self.used = self.used, self.used + math.prod(size)
        return self.values[start : self.used].reshape(size)


def _draws_needed(policy: ImagePolicy, views: int, samples: Tensor) -> int:
    """Draws of 0 take every step, which also builds the operations' constant tensors before they are traced."""
    endless = _Tape(np.broadcast_to(np.float32(0), 2**40))
    policy(samples[:1], Draws(endless, views, len(samples), slice(0, 1)))
    return endless.used


class CapturedStep:
    """It makes the same draws as an eager step, so the two differ by rounding alone."""

    def __init__(
        self, method: Method, policy: ImagePolicy, local_crops: int, autocast: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        self.method, self.autocast = method, autocast
        self.views = {"views": (policy, 2)} | ({"local views": (policy.local(), local_crops)} if local_crops else {})
        self.lengths: dict[str, int] = {}
        self.column_names: list[str] = []
        # torch keeps only a few graphs of one function, and those of the grid's earlier runs would count.
        torch.compiler.reset()
        self.compiled = torch.compile(self._terms, fullgraph=True, dynamic=False, mode="reduce-overhead")

    def __call__(
        self, step: int, samples: Tensor, columns: dict[str, np.ndarray], random: Callable[[str], np.random.Generator]
    ) -> Terms:
        """`columns` holds the batch's `rows`, `domains` and perhaps `known`, and `random` gives the step's streams."""
        parts = {"method": self.method.draw(random("method"), len(samples))}
        for name, (policy, count) in self.views.items():
            length = self.lengths.get(name) or _draws_needed(policy, count, samples)
            parts[name] = random(name).random(length, np.float32)
        self.lengths, self.column_names = {name: len(part) for name, part in parts.items()}, list(columns)
        # Two tensors, since float32 cannot hold every row's number and MPS has no float64.
        draws = torch.from_numpy(np.concatenate([*parts.values()], dtype=np.float32))
        numbers = torch.from_numpy(np.stack([*columns.values()], dtype=np.int64))
        draws, numbers = (values.to(samples.device, non_blocking=samples.is_cuda) for values in (draws, numbers))
        torch.compiler.cudagraph_mark_step_begin()
        phase = max(start for start in self.method.phases if start <= step)
        return self.compiled(samples, draws, numbers, phase)

    def _terms(self, samples: Tensor, draws: Tensor, numbers: Tensor, phase: int) -> Terms:
        parts, size = dict(zip(self.lengths, draws.split([*self.lengths.values()]), strict=True)), len(samples)
        columns = dict(zip(self.column_names, numbers.unbind(), strict=True))
        views = {
            name: policy(samples, Draws(_Tape(parts[name]), count, size, slice(0, size)))
            for name, (policy, count) in self.views.items()
        }
        known, off_limits = columns["known"].bool() if "known" in columns else None, cast(Any, None)
        batch = Batch(
            views=views["views"],
            domains=columns["domains"],
            host_domains=off_limits,
            known=known,
            rows=columns["rows"],
            step=phase,
            random=off_limits,
            local_views=views.get("local views"),
            drawn=parts["method"],
        )
        with self.autocast():
            return self.method.with_total(self.method(batch))
