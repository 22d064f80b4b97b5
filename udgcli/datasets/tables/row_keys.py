"""Finding a table's rows again by what they hold, after it has been sorted or filtered."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError, some
from udgcli.common.files import hash_json
from udgcli.datasets.spellings import loose_key, without_zero_fraction
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.table import Table

ROW_KEY = "row_key"


@dataclass
class RowKeys:
    table: Table
    columns: list[str]
    """Those that the model reads. Others may be added or edited freely."""
    is_trained: bool
    """Whether a model has fixed the columns. A new fit may choose others than those that the keys were made from."""

    def of(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        """A short hash of each row. It starts with a letter, so that no spreadsheet takes it for a number."""
        columns = []
        for name in self.columns:
            texts, codes = self.table.columns[name].take(np.asarray(rows, np.int64)).distinct()
            columns.append(np.array(list(map(_plain, texts)), object)[codes])
        return [f"r{hash_json(cells)[:12]}" for cells in zip(*columns, strict=True)]

    def follow(self, ids: list[str], keys: list[str], is_labelled: list[bool]) -> list[str]:
        """The ids that these rows have now. One without a key was added by hand, and keeps its id."""
        ids = [without_zero_fraction(name) for name in ids]
        keyed = [place for place, key in enumerate(keys) if key and is_labelled[place]]
        listed = [place for place in keyed if ids[place].isdecimal() and int(ids[place]) < len(self.table)]
        found = self.of([int(ids[place]) for place in listed])
        unmoved = {place for place, key in zip(listed, found, strict=True) if key == keys[place]}
        moved = [place for place in keyed if place not in unmoved]
        if not moved:
            return ids
        taken, free = {ids[place] for place in unmoved}, defaultdict(list)
        for row, key in enumerate(self.of(range(len(self.table)))):
            if str(row) not in taken:
                free[key].append(str(row))
        lost = []
        for place in moved:
            if free[keys[place]]:
                ids[place] = free[keys[place]].pop(0)
            else:
                lost.append(ids[place])
        if len(lost) == len(keyed) and not self.is_trained:
            notice(f"No `{ROW_KEY}` fits these columns, so the ids are taken as the numbers of today's rows.")
            return ids
        if lost:
            raise InputError(
                f"{self.table.name} no longer has the rows that were labelled under the ids {some(lost)}. Give the "
                "table that `udg suggest` read, in any order, or remove those labels."
            )
        notice(f"{self.table.name} is in another order now, so {len(moved):,} labels followed their rows.")
        return ids


def _plain(text: str) -> str:
    """What is left of a cell however a spreadsheet saves it."""
    key = loose_key(text)
    with suppress(ValueError):
        return "" if key in MISSING else f"{float(key):.7g}"
    return key
