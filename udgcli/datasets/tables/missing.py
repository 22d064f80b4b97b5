"""Spellings of a missing cell."""

from collections.abc import Mapping

from udgcli.datasets.names import fold
from udgcli.datasets.tables.table import column_key
from udgcli.settings.data import EVERY_COLUMN

NOT_AVAILABLE = "#N/A"
# Nobody gives these as a name, so they are missing even as a label or a domain.
NEVER_A_NAME = frozenset(
    ("", "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "<na>", "\\n")
)
MISSING = NEVER_A_NAME | {"?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "-", "--", "\u2013", "\u2014"}
# `none` is often a category, and SAS and Stata write a point.
MISSING_NUMBER = MISSING | {"none", ".", *(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity"))}


def own_spellings(missing_values: Mapping[str, list[str]], column: str, with_shared: bool = True) -> set[str]:
    """What the `missing_values` setting adds for this column."""
    return {
        fold(spelling)
        for name, spellings in missing_values.items()
        if (with_shared if name == EVERY_COLUMN else column_key(name) == column_key(column))
        for spelling in spellings
    }
