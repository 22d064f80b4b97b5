"""Telling copies of a row from rows that are equal by chance."""

import numpy as np

from udgcli.datasets.groups import repeats

# A row is a copy where chance would give it a twin in fewer than one of this many tables.
ODDS = 100
# Columns that depend on each other make some rows far commoner than their cells suggest.
MOST_COPIES = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def row_digests(cells: np.ndarray) -> np.ndarray:
    """A number for each float32 row, which only its copies share."""
    digests = np.zeros(len(cells), np.uint64)
    for values in cells.T:
        # Adding zero turns -0 into 0.
        bits = np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0)).view(np.uint32)
        digests = (digests ^ (digests >> np.uint64(29)) ^ bits) * _MULTIPLIER
    own = np.arange(len(cells))
    twins = [rows for rows in repeats(digests) if len(rows) <= MOST_COPIES]
    if not twins:
        return own
    distinct = np.unique(digests, return_index=True)[1]
    firsts, surprise = [rows[0] for rows in twins], np.zeros(len(twins))
    for values in cells.T:
        ordered = np.sort(values[distinct])
        counts = ordered.searchsorted(values[firsts], "right") - ordered.searchsorted(values[firsts], "left")
        # Cells go missing together, so they are no evidence.
        surprise += np.where(np.isnan(values[firsts]), 0, np.log(len(distinct) / counts))
    for rows, is_copy in zip(twins, surprise > np.log(ODDS * len(distinct)), strict=True):
        if is_copy:
            own[rows] = rows[0]
    return own
