"""Samples that must lie on one side of every score: those of one person, and the copies of one sample."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from udgcli.common.errors import some
from udgcli.common.text import counted
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.store import TEST, TRAIN, VALIDATION

EXAMPLES = 3


def digest(sample: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(sample.tobytes(), digest_size=8).digest(), "big", signed=True)


def repeats(digests: np.ndarray) -> Iterator[list[int]]:
    """The rows of each digest that occurs more than once."""
    order = np.argsort(digests, kind="stable")
    _, starts, counts = np.unique(digests[order], return_index=True, return_counts=True)
    for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True):
        yield order[start : start + count].tolist()


def with_copies_grouped(catalogue: Catalogue, digests: np.ndarray, noun: str) -> Catalogue:
    """Copies get one group, which joins the groups that they had."""
    copies = sorted(repeats(digests))
    if not copies:
        return catalogue
    groups, parents = list(catalogue.groups), dict[str, str]()

    def root(group: str) -> str:
        while group in parents:
            parents[group] = parents.get(parents[group], parents[group])
            group = parents[group]
        return group

    for rows in copies:
        roots = sorted({root(groups[row]) for row in rows} - {""}) or [f"\0copy of {catalogue.ids[rows[0]]}"]
        parents.update(dict.fromkeys(roots[1:], roots[0]))
        for row in rows:
            groups[row] = groups[row] or roots[0]
    ids = catalogue.ids
    examples = some((f"{ids[rows[0]]} = {ids[rows[1]]}" for rows in copies), EXAMPLES)
    catalogue.notices.append(
        f"Found copies of {counted(len(copies), noun)}: {examples}. They stay on one side of each score."
    )
    return replace(catalogue, groups=list(map(root, groups)))


def with_groups_in_one_split(catalogue: Catalogue) -> Catalogue:
    """Where the given splits part a group, all of it takes the earliest of them."""
    order = {TRAIN: 0, VALIDATION: 1, TEST: 2}
    earliest: dict[str, str] = {}
    for group, split in zip(catalogue.groups, catalogue.splits, strict=True):
        if group and split in order:
            earliest[group] = min(earliest.get(group, split), split, key=order.__getitem__)
    if not earliest:
        return catalogue
    splits = [earliest.get(group, split) for group, split in zip(catalogue.groups, catalogue.splits, strict=True)]
    if moved := sum(bool(old) and old != new for old, new in zip(catalogue.splits, splits, strict=True)):
        catalogue.notices.append(
            f"The given splits part copies or one person's samples, so {counted(moved, 'sample')} moved to their "
            "group's earliest split."
        )
    return replace(catalogue, splits=splits)


def spanning_groups(groups: Sequence[str], domains: Sequence[str]) -> set[str]:
    first: dict[str, str] = {}
    pairs = zip(groups, domains, strict=False)
    return {group for group, domain in pairs if group and first.setdefault(group, domain) != domain}


def spanning_warnings(catalogue: Catalogue) -> list[str]:
    if not (spanning := spanning_groups(catalogue.groups, catalogue.domains)):
        return []
    return [
        f"People or copies that occur at more than one site: {len(spanning):,}. "
        "While a site is held out, their samples at the other sites are left out of training."
    ]
