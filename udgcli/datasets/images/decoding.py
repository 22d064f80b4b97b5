"""Opening image files, on every core."""

import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from PIL import Image, UnidentifiedImageError

from udgcli.common.cores import usable_cores
from udgcli.common.errors import InputError, some
from udgcli.datasets import limits
from udgcli.datasets.formats import FOREIGN_IMAGE_SUFFIXES
from udgcli.datasets.images.entries import Entry
from udgcli.datasets.images.pixels import Picture, Recipe, render

T = TypeVar("T")
R = TypeVar("R")

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "DIB", "GIF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM", "TGA")
MOST_THREADS = 16
FILES_IN_A_TASK = 16
UNREADABLE_NAMED = 100


@dataclass(frozen=True)
class Unreadable:
    id: str
    cause: str

    def __str__(self) -> str:
        return f"{self.id} ({self.cause})"


def decode(entry: Entry, recipe: Recipe) -> Picture | Unreadable:
    # Image.draft would be faster on large JPEGs, but an image opened in Python would then give other pixels.
    return _with_image(entry, lambda image: render(image, recipe))


def shorter_side(entry: Entry) -> int | Unreadable:
    return _with_image(entry, lambda image: min(image.size))


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Results in order, with only a few waiting at any time. Threads suffice, as Pillow releases the GIL."""
    _formats()
    threads = min(usable_cores(), MOST_THREADS)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[list[R]]] = deque()
    try:
        for start in range(0, len(items), FILES_IN_A_TASK):
            pending.append(pool.submit(list, map(function, items[start : start + FILES_IN_A_TASK])))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def report_unreadable(failures: list[Unreadable], total: int, skip: bool, remedy: str) -> list[str]:
    """The notice that counts skipped files. Raises where they may not be skipped, or no file is left."""
    if not failures:
        return []
    listed = f"{len(failures):,} of {total:,} images: {some(failures, UNREADABLE_NAMED)}."
    if len(failures) == total:
        raise InputError(f"Cannot read {listed} Replace them with whole JPEG, PNG or TIFF files.")
    if not skip:
        raise InputError(f"Cannot read {listed} Replace or remove them, or {remedy}.")
    return [f"Skipped as unreadable {listed}"]


def report_pages(ids: list[str]) -> list[str]:
    if not ids:
        return []
    return [
        f"Read only the first page or frame of files that have several ({len(ids):,}): {some(ids, 3)}. "
        "Save each page as a file to use them all."
    ]


def _with_image(entry: Entry, use: Callable[[Image.Image], R]) -> R | Unreadable:
    if entry.id.lower().endswith(FOREIGN_IMAGE_SUFFIXES):
        return Unreadable(entry.id, "convert this format to PNG or TIFF")
    try:
        with entry.open() as file:
            if not file.read(1):
                return Unreadable(entry.id, "an empty file")
            with Image.open(file, formats=_formats()) as image:
                if image.width * image.height > limits.IMAGE_PIXELS:
                    raise Image.DecompressionBombError
                return use(image)
    except InputError:
        raise
    except Image.DecompressionBombError:
        return Unreadable(entry.id, f"past the limit of {limits.IMAGE_PIXELS:,} pixels")
    except UnidentifiedImageError:
        return Unreadable(entry.id, "not an image, or an unusual kind of one")
    except Exception as error:  # Damaged files make decoders raise errors of every type.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return Unreadable(entry.id, re.split(r" \(|\n", cause)[0])


@cache
def _formats() -> tuple[str, ...]:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.init()
    # Pillow refuses twice this number, and warns above it. Its own default would refuse some phones' photos.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS // 2)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    return tuple(name for name in FORMATS if name in Image.OPEN)
