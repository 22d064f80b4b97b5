"""A batch of graphs that acts like a tensor."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from udgcli.kinds.graphs.packed import PackedGraphs

CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class GraphBatch(PackedGraphs):
    """Graphs that a method can handle like a tensor's rows: len, indexing, chunk, tensor_split and torch.cat.

    The arrays stay on the host, where views are cut without waiting for a GPU. The backbone sends them to `device`.
    """

    device: torch.device = CPU

    @classmethod
    def __torch_function__(cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_by_rows = function is torch.cat and not any([*args[1:], *(kwargs or {}).values()])
        return cls.joined(args[0]) if is_by_rows else NotImplemented

    def __getitem__(self, rows: Any) -> Self:
        return super().__getitem__(rows.cpu().numpy() if isinstance(rows, Tensor) else rows)

    def index_select(self, dim: int, rows: Tensor) -> Self:
        return self[rows]

    def chunk(self, chunks: int) -> tuple[Self, ...]:
        return tuple(self[rows] for rows in torch.arange(len(self)).chunk(chunks))

    def tensor_split(self, sections: int) -> tuple[Self, ...]:
        return tuple(self[rows] for rows in torch.arange(len(self)).tensor_split(sections))

    def clone(self) -> Self:
        return deepcopy(self)

    def pin_memory(self) -> Self:
        return self

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return replace(self, device=torch.device(device))

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"
