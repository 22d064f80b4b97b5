"""One image as the upright, opaque, 8-bit square that the store holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image, ImageOps

from udgcli.common.text import counted
from udgcli.kinds.images.conventions import Conventions
from udgcli.kinds.images.depths import BYTES, Range, Span, usual_range
from udgcli.kinds.images.rasters import (
    NO_DATA_TAG,
    ORIENTATION_TAG,
    PHOTOMETRIC_TAG,
    WHITE_IS_ZERO,
    Raster,
    Refusal,
)

# An image's peak is taken from this many points on each side, at any depth and before it is resized.
PEAK_GRID = 64
# True transparency is partial only along edges.
MOST_PARTIAL_ALPHA = 0.8
PARTIAL_ALPHA = (
    "Left out the last band of images where it is too even for transparency, and may be near-infrared or the like "
    "({count:,}): {names}. `bands` picks others."
)
FIRST_PAGE = (
    "Read only the first page or frame of files that have several ({count:,}): {names}. "
    "Save each page as a file to use them all, or set `bands` if a TIFF's pages are its bands."
)
MORE_BANDS = "Read only red, green and blue of images with more bands ({count:,}): {names}. `bands` picks others."


@dataclass(frozen=True)
class Recipe:
    size: int
    channels: int
    resize: str = "squash"
    bands: Sequence[int] = ()
    """Counted from 1."""
    conventions: Conventions = field(default_factory=Conventions)
    ends: Range | None = None
    """The values of a deep image that become black and white. Without them, its own darkest and brightest."""


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    """uint8 (channels, size, size)."""
    span: Span
    remarks: tuple[str, ...] = ()
    """Notices that it gives cause for, with places for the `count` and `names` of such images."""


def measure(image: Image.Image | Raster, recipe: Recipe) -> Span | None:
    """Of a deep image. Others are not even decoded."""
    source = image if isinstance(image, Raster) else _as_raster(image, recipe)
    if not isinstance(source, Raster) or not _is_deep(source):
        return None
    raster = _with_chosen_bands(source, recipe.bands)
    return _span(raster, _measurements(raster))


def render(image: Image.Image | Raster, recipe: Recipe) -> Picture:
    """Raises a Refusal where `bands` does not fit the image."""
    source = image if isinstance(image, Raster) else _as_raster(image, recipe)
    if isinstance(source, Raster):
        source = _with_chosen_bands(source, recipe.bands)
        image, span = _to_8_bits(source, recipe)
        has_more_pages, remarks = source.has_more_pages, source.remarks
    else:
        image, span, has_more_pages, remarks = source, None, _has_more_pages(source), ()
    if has_more_pages:
        remarks += (FIRST_PAGE,)
    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        is_partial = sum(image.getchannel("A").histogram()[1:-1]) > MOST_PARTIAL_ALPHA * image.width * image.height
        if is_partial and recipe.conventions.partial_alpha == "dropped":
            remarks += (PARTIAL_ALPHA,)
        else:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    if span is None:
        grid = image.resize((min(image.width, PEAK_GRID), min(image.height, PEAK_GRID)), Image.Resampling.NEAREST)
        span = Span(BYTES, 0, 255, int(np.asarray(grid).max()))
    image = _square(image, recipe)
    pixels = np.atleast_3d(np.asarray(image.convert("L" if recipe.channels == 1 else "RGB")))
    return Picture(np.ascontiguousarray(pixels.transpose(2, 0, 1)), span, remarks)


def _has_more_pages(image: Image.Image) -> bool:
    # The other frames of a phone's MPO or HEIC file are previews and depth maps.
    return image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False)


def _as_raster(image: Image.Image, recipe: Recipe) -> Image.Image | Raster:
    """A picture stays one, unless it is deep, or has bands to pick or a no-data value."""
    is_deep = image.mode == "F" or image.mode.startswith("I")
    tags, has_more_pages = getattr(image, "tag_v2", {}), _has_more_pages(image)
    no_data = tags.get(NO_DATA_TAG) if recipe.conventions.no_data != "ignored" else None
    has_gaps = bool(no_data) and recipe.conventions.no_data == "black"
    if not is_deep and not recipe.bands and not has_gaps:
        return image
    image = ImageOps.exif_transpose(image)
    if no_data and has_gaps and image.mode == "P":
        # There the value is a place in the palette, and no brightness.
        is_gap = Image.fromarray(_is_gap(np.asarray(image), no_data))
        image, no_data = image.convert("RGB"), None
        image.paste("black", mask=is_gap)
    if not is_deep and (image.mode not in ("RGB", "RGBA", "CMYK") or (image.mode == "CMYK" and not recipe.bands)):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return Raster(
        np.atleast_3d(np.asarray(image)),
        has_alpha=image.mode == "RGBA",
        # Pillow turns such a scan positive only up to 8 bits.
        is_negative=is_deep and tags.get(PHOTOMETRIC_TAG) == WHITE_IS_ZERO,
        no_data=no_data,
        has_more_pages=has_more_pages,
    )


def _with_chosen_bands(raster: Raster, bands: Sequence[int]) -> Raster:
    count = raster.values.shape[2]
    if bands and max(bands) <= count:
        return replace(raster, values=raster.values[..., [band - 1 for band in bands]], has_alpha=False)
    if not bands and count - raster.has_alpha in (1, 3):
        return raster
    if not bands and raster.is_rgb and count > 3:
        return replace(raster, values=raster.values[..., :3], remarks=(MORE_BANDS,))
    raise Refusal(
        counted(count, "band"),
        f"`bands: {list(bands)}` must name only bands that they have, counted from 1"
        if bands
        else "Set `bands` to the one or three to use, counted from 1, such as `bands: [1, 2, 3]`",
    )


def _is_deep(raster: Raster) -> bool:
    return raster.values.dtype != np.uint8 or raster.is_scan


def _to_8_bits(raster: Raster, recipe: Recipe) -> tuple[Image.Image, Span | None]:
    values, alpha = (raster.values[..., :-1], raster.values[..., -1]) if raster.has_alpha else (raster.values, None)
    span, gaps = None, None
    if _is_deep(raster):
        values = _measurements(raster)
        span, gaps = _span(raster, values), np.isnan(values)
        values = _scale(values, *(recipe.ends or (span.low, span.high)))
    elif raster.no_data and recipe.conventions.no_data == "black":
        # Among only 256 values, a single band often has this one by chance.
        gaps = _is_gap(values, raster.no_data).all(2, keepdims=True)
    if raster.is_negative:
        values = 255 - values
    if gaps is not None and recipe.conventions.no_data == "black":
        values = np.where(gaps, np.uint8(0), values)
    image = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if alpha is not None:
        opaque = usual_range("float" if alpha.dtype.kind == "f" else "integer", 0, float(np.nanmax(alpha)))[1]
        image.putalpha(Image.fromarray(_scale(alpha.astype(np.float32), 0, opaque)))
    image.getexif()[ORIENTATION_TAG] = raster.orientation
    return image, span


def _measurements(raster: Raster) -> np.ndarray:
    """As float32 and without alpha, with NaN for a GeoTIFF's no-data value."""
    with np.errstate(over="ignore"):
        values = (raster.values[..., :-1] if raster.has_alpha else raster.values).astype(np.float32)
    if raster.no_data:
        values[_is_gap(values, raster.no_data)] = np.nan
    return values


def _span(raster: Raster, values: np.ndarray) -> Span:
    kind = "scan" if raster.is_scan else "float" if raster.values.dtype.kind == "f" else "integer"
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    grid = values[:: math.ceil(len(values) / PEAK_GRID), :: math.ceil(values.shape[1] / PEAK_GRID)]
    return Span(kind, low, high, float(grid.max(where=np.isfinite(grid), initial=low)))


def _is_gap(values: np.ndarray, no_data: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        gap = np.float32(no_data.strip("\0 ").replace(",", "."))
    # The lowest float is the usual choice, and its tag is often rounded.
    return np.abs(values) > 1e38 if abs(gap) > 1e38 else values == gap


def _scale(values: np.ndarray, low: float, high: float) -> np.ndarray:
    np.clip(np.nan_to_num(values, copy=False, nan=low), low, high, out=values)
    values -= low
    values *= 255 / ((high - low) or 1)
    return np.rint(values).astype(np.uint8)


def _square(image: Image.Image, recipe: Recipe) -> Image.Image:
    (width, height), side = image.size, recipe.size
    size, box = (side, side), None
    if recipe.resize == "crop":
        kept = min(width, height)
        box = ((width - kept) / 2, (height - kept) / 2, (width + kept) / 2, (height + kept) / 2)
    elif recipe.resize == "pad":
        scale = side / max(width, height)
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
    image = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=4)
    # Cropping past the edges fills with black.
    left, top = (size[0] - side) // 2, (size[1] - side) // 2
    return image.crop((left, top, left + side, top + side))
