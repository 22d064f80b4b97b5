"""INPUT is an .npy file, or an .npz with `x`, of shape (samples, channels, time) at the model's rate. This needs NumPy
and onnxruntime. It stops at tables, gaps, other rates and recordings to be cut, which need `udg predict`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

RECORDINGS_AT_ONCE = 64
FEWEST_COMPARED, FAR = 10, 3
OTHER_ARRAYS = {"rate", "fs", "sampling_rate", "sample_rate", "sfreq", "hz", "length", "lengths"}
OTHER_ARRAYS |= {"channels", "channel_names", "ch_names"}


def read(path: Path, bundle: dict, on_mismatch: Callable[[str], None]) -> Iterator[tuple[list[str], np.ndarray]]:
    """The recordings' numbers, and their values padded with NaN to the model's length."""
    (channels, length), reading = bundle["shape"], bundle["reading"]
    loaded = np.load(path, allow_pickle=False) if path.suffix.lower() in (".npy", ".npz") else {}
    arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else loaded
    if "x" not in arrays or OTHER_ARRAYS & {name.lower() for name in arrays}:
        raise ValueError(f"Give one array `x`, with no rates, lengths or names, or use `udg predict` on {path}.")
    x = np.asarray(arrays["x"], np.float32)
    if x.ndim != 3 or x.shape[1] != channels or x.shape[2] > length:
        raise ValueError(f"{path} has the shape {x.shape}. Give (samples, {channels}, {length}), or use `udg predict`.")
    is_missing = ~np.isfinite(x)
    is_padding = np.flip(np.logical_and.accumulate(np.flip(is_missing.all(1, keepdims=True), 2), 2), 2)
    if (is_missing & ~is_padding).any() or np.isinf(x).any() or reading.get("missing_values"):
        raise ValueError(f"{path} may have missing values, which `udg predict` fills in. Use that.")
    sizes = np.sqrt(np.nansum(np.square(x, dtype=float), 2) / (~is_missing).sum(2).clip(min=1))
    for name, own, (low, _, high) in zip(reading["channels"], sizes.T, reading["sizes"], strict=True):
        if (own > 0).sum() >= FEWEST_COMPARED and high and not low / FAR <= np.median(own[own > 0]) <= FAR * high:
            on_mismatch(f"'{name}' is far larger or smaller than in training, so it may be in another unit.")
    x = np.pad(x, ((0, 0), (0, 0), (0, length - x.shape[2])), constant_values=np.nan)
    for start in range(0, len(x), RECORDINGS_AT_ONCE):
        own = x[start : start + RECORDINGS_AT_ONCE]
        yield [str(start + row) for row in range(len(own))], own
