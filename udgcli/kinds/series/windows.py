"""Samples: whole recordings, or windows cut from them."""

from dataclasses import dataclass

import numpy as np

from udgcli.kinds.series.recordings import Recording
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


def labelled_row(rows: np.ndarray, labels: np.ndarray) -> int:
    """The row that gives a window its label: the middle one, unless another label is commoner."""
    own, middle = labels[rows], len(rows) // 2
    _, firsts, places, counts = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
    return int(rows[middle if counts[places[middle]] == counts.max() else firsts[counts.argmax()]])


def padded(samples: list[Sample], length: int) -> np.ndarray:
    """float32 (n, channels, time), with NaN after each sample's end. Time is at least `length` long."""
    length = max(length, *(sample.values.shape[1] for sample in samples))
    stored = np.full((len(samples), len(samples[0].values), length), np.nan, np.float32)
    for own, sample in zip(stored, samples, strict=True):
        own[:, : sample.values.shape[1]] = sample.values
    return stored
