"""Operations on table rows."""

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import Draws, per_row, send
from udgcli.common.ranks import gather


def swap_cells(rows: Tensor, draws: Draws, share: float, column_of: np.ndarray) -> Tensor:
    """Views in which `share` of the cells come from the same column of another row of the batch.

    `column_of` gives each feature's column, so that the indicators of one category move together.
    """
    columns = int(column_of.max()) + 1
    is_swapped = draws.unit(columns) < share
    donors = _donors(draws, columns)
    own = np.tile(np.arange(draws.total)[draws.own], draws.views)[:, None]
    return torch.gather(gather(rows), 0, send(np.where(is_swapped, donors, own)[:, column_of], rows))


def drift_rows(views: Tensor, rows: Tensor, draws: Draws, reach: float) -> Tensor:
    """Move each view by up to `reach` times another row's distance from the batch's mean, forwards or backwards.

    Such noise is largest where the columns vary together, as they do when an instrument's gain or offset changes.
    """
    everyone = gather(rows)
    donors = send(_donors(draws), rows)
    return torch.addcmul(views, everyone[donors] - everyone.mean(0), per_row(draws.uniform(-reach, reach), rows))


def _donors(draws: Draws, *shape: int) -> np.ndarray:
    return np.minimum((draws.unit(*shape) * draws.total).astype(np.int64), draws.total - 1)
