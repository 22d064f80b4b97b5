"""Bringing recordings to one even rate, and bridging their short gaps."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.text import counted
from udgcli.kinds.series.recordings import Recording

SAME_RATE = 0.02
"""Rates that differ by less than this share count as one."""
SLOW_SHARE, MOST_SLOWING = 0.05, 4
"""The common rate is the slowest that this share of the recordings has, unless that is many times below the usual."""
LARGEST_CHANGE, OTHER_UNIT = 8, 125
LONGEST_GAP = 20
"""In steps. A longer pause parts a recording, and a longer run of missing values stays missing."""
FEWEST_JUDGED_POINTS = 16


@dataclass
class Piece:
    """A part of a recording without a pause, at the common rate."""

    values: np.ndarray
    points: np.ndarray
    """For each of its points, the nearest of the recording's own."""


def step_of(recording: Recording) -> float | None:
    """The usual time between two points."""
    if recording.times is None or len(steps := np.diff(_without_ties(recording.times))) == 0:
        return None
    # Unlike the median, a mean of the usual steps is right for times that were rounded.
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    return float(steps[(steps >= 0.49 * usual) & (steps <= 1.51 * usual)].mean()) or None


def common_step(recordings: list[Recording]) -> float | None:
    """A slow site lacks the high frequencies, so a model that read them would fail there."""
    steps = np.array([step for step in map(step_of, recordings) if step])
    if len(steps) == 0:
        return None
    usual = np.quantile(steps, 0.5, method="lower")
    steps = np.array([step * _unit_factor(step, usual) for step in steps])
    slow = np.quantile(steps[steps <= MOST_SLOWING * (1 + SAME_RATE) * usual], 1 - SLOW_SHARE, method="lower")
    # The steps of one device scatter a little.
    return float(f"{np.median(steps[np.abs(steps / slow - 1) <= 0.15]):.4g}")


def at_one_rate(recordings: list[Recording], step: float | None, notices: list[str]) -> list[list[Piece]]:
    """The pieces of each recording. Without a common `step`, or without times, a recording keeps its rate."""
    pieces, changes, other_units = [], Counter[str](), 0
    for recording in recordings:
        own, ratio = step_of(recording), 1.0
        if own and step:
            factor = _unit_factor(own, step)
            ratio, other_units = own * factor / step, other_units + (factor != 1)
            _check_ratio(recording, own, step, ratio)
        if abs(ratio - 1) <= SAME_RATE:
            ratio = 1.0
        else:
            changes["slower" if ratio > 1 else "faster"] += 1
        pieces.append([_resampled(piece, ratio) for piece in _even_pieces(recording, own)])
    if other_units:
        notices.append(f"Recordings whose times are in another unit, such as milliseconds: {other_units:,}.")
    for speed, count in changes.items():
        notices.append(f"Resampled {counted(count, f'{speed} recording')} to a time step of {step:g}.")
    return pieces


def _unit_factor(step: float, usual: float) -> float:
    """No two sites' rates differ so much, so the times must be in thousandths or millionths."""
    if 1 / OTHER_UNIT < step / usual < OTHER_UNIT:
        return 1.0
    return 1000.0 ** round(np.log10(usual / step) / 3)


def _check_ratio(recording: Recording, own: float, step: float, ratio: float) -> None:
    # A step of exactly 1 most likely counts points, and cannot be compared with seconds.
    counts_points = 1 in (own, step)
    is_far = ratio > LARGEST_CHANGE or (counts_points and ratio < 1 / LARGEST_CHANGE)
    if is_far and recording.values.shape[1] >= FEWEST_JUDGED_POINTS:
        raise InputError(
            f"The points of the recording '{recording.name}' lie {own:.4g} apart in time, and those of the training "
            f"recordings {step:.4g}. Give all times in one unit, such as seconds. A recording that is sampled over "
            f"{LARGEST_CHANGE} times more slowly cannot be read."
        )


def _without_ties(times: np.ndarray) -> np.ndarray:
    """Points that share a tick of a coarse clock are spread evenly over it."""
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf))
    if len(starts) == len(times) or len(starts) == 1:
        return times
    counts, tick = np.diff(starts, append=len(times)), np.median(np.diff(times[starts]))
    # The first and the last tick are seldom full.
    step = tick / np.median(counts[1:-1] if len(counts) > 2 else counts.max())
    steps = np.minimum(step, tick / counts)
    offsets = np.zeros(len(starts))
    offsets[0] = tick - counts[0] * steps[0]
    places = np.arange(len(times)) - starts.repeat(counts)
    return times + offsets.repeat(counts) + places * steps.repeat(counts)


def _even_pieces(recording: Recording, step: float | None) -> list[Piece]:
    """At the recording's own rate."""
    values, points = recording.values, np.arange(recording.values.shape[1])
    if recording.times is None or step is None:
        return [Piece(values, points)]
    steps = np.diff(_without_ties(recording.times)) / step
    pieces = []
    for own in np.split(points, np.flatnonzero(steps > LONGEST_GAP) + 1):
        # Rounded, so that jitter in the times leaves the values as they are.
        gaps = steps[own[:-1]]
        places = np.r_[0, np.cumsum(gaps if (gaps < 0.25).any() else gaps.round().clip(min=1))]
        grid = np.arange(int(places[-1]) + 1)
        if len(grid) == len(own) and (places == grid).all():
            pieces.append(Piece(values[:, own[0] : own[-1] + 1], own))
        else:
            even = np.stack([_interpolated(grid, places, channel) for channel in values[:, own]])
            pieces.append(Piece(even, own[0] + np.interp(grid, places, np.arange(len(own))).round().astype(np.int64)))
    return pieces


def _interpolated(grid: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A channel may be sampled more slowly than the others, so its gaps are measured in its own steps."""
    is_known = ~np.isnan(values)
    places, values = places[is_known], values[is_known]
    if len(places) < 2:
        return np.where(np.isin(grid, places.round()), values.sum(), np.nan).astype(np.float32)
    longest = LONGEST_GAP * max(1, np.median(np.diff(places)))
    edges = np.r_[grid[0] - 1, places, grid[-1] + 1]
    after = np.searchsorted(edges, grid)
    is_bridged = (edges[after] == grid) | (edges[after] - edges[after - 1] <= longest)
    return np.where(is_bridged, np.interp(grid, places, values), np.nan).astype(np.float32)


def _resampled(piece: Piece, ratio: float) -> Piece:
    """With `ratio` times as many points. What is too fast for the new rate is filtered out."""
    values, points = piece.values, piece.points
    if np.isnan(values).any():
        # NaN at the end is padding.
        length = np.flatnonzero(~np.isnan(values).all(0)).max(initial=0) + 1
        grid, points = np.arange(length), points[:length]
        values = np.stack([_interpolated(grid, grid, channel) for channel in values[:, :length]])
    if ratio == 1 or values.shape[1] < 2:
        return Piece(values, points)
    # Imported on demand: it takes a second to load.
    from scipy.signal import resample_poly

    is_missing, fraction = np.isnan(values), Fraction(ratio).limit_denominator(OTHER_UNIT)
    means = np.nansum(values, 1, keepdims=True) / (~is_missing).sum(1, keepdims=True).clip(min=1)
    waves = resample_poly(np.nan_to_num(values - means), fraction.numerator, fraction.denominator, 1, padtype="edge")
    nearest = (np.arange(waves.shape[1]) / float(fraction)).round().astype(np.int64).clip(max=len(points) - 1)
    return Piece(np.where(is_missing[:, nearest], np.nan, waves + means).astype(np.float32), points[nearest])
