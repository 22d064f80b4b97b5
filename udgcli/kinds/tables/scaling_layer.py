"""A table's scaling in torch."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from udgcli.kinds.tables.codes import IS_MISSING, LARGEST_VALUE, NUMBER


class ScalingLayer(nn.Module):
    """Stored rows (n, columns) in, network inputs (n, inputs) out."""

    column: Tensor
    code: Tensor
    fill: Tensor
    centre: Tensor
    scale: Tensor
    squashed_centre: Tensor
    squashed_scale: Tensor

    def __init__(self, lists: Mapping[str, Sequence[float]]) -> None:
        """`lists` are those of a `TableScaling`."""
        super().__init__()
        for name, values in lists.items():
            dtype = torch.long if name == "column" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        cells = rows.index_select(1, self.column)
        scores = (torch.where(cells.isfinite(), cells, self.fill) - self.centre) / self.scale
        if len(self.squashed_scale):
            scores = (scores.asinh() - self.squashed_centre) / self.squashed_scale
        indicators = torch.where(self.code == IS_MISSING, (~cells.isfinite()).float(), (cells == self.code).float())
        return torch.where(self.code == NUMBER, scores.clamp(-LARGEST_VALUE, LARGEST_VALUE), indicators)
