"""Operations on table rows."""

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import Draws, send
from udgcli.common.ranks import gather


def swap_cells(rows: Tensor, draws: Draws, share: float, column_of: np.ndarray) -> Tensor:
    """Views in which `share` of the cells come from the same column of another row of the batch.

    `column_of` gives each feature's column, so that the indicators of one category move together.
    """
    columns = int(column_of.max()) + 1
    is_swapped = draws.unit(columns) < share
    donors = np.minimum((draws.unit(columns) * draws.total).astype(np.int64), draws.total - 1)
    own = np.tile(np.arange(draws.total)[draws.own], draws.views)[:, None]
    return torch.gather(gather(rows), 0, send(np.where(is_swapped, donors, own)[:, column_of], rows))
