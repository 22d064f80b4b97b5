"""One image as the upright, opaque, 8-bit square that the store holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

# The values that become black and white, for each kind of deep image: "integer" and "float".
Ranges = Mapping[str, Sequence[float]]
USUAL_BITS = (8, 10, 12, 14, 16)
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


@dataclass(frozen=True)
class Span:
    """The values of an image with more than 8 bits to a pixel."""

    kind: str
    low: float
    high: float


@dataclass(frozen=True)
class Recipe:
    size: int
    channels: int
    ranges: Ranges
    stretch: bool = False
    """Scale each deep image by its own darkest and brightest value."""


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    """uint8 (channels, size, size)."""
    span: Span | None
    has_more_pages: bool


def usual_range(span: Span) -> tuple[float, float]:
    """The smallest customary range that holds these values, so that 12 bits stored in 16 are not nearly black."""
    if span.low >= 0 and span.kind == "integer" and span.high < 2 ** USUAL_BITS[-1]:
        return 0, next(2**bits - 1 for bits in USUAL_BITS if span.high < 2**bits)
    if span.low >= 0:
        return 0, next((top for top in (1, 255) if top / 8 < span.high <= top), span.high or 1)
    return span.low, span.high


def render(image: Image.Image, recipe: Recipe) -> Picture:
    # The other frames of a phone's MPO or HEIC file are previews and depth maps.
    has_more_pages = image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False)
    is_negative = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    image = ImageOps.exif_transpose(image)
    span = None
    if image.mode == "F" or image.mode.startswith("I"):
        image, span = _to_8_bits(image, recipe)
        # Pillow turns such a scan positive only up to 8 bits.
        image = ImageOps.invert(image) if is_negative else image
    elif image.has_transparency_data:
        straight = image.convert("LA") if image.mode == "La" else image
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), straight.convert("RGBA"))
    image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    image = image.resize((recipe.size, recipe.size), Image.Resampling.BICUBIC, reducing_gap=4)
    pixels = np.atleast_3d(np.asarray(image.convert("L" if recipe.channels == 1 else "RGB")))
    return Picture(np.ascontiguousarray(pixels.transpose(2, 0, 1)), span, has_more_pages)


def _to_8_bits(image: Image.Image, recipe: Recipe) -> tuple[Image.Image, Span]:
    values = np.array(image, dtype=np.float32)
    finite = values[np.isfinite(values)]
    extremes = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    span = Span("float" if image.mode == "F" else "integer", *extremes)
    low, high = extremes if recipe.stretch else recipe.ranges.get(span.kind) or usual_range(span)
    np.clip(np.nan_to_num(values, copy=False, nan=low), low, high, out=values)
    values -= low
    values *= 255 / ((high - low) or 1)
    return Image.fromarray(np.rint(values).astype(np.uint8)), span
