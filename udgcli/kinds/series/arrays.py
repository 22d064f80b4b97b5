"""Recordings as NumPy arrays: an .npz or .npy file, or arrays from Python."""

import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.missing import own_spellings
from udgcli.datasets.tables.table import Cells, Table
from udgcli.kinds.series.recordings import Recording, Recordings, blank_codes, match_channels, numbered
from udgcli.settings.data import SourceSettings

SUFFIXES = (".npz", ".npy")
RATE_NAMES = ("rate", "fs", "sampling_rate", "sample_rate", "sfreq", "hz")
CHANNEL_NAMES = ("channels", "channel_names", "ch_names")
LENGTH_NAMES = ("length", "lengths")
FEWEST_POINTS = 16
"""A last axis that is shorter than this, and than the one before it, holds the channels."""
_SHAPE = "(samples, channels, time)"


def read_arrays(given: Any, settings: SourceSettings, trained: Schema | None, notices: list[str]) -> Recordings:
    """`given` is a file's path, an array, or a list of arrays (channels, time) of any lengths."""
    name = given.name if isinstance(given, Path) else "The input"
    arrays = load_arrays(given) if isinstance(given, Path) else {"x": given}
    names = [str(each) for each in np.ravel(_take_out(arrays, CHANNEL_NAMES, []))]
    wanted = trained.reading["channels"] if trained else []
    signals = _signals(arrays.pop(_signals_key(arrays, name)), len(names) or len(wanted), name, notices)
    count, channels = len(signals), names or numbered(signals.shape[1])
    if len(channels) != signals.shape[1]:
        raise InputError(f"{name} names {len(channels)} channels, and has {signals.shape[1]}. Correct `channels`.")
    if wanted:
        matched = match_channels(channels, wanted, name, notices)
        if matched != channels:
            signals, channels = signals[:, [channels.index(each) for each in matched]], matched
    for place, channel in enumerate(channels):
        _blank_missing(signals[:, place], channel, settings, notices)
    rates = _one_for_each(_take_out(arrays, RATE_NAMES, None), count, name, "rate")
    ends = _one_for_each(_take_out(arrays, LENGTH_NAMES, signals.shape[2]), count, name, "length")
    assert ends is not None
    table = _table(arrays, count, name, notices)
    table.rename_values(settings.rename_values)
    ids = table.columns[column].texts() if (column := table.find("id")) else []
    ids = ids if len(set(ids) - {""}) == count else [str(row) for row in range(count)]
    each = []
    for row, values in enumerate(signals):
        values = values[:, : int(ends[row])]
        times = None if rates is None else np.arange(values.shape[1]) / rates[row]
        each.append(Recording(ids[row], values, times, np.array([row])))
    return Recordings(each, channels, table)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Python objects are never loaded, since that can run any code."""
    name = "x"
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {name: loaded}
        arrays = {}
        with loaded:
            for name in loaded.files:
                arrays[name] = loaded[name]
        return arrays
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"`{name}` in {path.name} holds Python objects, which are not safe to load. Save text with "
                "`.astype(str)`, and pad recordings of different lengths with NaN."
            ) from None
        raise InputError(f"{path.name} is no NumPy file, or it is cut off. Save or copy it again.") from None


def _take_out(arrays: dict[str, Any], names: Sequence[str], otherwise: Any) -> Any:
    found = [name for name in arrays if fold(name) in names]
    return arrays.pop(found[0]) if found else otherwise


def _signals_key(arrays: dict[str, Any], source: str) -> str:
    found = [name for name in arrays if fold(name) == "x"]
    found = found or [name for name, array in arrays.items() if array.ndim >= 3]
    found = found or [name for name, array in arrays.items() if array.ndim == 2]
    if len(found) != 1:
        raise InputError(f"{source} holds {quoted(arrays)}. Save the recordings as one array `x` of shape {_SHAPE}.")
    return found[0]


def _signals(given: Any, channels: int, source: str, notices: list[str]) -> np.ndarray:
    """A float32 copy (samples, channels, time). `channels` is their number where it is known, or else 0."""
    try:
        signals = _padded(given, channels) if isinstance(given, list | tuple) else np.asarray(given)
    except (ValueError, TypeError):
        signals = np.array(None)
    if signals.dtype.kind not in "biuf" or signals.ndim not in (2, 3) or signals.size == 0:
        raise InputError(
            f"{source} holds {signals.dtype} of shape {signals.shape}. Give real numbers of shape {_SHAPE}."
        )
    if signals.ndim == 2:
        is_one_recording = (channels > 1 and channels in signals.shape) or channels == 1 == signals.shape[1]
        signals = signals[None] if is_one_recording else signals[:, None]
    _, middle, last = signals.shape
    if channels:
        has_channels_last = last == channels != middle
    else:
        has_channels_last = middle > last and (last < FEWEST_POINTS or middle >= 4 * last)
    if has_channels_last:
        notices.append(f"Read the shape {signals.shape} of {source} as (samples, time, channels).")
        signals = signals.transpose(0, 2, 1)
    with np.errstate(over="ignore"):
        return np.array(signals, np.float32, order="C")


def _padded(recordings: Sequence[Any], channels: int) -> np.ndarray:
    arrays = [np.atleast_2d(np.asarray(each, np.float32)) for each in recordings]
    arrays = [each.T if each.shape[1] == channels != len(each) else each for each in arrays]
    longest = max(each.shape[1] for each in arrays)
    return np.stack([np.pad(each, ((0, 0), (0, longest - each.shape[1])), constant_values=np.nan) for each in arrays])


def _blank_missing(values: np.ndarray, channel: str, settings: SourceSettings, notices: list[str]) -> None:
    values[np.isinf(values)] = np.nan
    for spelling in own_spellings(settings.missing_values, channel):
        with suppress(ValueError):
            values[values == np.float32(spelling)] = np.nan
    blank_codes(values, channel, settings.keep_codes, notices)


def _one_for_each(array: Any, count: int, source: str, name: str) -> np.ndarray | None:
    if array is None:
        return None
    values = np.ravel(array)
    if (
        values.dtype.kind not in "iuf"
        or len(values) not in (1, count)
        or not (np.isfinite(values) & (values > 0)).all()
    ):
        raise InputError(f"`{name}` in {source} should be one number above 0, or one for each of {count:,} samples.")
    return np.broadcast_to(values.astype(np.float64), count)


def _table(arrays: dict[str, np.ndarray], count: int, source: str, notices: list[str]) -> Table:
    """The arrays that have one entry for each sample, as its columns."""
    columns, others = {}, []
    for name, array in arrays.items():
        if array.size == count and array.ndim <= 2:
            columns[name] = Cells.of(array.ravel().tolist())
        elif fold(name) in ("label", "labels", "y", "site"):
            raise InputError(
                f"`{name}` in {source} has the shape {array.shape}. Give one entry for each of the {count:,} samples."
            )
        else:
            others.append(name)
    if others:
        notices.append(f"Passed over {quoted(others)} in {source}, which do not have one entry for each sample.")
    return Table(source, columns, np.arange(count), notices=notices)
