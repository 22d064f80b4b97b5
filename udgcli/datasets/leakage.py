"""Warnings about data that would make held-out scores look better than they are."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Column

EXAMPLES = 3
# Fewer rows than this for each value, or each class, can match the labels by chance.
ROWS_FOR_EVIDENCE = 5
# A feature gives the label away if it leaves no more than this share of the errors of a constant guess.
ERRORS_LEFT = 0.1
# Or, where the labels are numbers, if its ranks correlate with theirs as closely as this.
RANK_CORRELATION = 0.98


def digest(sample: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(sample.tobytes(), digest_size=8).digest(), "big", signed=True)


def duplicate_warnings(draft: Draft, digests: np.ndarray, noun: str = "row") -> list[str]:
    """Name identical samples that lie in two domains, or in two splits of one domain."""
    found = defaultdict(list)
    for rows in _repeats(digests):
        for place, names in (("domain", draft.domains), ("split", draft.splits)):
            other = next((row for row in rows if names[row] != names[rows[0]]), None)
            if other is not None:
                found[place].append((rows[0], other))
                break
    prefix = "row " if noun == "row" else ""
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


def table_warnings(catalogue: Catalogue, columns: Sequence[Column], samples: np.ndarray) -> list[str]:
    """Name features that give the label away, by their values or by being blank."""
    has_numbers = catalogue.has_numbers
    labelled = np.flatnonzero([bool(label) for label in catalogue.labels])
    given = np.array(catalogue.labels)[labelled]
    labels = np.unique(given.astype(float) if has_numbers else given, return_inverse=True)[1]
    follows, marks = (_gives_number, _marks_range) if has_numbers else (_gives_class, _marks_class)
    telling, blank = [], []
    for column, values in zip(columns, samples.T, strict=True):
        values = values[labelled]
        present = ~np.isnan(values)
        count = np.count_nonzero(present)
        is_enough = 2 * count > len(labels) and count >= 4 * ROWS_FOR_EVIDENCE
        if is_enough and follows(values[present], labels[present], column.kind == "number"):
            telling.append(column.name)
        elif 2 * ROWS_FOR_EVIDENCE <= count <= len(labels) - 2 * ROWS_FOR_EVIDENCE and marks(present, labels):
            blank.append(column.name)
    return [
        f"Leakage: the label follows, wholly or nearly, from {cause}: {quoted(names)}. "
        "If that feature was derived from the label, or the label from it, add it to `ignore_columns`."
        for cause, names in (("one feature alone", telling), ("whether one feature is blank", blank))
        if names
    ]


def repeats_by_chance(samples: np.ndarray) -> bool:
    """Whether a table has so few and coarse columns that different samples may have equal rows."""
    log_possible_rows = 0.0
    for values in samples.T:
        log_possible_rows += np.log(max(len(np.unique(values[~np.isnan(values)])), 1))
        if log_possible_rows > 3 * np.log(len(samples)):
            return False
    return True


def _allowed_errors(constant_errors: int) -> int:
    """None among few rows, where chance comes close too often."""
    return int(ERRORS_LEFT * constant_errors) if constant_errors >= 4 * ROWS_FOR_EVIDENCE else 0


def _gives_class(values: np.ndarray, labels: np.ndarray, is_ordered: bool, ranges_only: bool = False) -> bool:
    """Whether each of a few values, or one range of values for each class, has nearly always one label."""
    counts = np.bincount(labels)
    if np.count_nonzero(counts >= ROWS_FOR_EVIDENCE) < 2:
        return False
    allowed = _allowed_errors(len(labels) - counts.max())
    order = values.argsort()
    values, labels = values[order], labels[order]
    is_new = values[1:] != values[:-1]
    distinct = np.count_nonzero(is_new) + 1
    has_few_values = not ranges_only and distinct * ROWS_FOR_EVIDENCE <= len(values)
    # An error changes the label twice at most, which rules out most columns cheaply.
    if np.count_nonzero(labels[1:] != labels[:-1]) >= 2 * allowed + (distinct if has_few_values else len(counts)):
        return False
    ranks = np.r_[0, is_new.cumsum()]
    if has_few_values:
        pairs, sizes = np.unique(ranks * len(counts) + labels, return_counts=True)
        commonest = np.zeros(distinct, int)
        np.maximum.at(commonest, pairs // len(counts), sizes)
        return bool(len(labels) - commonest.sum() <= allowed)
    # The classes in the order of their mean rank, each over as many rows as it has. Equal values get one guess.
    classes = np.argsort(np.bincount(labels, ranks) / np.maximum(counts, 1))
    guesses = np.repeat(classes, counts[classes])[_mean_ranks(ranks).astype(int)]
    return is_ordered and bool(np.count_nonzero(guesses != labels) <= allowed)


def _marks_class(present: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the blank cells, or the filled ones, are nearly the rows of one class."""
    counts, filled = np.bincount(labels), np.bincount(labels, present)
    errors = counts + present.sum() - 2 * filled
    return any(
        min(wrong, len(labels) - wrong) <= _allowed_errors(min(count, len(labels) - count))
        for wrong, count in zip(errors.tolist(), counts.tolist(), strict=True)
    )


def _gives_number(values: np.ndarray, labels: np.ndarray, is_ordered: bool) -> bool:
    """Whether the feature rises or falls with the labels, or each of its few values is one range of them."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2 or labels.min() == labels.max():
        return False
    if len(distinct) * ROWS_FOR_EVIDENCE <= len(values) and _marks_range(codes, labels):
        return True
    return is_ordered and abs(np.corrcoef(_mean_ranks(codes), _mean_ranks(labels))[0, 1]) >= RANK_CORRELATION


def _marks_range(codes: np.ndarray, labels: np.ndarray) -> bool:
    return _gives_class(labels, codes.astype(int), is_ordered=True, ranges_only=True)


def _mean_ranks(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    return (counts.cumsum() - (counts + 1) / 2)[codes]


def _repeats(digests: np.ndarray) -> Iterator[list[int]]:
    order = np.argsort(digests, kind="stable")
    _, starts, counts = np.unique(digests[order], return_index=True, return_counts=True)
    for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True):
        yield order[start : start + count].tolist()
