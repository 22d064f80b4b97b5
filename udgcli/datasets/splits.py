"""Training, validation and test rows: 80/10/10 within each (domain, class), drawn apart for each domain."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from udgcli.common.seeds import derive_seed
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import fold
from udgcli.datasets.store import TEST, TRAIN, VALIDATION

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "crossval", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}
# Rows that a source sets apart from training without saying which are for validation.
HELD_OUT = "held out"
_TENTHS = [TRAIN] * 8 + [VALIDATION, TEST]


def draw_splits(catalogue: Catalogue, seed: int, name_of: Callable[[str], str] | None = None) -> list[str]:
    """Complete the catalogue's splits.

    A row's draw depends on its domain and on `name_of(id)`, or else on its place in the domain. It never depends
    on how its class is spelt, so renaming the classes moves no row.
    """
    splits, strata = list(catalogue.splits), catalogue.strata()
    settled = _settle_groups(catalogue, seed)
    for domain, rows in _rows_by(catalogue.domains, range(len(splits))).items():
        domain_seed = derive_seed(seed, "split", fold(domain))
        # A group is drawn through its first row.
        leaders: dict[str, int] = {}
        group_labels = defaultdict(set)
        units, draws = array("q"), array("q")
        for place, row in enumerate(rows):
            group = catalogue.groups[row]
            if splits[row] not in ("", HELD_OUT) or group in settled:
                continue
            if group:
                group_labels[group].add(strata[row])
            if not group or leaders.setdefault(group, row) == row:
                units.append(row)
                draws.append(derive_seed(domain_seed, group or (name_of(catalogue.ids[row]) if name_of else place)))
        cells = defaultdict(list)
        for row in np.asarray(units)[np.argsort(draws, kind="stable")].tolist():
            # Groups of mixed classes form one cell.
            is_mixed = len(group_labels.get(catalogue.groups[row], ())) > 1
            cells[splits[row], None if is_mixed else strata[row]].append(row)
        for (given, _), cell in cells.items():
            for row, split in zip(cell, _shares(len(cell), given == HELD_OUT), strict=True):
                splits[row] = split
        for row in rows:
            if splits[row] in ("", HELD_OUT):
                group = catalogue.groups[row]
                splits[row] = settled.get(group) or splits[leaders[group]]
    return splits


def pool_held_out(domains: list[str], splits: list[str]) -> list[str]:
    """Mark the validation or test rows of a domain that has only one of the two, so that they get halved."""
    pairs = set(zip(domains, splits, strict=True))
    complete = {domain for domain, split in pairs if split == VALIDATION and (domain, TEST) in pairs}
    return [
        HELD_OUT if split in (VALIDATION, TEST) and domain not in complete else split
        for domain, split in zip(domains, splits, strict=True)
    ]


def _shares(count: int, is_held_out: bool) -> list[str]:
    held_out = count if is_held_out else count // 5
    return [TRAIN] * (count - held_out) + [VALIDATION] * (held_out // 2) + [TEST] * (held_out - held_out // 2)


def _settle_groups(catalogue: Catalogue, seed: int) -> dict[str, str]:
    """The split of each group that no single domain may draw: one that is given, or that spans domains."""
    settled = {}
    grouped = (row for row, group in enumerate(catalogue.groups) if group)
    for group, rows in _rows_by(catalogue.groups, grouped).items():
        if given := [catalogue.splits[row] for row in rows if catalogue.splits[row] in _TENTHS]:
            settled[group] = given[0]
        elif len({catalogue.domains[row] for row in rows}) > 1:
            settled[group] = _TENTHS[derive_seed(seed, "group", group) % len(_TENTHS)]
    return settled


def _rows_by(names: list[str], rows: Iterable[int]) -> Mapping[str, Sequence[int]]:
    found: dict[str, array[int]] = defaultdict(lambda: array("q"))
    for row in rows:
        found[names[row]].append(row)
    return found
