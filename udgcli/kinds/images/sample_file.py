"""samples.npy, written one image at a time so that memory does not grow with the data."""

import math
from collections.abc import Sequence
from typing import IO

import numpy as np


class SampleFile:
    def __init__(self, file: IO[bytes], count: int, shape: tuple[int, int, int]) -> None:
        self._file, self._shape = file, shape
        self._start = self._write_header(count, shape)

    def write(self, row: int, pixels: np.ndarray) -> None:
        self._file.seek(self._start + row * math.prod(self._shape))
        self._file.write(pixels.tobytes())

    def keep(self, rows: Sequence[int], count: int, channels: int) -> None:
        """Shrink the file in place to these of its `count` rows, and to their first channels."""
        shape = (channels, *self._shape[1:])
        if len(rows) == count and shape == self._shape:
            return
        for position, row in enumerate(rows):
            self._file.seek(self._start + row * math.prod(self._shape))
            pixels = self._file.read(math.prod(shape))
            self._file.seek(self._start + position * len(pixels))
            self._file.write(pixels)
        self._file.truncate(self._start + len(rows) * math.prod(shape))
        # NumPy pads the header, so that it keeps its length when the row count changes.
        self._write_header(len(rows), shape)

    def _write_header(self, count: int, shape: tuple[int, ...]) -> int:
        self._file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, *shape)}
        np.lib.format.write_array_header_1_0(self._file, header)
        return self._file.tell()
