"""Training, validation and test rows: 80/10/10 within each (domain, class), drawn apart for each domain."""

from collections import defaultdict
from collections.abc import Callable, Iterable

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
    splits = list(catalogue.splits)
    settled = _settle_groups(catalogue, seed)
    for domain, rows in _rows_by(catalogue.domains, range(len(splits))).items():
        domain_seed = derive_seed(seed, "split", fold(domain))
        units: dict[str | int, list[int]] = defaultdict(list)
        draws: dict[str | int, int] = {}
        for place, row in enumerate(rows):
            group = catalogue.groups[row]
            if splits[row] in ("", HELD_OUT):
                if group in settled:
                    splits[row] = settled[group]
                else:
                    units[group or row].append(row)
                    name = group or (name_of(catalogue.ids[row]) if name_of else place)
                    draws[group or row] = derive_seed(domain_seed, name)
        cells = defaultdict(list)
        for unit in sorted(units, key=draws.__getitem__):
            labels = {catalogue.labels[row] for row in units[unit]}
            # Groups of mixed classes form one cell.
            cells[splits[units[unit][0]], labels.pop() if len(labels) == 1 else None].append(units[unit])
        for (given, _), cell in cells.items():
            for members, split in zip(cell, _shares(len(cell), given == HELD_OUT), strict=True):
                for row in members:
                    splits[row] = split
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


def _rows_by(names: list[str], rows: Iterable[int]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for row in rows:
        found[names[row]].append(row)
    return found
