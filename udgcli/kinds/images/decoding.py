"""Opening image files, on every core."""

import logging
import re
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, TypeVar

from PIL import Image, UnidentifiedImageError

from udgcli.common.cores import usable_cores
from udgcli.common.errors import InputError, some
from udgcli.datasets import formats, limits
from udgcli.datasets.files.entries import DICOM_HEADER_BYTES, Entry, is_dicom
from udgcli.kinds.images import rasters
from udgcli.kinds.images.pixels import Recipe
from udgcli.kinds.images.rasters import Raster, Refusal

T = TypeVar("T")
R = TypeVar("R")
Use = Callable[[Image.Image | Raster, Recipe], R]

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "DIB", "GIF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM", "TGA")
MOST_THREADS = 16
FILES_IN_A_TASK = 16
UNREADABLE_NAMED = 100
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_START = b"\xff\xd8\xff"
_BITS_TAG, _SAMPLES_TAG, _SAMPLE_FORMAT_TAG = 258, 277, 339
_UNSIGNED = 1
# In a PNG's header: 16 bits, and colour, grey with alpha, or colour with alpha.
_DEEP_PNG_KINDS, _PNG_KIND = (b"\x10\2", b"\x10\4", b"\x10\6"), slice(24, 26)
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Unreadable:
    id: str
    cause: str
    remedy: str = ""
    """For a file that is whole, and needs a setting or a library."""

    def __str__(self) -> str:
        return f"{self.id} ({self.cause})"


def with_image(given: Entry | Image.Image, name: str, recipe: Recipe, use: Use[R]) -> R | Unreadable:
    """Open a file, or take an image from Python, and pass it to `use` with the recipe."""
    # Image.draft would be faster on large JPEGs, but an image opened in Python would then give other pixels.
    if isinstance(given, Image.Image):
        return _with_opened(given, name, recipe, use)
    return _with_file(given, recipe, use)


def _with_opened(image: Image.Image, name: str, recipe: Recipe, use: Use[R]) -> R | Unreadable:
    """Where Pillow lost some of the image's bits or bands, they are read again from its file."""
    # The caller's image may be listed twice and not loaded yet, and loading is not thread-safe.
    with _LOADING:
        image.load()
    path, whole = Path(str(getattr(image, "filename", ""))), None
    try:
        if image.format in ("TIFF", "PNG") and image.tell() == 0 and path.is_file():
            with path.open("rb") as file:
                whole = _read_whole(image, file, recipe)
        return use(whole or image, recipe)
    except Refusal as refusal:
        return Unreadable(name, *refusal.args)


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> Generator[R]:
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
    remedies = "".join(f" {text}." for text in dict.fromkeys(failure.remedy for failure in failures) if text)
    are_whole = all(failure.remedy for failure in failures)
    listed = f"{len(failures):,} of {total:,} images: {some(failures, 3 if are_whole else UNREADABLE_NAMED)}.{remedies}"
    if are_whole and (len(failures) == total or not skip):
        raise InputError(f"Cannot read {listed}")
    if len(failures) == total:
        raise InputError(f"Cannot read {listed} Replace them with whole JPEG, PNG or TIFF files.")
    if not skip:
        raise InputError(f"Cannot read {listed} Replace or remove them, or {remedy}.")
    return [f"Skipped as unreadable {listed}"]


def _with_file(entry: Entry, recipe: Recipe, use: Use[R]) -> R | Unreadable:
    name = entry.id.lower()
    if name.endswith(formats.FOREIGN_IMAGE_SUFFIXES):
        return Unreadable(entry.id, "convert this format to PNG or TIFF")
    try:
        with entry.open() as file:
            if not file.read(1):
                return Unreadable(entry.id, "an empty file")
            return use(_open(file, name, recipe), recipe)
    except InputError:
        raise
    except Refusal as refusal:
        return Unreadable(entry.id, *refusal.args)
    except Image.DecompressionBombError:
        return Unreadable(entry.id, f"past the limit of {limits.IMAGE_PIXELS:,} pixels")
    except UnidentifiedImageError:
        return Unreadable(entry.id, "not an image, or an unusual kind of one")
    except Exception as error:  # Damaged files make decoders raise errors of every type.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return Unreadable(entry.id, re.split(r" \(|\n", cause)[0])


def _open(file: IO[bytes], name: str, recipe: Recipe) -> Image.Image | Raster:
    start = _start_of(file)
    if name.endswith(formats.NIFTI_SUFFIXES):
        return rasters.read_nifti(file, is_packed=start.startswith(b"\x1f\x8b"), conventions=recipe.conventions)
    if is_dicom(start):
        return rasters.read_dicom(file, recipe.conventions)
    try:
        image = Image.open(file, formats=_formats())
    except (UnidentifiedImageError, ValueError):
        # Pillow knows no TIFF of many bands or 64 bits, and no JPEG of 12. The oldest DICOM files have no header.
        file.seek(0)
        if start.startswith(_TIFF_STARTS):
            return rasters.read_tiff(file, bool(recipe.bands), recipe.conventions)
        if start.startswith(_JPEG_START):
            return rasters.read_deep_jpeg(file)
        if name.endswith(formats.DICOM_SUFFIXES):
            return rasters.read_dicom(file, recipe.conventions)
        raise
    if image.width * image.height > limits.IMAGE_PIXELS:
        raise Image.DecompressionBombError
    return _read_whole(image, file, recipe) or image


def _read_whole(image: Image.Image, file: IO[bytes], recipe: Recipe) -> Raster | None:
    """None where Pillow's image has all of the file's bits and bands."""
    if recipe.conventions.deep_colour == "top byte" or image.format not in ("PNG", "TIFF"):
        return None
    start = _start_of(file)
    if image.format == "PNG":
        return rasters.read_deep_png(file, image) if start[_PNG_KIND] in _DEEP_PNG_KINDS else None
    return rasters.read_tiff(file, bool(recipe.bands), recipe.conventions) if _needs_tifffile(image, recipe) else None


def _needs_tifffile(image: Image.Image, recipe: Recipe) -> bool:
    """Pillow keeps single pages of unsigned bytes, and palettes, inks and the like, which only it turns into colour."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(rasters.PHOTOMETRIC_TAG, 0) > rasters.RGB:
        return False
    bands, bits = tags.get(_SAMPLES_TAG, 1), max(tags.get(_BITS_TAG, [1]))
    if bands > 1:
        return bands > len(image.getbands()) or bits > 8 or image.mode == "RGBX"
    is_stack = getattr(image, "is_animated", False)
    if is_stack and recipe.bands:
        return True
    is_signed = max(tags.get(_SAMPLE_FORMAT_TAG, [_UNSIGNED])) != _UNSIGNED
    return recipe.conventions.grey_tiff == "tifffile" and (bits > 8 or is_signed or (is_stack and bits == 8))


def _start_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(DICOM_HEADER_BYTES)
    file.seek(0)
    return start


@cache
def _formats() -> tuple[str, ...]:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.init()
    # Pillow refuses twice this number, and warns above it. Its own default would refuse some phones' photos.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS // 2)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    # What keeps a file from being read reaches the user in one message.
    warnings.filterwarnings("ignore", module="pydicom")
    for library in ("PIL", "tifffile"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    return tuple(name for name in FORMATS if name in Image.OPEN)
