"""A table's imputation and scaling, which each run fits on its own training rows."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from udgcli.common.errors import InputError
from udgcli.datasets.store import Column
from udgcli.settings.evaluation import ScalingSettings

# In standard deviations. One wild cell at a new site should not drown the other columns.
LARGEST_VALUE = 10.0
MOST_CATEGORIES = 200
CELLS_IN_MEMORY = 2**24


class TableScaling(BaseModel):
    """Parallel lists with one entry for each network input: a scaled number, or one category's indicator."""

    column: list[int] = []
    code: list[int] = []
    """The category that the input stands for, or -1 for a number."""
    fill: list[float] = []
    centre: list[float] = []
    scale: list[float] = []

    def add(self, column: int, code: int = -1, fill: float = 0, centre: float = 0, scale: float = 1) -> None:
        self.column.append(column)
        self.code.append(code)
        self.fill.append(fill)
        self.centre.append(centre)
        self.scale.append(scale)


def fit_scaling(
    samples: np.ndarray, rows: np.ndarray, columns: Sequence[Column], settings: ScalingSettings | None = None
) -> TableScaling:
    """Median imputation, standard scores and indicators. A column that is constant in these rows is left out."""
    scaling, typical = TableScaling(), np.mean if settings and settings.imputation == "mean" else np.median
    block = max(1, CELLS_IN_MEMORY // len(rows))
    for start in range(0, len(columns), block):
        for position, cells in enumerate(samples[rows, start : start + block].T, start):
            known = cells[np.isfinite(cells)].astype(np.float64)
            if len(known) == 0:
                continue
            if columns[position].kind == "category":
                codes, counts = np.unique(known, return_counts=True)
                for code in np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]):
                    scaling.add(position, int(code))
            elif known.min() < known.max():
                scaling.add(position, -1, float(typical(known)), float(known.mean()), float(known.std()))
    if not scaling.column:
        raise InputError("Every feature is empty or constant in the sources' training rows. Check `feature_columns`.")
    return scaling


class TableInputs(nn.Module):
    column: Tensor
    code: Tensor
    fill: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, scaling: TableScaling) -> None:
        super().__init__()
        for name, values in scaling:
            dtype = torch.long if name == "column" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        cells = rows.index_select(1, self.column)
        scores = (torch.where(cells.isfinite(), cells, self.fill) - self.centre) / self.scale
        return torch.where(self.code >= 0, (cells == self.code).float(), scores.clamp(-LARGEST_VALUE, LARGEST_VALUE))
