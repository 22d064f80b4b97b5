"""Features that give the label away: those that recode it stop the reading, and those that nearly do get a warning."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Column

# Fewer rows than this for each value, or each class, can match the labels by chance.
ROWS_FOR_EVIDENCE = 5
ROWS_COMPARED = 50_000


@dataclass(frozen=True)
class Closeness:
    errors_left: float
    """The share of a constant guess's errors that the feature may leave."""
    rank_correlation: float
    """Where the labels are numbers."""
    counts_thresholds: bool
    """Whether a measurement counts that has one range for each class, as a merely strong feature may."""


RECODES = Closeness(0.02, 0.999, counts_thresholds=False)
NEARLY_GIVES = Closeness(0.1, 0.98, counts_thresholds=True)


def check_label_copies(
    catalogue: Catalogue, columns: Sequence[Column], cells: np.ndarray, requested: Collection[str]
) -> list[str]:
    """Refuse a feature that recodes the label, unless the user `requested` it. Returns warnings about the others."""
    telling = telling_columns(catalogue, columns, cells, NEARLY_GIVES)
    places = [place for place, column in enumerate(columns) if column.name in telling and column.name not in requested]
    if copies := telling_columns(catalogue, [columns[place] for place in places], cells[:, places], RECODES):
        option = shlex.quote(f"ignore_columns={','.join(copies)}")
        raise InputError(
            f"The label can be read off {quoted(copies)}, so a score would say nothing about the other columns. Leave "
            f"it out with -S {option}. If it will really be known for new samples, name it "
            "in `feature_columns`."
        )
    if not telling:
        return []
    return [
        f"Leakage: the label follows, wholly or nearly, from one feature alone: {quoted(telling)}. "
        "If that feature was derived from the label, or the label from it, add it to `ignore_columns`."
    ]


def telling_columns(
    catalogue: Catalogue, columns: Sequence[Column], cells: np.ndarray, closeness: Closeness
) -> list[str]:
    """The names of the features that give the label away, by their values or by being blank."""
    rows = np.flatnonzero([bool(label) for label in catalogue.labels] if columns else [])
    if len(rows) > ROWS_COMPARED:
        rows = np.random.default_rng(0).choice(rows, ROWS_COMPARED, replace=False)
    given = np.array([catalogue.labels[row] for row in rows])
    labels = np.unique(given.astype(float) if catalogue.has_numbers else given, return_inverse=True)[1]
    follows, marks = (_gives_number, _marks_range) if catalogue.has_numbers else (_gives_class, _marks_class)
    names = []
    for column, values in zip(columns, cells[rows].T, strict=True):
        present = ~np.isnan(values)
        count = np.count_nonzero(present)
        is_mostly_filled = 2 * count > len(labels) and count >= 4 * ROWS_FOR_EVIDENCE
        is_partly_filled = 2 * ROWS_FOR_EVIDENCE <= count <= len(labels) - 2 * ROWS_FOR_EVIDENCE
        by_values = is_mostly_filled and follows(values[present], labels[present], column.kind == "number", closeness)
        if by_values or (is_partly_filled and marks(present, labels, closeness)):
            names.append(column.name)
    return names


def _allowed_errors(constant_errors: int, closeness: Closeness) -> int:
    """None among few rows, where chance comes close too often."""
    return int(closeness.errors_left * constant_errors) if constant_errors >= 4 * ROWS_FOR_EVIDENCE else 0


def _gives_class(
    values: np.ndarray, labels: np.ndarray, is_ordered: bool, closeness: Closeness, ranges_only: bool = False
) -> bool:
    """Whether each of a few values, or one range of values for each class, has nearly always one label."""
    counts = np.bincount(labels)
    if np.count_nonzero(counts >= ROWS_FOR_EVIDENCE) < 2:
        return False
    allowed = _allowed_errors(len(labels) - counts.max(), closeness)
    order = values.argsort()
    values, labels = values[order], labels[order]
    is_new = values[1:] != values[:-1]
    distinct = np.count_nonzero(is_new) + 1
    if is_ordered and not ranges_only and not closeness.counts_thresholds and distinct > 2 * len(counts):
        return False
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


def _marks_class(present: np.ndarray, labels: np.ndarray, closeness: Closeness) -> bool:
    """Whether the blank cells, or the filled ones, are nearly the rows of one class."""
    counts, filled = np.bincount(labels), np.bincount(labels, present)
    errors = counts + present.sum() - 2 * filled
    return any(
        min(wrong, len(labels) - wrong) <= _allowed_errors(min(count, len(labels) - count), closeness)
        for wrong, count in zip(errors.tolist(), counts.tolist(), strict=True)
    )


def _gives_number(values: np.ndarray, labels: np.ndarray, is_ordered: bool, closeness: Closeness) -> bool:
    """Whether the feature rises or falls with the labels, or each of its few values is one range of them."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2 or labels.min() == labels.max():
        return False
    if len(distinct) * ROWS_FOR_EVIDENCE <= len(values) and _marks_range(codes, labels, closeness):
        return True
    return is_ordered and abs(np.corrcoef(_mean_ranks(codes), _mean_ranks(labels))[0, 1]) >= closeness.rank_correlation


def _marks_range(codes: np.ndarray, labels: np.ndarray, closeness: Closeness) -> bool:
    return _gives_class(labels, codes.astype(int), is_ordered=True, closeness=closeness, ranges_only=True)


def _mean_ranks(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    return (counts.cumsum() - (counts + 1) / 2)[codes]
