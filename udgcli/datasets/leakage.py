"""Warnings about data that would make held-out scores look better than they are."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.draft import Draft
from udgcli.datasets.names import quoted

EXAMPLES = 3
# Fewer rows than this for each value, or each class, can match the labels by chance.
ROWS_FOR_EVIDENCE = 5


def digest(sample: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(sample.tobytes(), digest_size=8).digest(), "big", signed=True)


def duplicate_warnings(draft: Draft, digests: np.ndarray) -> list[str]:
    """Name identical samples that lie in two domains, or in two splits of one domain."""
    found = defaultdict(list)
    for rows in _repeats(digests):
        for place, names in (("domain", draft.domains), ("split", draft.splits)):
            other = next((row for row in rows if names[row] != names[rows[0]]), None)
            if other is not None:
                found[place].append((rows[0], other))
                break
    noun, prefix = ("image", "") if draft.kind == "images" else ("row", "row ")
    return [
        f"Leakage: {len(pairs):,} {noun}{'s occur' if len(pairs) > 1 else ' occurs'} in more than one {place}: "
        f"{some((f'{prefix}{draft.ids[a]} = {prefix}{draft.ids[b]}' for a, b in sorted(pairs)), EXAMPLES)}. "
        "Remove the duplicates, or held-out scores may be too high."
        for place, pairs in sorted(found.items())
    ]


def group_warnings(draft: Draft, groups: list[str]) -> list[str]:
    warnings = []
    for place, names in (("domain", draft.domains), ("split", draft.splits)):
        first: dict[str, str] = {}
        spanning = {
            group for group, name in zip(groups, names, strict=True) if group and first.setdefault(group, name) != name
        }
        if spanning:
            warnings.append(
                f"Leakage: {len(spanning):,} of the groups in `group_column` occur in more than one {place}: "
                f"{quoted(sorted(spanning), EXAMPLES)}. Held-out scores may be too high."
            )
    return warnings


def table_warnings(draft: Draft, samples: np.ndarray) -> list[str]:
    labelled = np.array([bool(label) for label in draft.labels])
    labels = np.unique(draft.labels, return_inverse=True)[1]
    telling, log_possible_rows = [], 0.0
    for column, values in zip(draft.columns, samples.T, strict=True):
        present = ~np.isnan(values)
        log_possible_rows += np.log(max(len(np.unique(values[present])), 1))
        known = present & labelled
        if 2 * known.sum() > labelled.sum() and _determines(values[known], labels[known], column.kind == "number"):
            telling.append(column.name)
    warnings = []
    if telling:
        warnings.append(
            f"Leakage: the label follows from one feature alone: {quoted(telling)}. "
            "If that feature was derived from the label, or the label from it, add it to `ignore_columns`."
        )
    # A few coarse columns repeat whole rows by chance.
    if log_possible_rows > 3 * np.log(len(samples)):
        warnings += duplicate_warnings(draft, np.array([digest(row) for row in samples]))
    return warnings


def _determines(values: np.ndarray, labels: np.ndarray, is_ordered: bool) -> bool:
    """Whether each of a few values, or each of a few ranges of values, has one label."""
    counts = np.bincount(labels)
    if (counts >= ROWS_FOR_EVIDENCE).sum() < 2 or len(labels) < 4 * ROWS_FOR_EVIDENCE:
        return False
    order = np.argsort(values)
    new_value, new_label = np.diff(values[order]) != 0, np.diff(labels[order]) != 0
    if (new_label & ~new_value).any():
        return False
    has_few_values = (new_value.sum() + 1) * ROWS_FOR_EVIDENCE <= len(values)
    return bool(has_few_values or (is_ordered and new_label.sum() < np.count_nonzero(counts)))


def _repeats(digests: np.ndarray) -> Iterator[list[int]]:
    order = np.argsort(digests, kind="stable")
    _, starts, counts = np.unique(digests[order], return_index=True, return_counts=True)
    for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True):
        yield order[start : start + count].tolist()
