"""Samples: whole recordings, or windows cut from them."""

from dataclasses import dataclass

import numpy as np

from udgcli.common.errors import InputError
from udgcli.kinds.series.columns import read_labels
from udgcli.kinds.series.recordings import Recording, Recordings
from udgcli.kinds.series.resampling import Piece


@dataclass
class Sample:
    recording: int
    values: np.ndarray
    first: int
    last: int
    """Among the recording's own points."""

    def rows(self, recording: Recording) -> np.ndarray:
        """Those of the source's table that describe it."""
        return recording.rows if len(recording.rows) == 1 else recording.rows[self.first : self.last + 1]


def cut(recordings: list[list[Piece]], window: int, hop: int) -> list[Sample]:
    """Every recording gives at least one sample, however short it is. No window spans a pause."""
    samples = []
    for place, pieces in enumerate(recordings):
        if not window:
            values = pieces[0].values if len(pieces) == 1 else np.concatenate([piece.values for piece in pieces], 1)
            samples.append(Sample(place, values, pieces[0].points[0], pieces[-1].points[-1]))
            continue
        long_enough = [piece for piece in pieces if len(piece.points) >= window]
        for piece in long_enough or [max(pieces, key=lambda piece: len(piece.points))]:
            for start in range(0, max(1, len(piece.points) - window + 1), hop or window):
                points = piece.points[start : start + window]
                samples.append(Sample(place, piece.values[:, start : start + window], points[0], points[-1]))
    return samples


def refuse_changing_labels(found: Recordings, label: str) -> None:
    labels, has_label = read_labels(found.table.columns[label])
    for recording in found.each:
        own = recording.rows[has_label[recording.rows]]
        if len(others := own[labels[own] != labels[own[:1]]]):
            raise InputError(
                f"'{label}' changes within the recording '{recording.name}' ({found.table.where(others[0])}). Set "
                "`window` to cut the recordings into windows of that many points, each with its own label, or check "
                "`recording_column` and `time_column`."
            )


def described_rows(
    samples: list[Sample], found: Recordings, label: str | None = None, are_windows: bool = False
) -> np.ndarray:
    """For each sample, the row of the source's table that gives its label, its site and its other cells."""
    spans = [sample.rows(found.each[sample.recording]) for sample in samples]
    if label is None:
        return np.array([span[0] for span in spans])
    labels, has_label = read_labels(found.table.columns[label])
    labelled, rows = [recording.rows[has_label[recording.rows]] for recording in found.each], []
    for sample, span in zip(samples, spans, strict=True):
        own = labelled[sample.recording]
        # A label that is written once is the whole recording's.
        is_recordings = len(own) == 1 or (len(own) > 1 and not are_windows)
        rows.append(_commonest(own if is_recordings else span, labels))
    return np.array(rows)


def _commonest(rows: np.ndarray, labels: np.ndarray) -> int:
    """The middle row, unless another label is commoner than its own."""
    own, middle = labels[rows], len(rows) // 2
    if (own == own[middle]).all():
        return int(rows[middle])
    _, firsts, places, counts = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
    return int(rows[middle if counts[places[middle]] == counts.max() else firsts[counts.argmax()]])


def starts(samples: list[Sample], found: Recordings) -> list[str] | list[int]:
    """Each window's first time as the source writes it, or else its first point, counted from 0."""
    if time := found.columns.get("time_column"):
        texts = found.table.columns[time].take(described_rows(samples, found)).texts()
        # Under a coarse clock, two windows may start at one tick.
        if len({(sample.recording, text) for sample, text in zip(samples, texts, strict=True)}) == len(samples):
            return texts
    return [int(sample.first) for sample in samples]


def padded(samples: list[Sample], length: int) -> np.ndarray:
    """float32 (n, channels, time), with NaN after each sample's end. Time is at least `length` long."""
    length = max(length, *(sample.values.shape[1] for sample in samples))
    stored = np.full((len(samples), len(samples[0].values), length), np.nan, np.float32)
    for own, sample in zip(stored, samples, strict=True):
        own[:, : sample.values.shape[1]] = sample.values
    return stored
