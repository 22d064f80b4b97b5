"""samples.npy, written one image at a time so that memory does not grow with the data."""

import math
import shutil
from pathlib import Path
from typing import IO

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.limits import GIB


def check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"The prepared images need {needed / GIB:.1f} GiB, and the disk has {free / GIB:.1f} GiB free. "
            "Lower `image_size`, choose fewer `classes`, or free some space."
        )


class SampleFile:
    def __init__(self, file: IO[bytes], count: int, shape: tuple[int, int, int]) -> None:
        self._file, self._shape = file, shape
        self._start = self._write_header(count, shape)

    def write(self, row: int, pixels: np.ndarray) -> None:
        """One image, or several from this row on."""
        self._file.seek(self._start + row * math.prod(self._shape))
        self._file.write(pixels.tobytes())

    def keep(self, count: int, channels: int) -> None:
        """Shrink the file in place to its first rows, and to their first channels."""
        shape = (channels, *self._shape[1:])
        for row in range(count) if shape != self._shape else ():
            self._file.seek(self._start + row * math.prod(self._shape))
            pixels = self._file.read(math.prod(shape))
            self._file.seek(self._start + row * len(pixels))
            self._file.write(pixels)
        self._file.truncate(self._start + count * math.prod(shape))
        # NumPy pads the header, so that it keeps its length when the row count changes.
        self._write_header(count, shape)

    def _write_header(self, count: int, shape: tuple[int, ...]) -> int:
        self._file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, *shape)}
        np.lib.format.write_array_header_1_0(self._file, header)
        return self._file.tell()
