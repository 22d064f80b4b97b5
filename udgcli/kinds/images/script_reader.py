"""INPUT is an image, or a folder of them at any depth. This needs NumPy, Pillow and onnxruntime. It reads images of 8
bits, and stops at deep ones, scans and chosen bands, which need `udg predict`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

NOT_IMAGES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".html", ".xlsx", ".pdf", ".db", ".ini")
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "TGA")
BITS_TAG, SAMPLES_TAG, SAMPLE_FORMAT_TAG, NO_DATA_TAG = 258, 277, 339, 42113
PNG_DEPTH_BYTE = 24
IMAGES_AT_ONCE = 16


def read(path: Path, bundle: dict, on_mismatch: Callable[[str], None]) -> Iterator[tuple[list[str], np.ndarray]]:
    """The images' paths within INPUT, and their pixels as the model takes them."""
    files = {path.name: path}
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    hidden = [name for name in files if any(part.startswith((".", "__MACOSX")) for part in name.split("/"))]
    ids = sorted(name for name in files.keys() - hidden if not name.lower().endswith(NOT_IMAGES))
    if not ids:
        raise ValueError(f"{path} holds no image. Give an image, or a folder of them.")
    grey = 0
    for start in range(0, len(ids), IMAGES_AT_ONCE):
        own = ids[start : start + IMAGES_AT_ONCE]
        images = np.stack([pixels(files[name], bundle["shape"], bundle["reading"]) for name in own])
        grey += int((np.ptp(images, axis=1).max((1, 2)) <= 2).sum())
        yield own, images
    if bundle["reading"].get("saturation") and grey >= max(10, len(ids) / 5):
        on_mismatch(f"{grey} of {len(ids)} images are grey, and the training labels go with colour.")


def pixels(path: Path, shape: list[int], reading: dict) -> np.ndarray:
    """Upright, opaque and square: uint8 (channels, side, side)."""
    try:
        with Image.open(path, formats=FORMATS) as opened:
            if reading.get("bands") or needs_udg(opened, path):
                raise ValueError("it has more than 8 bits, or bands to choose from")
            image = ImageOps.exif_transpose(opened)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read {path}: {error}. Move it away, or use `udg predict`.") from None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        # A band that is partial nearly everywhere is no transparency.
        is_band = sum(image.getchannel("A").histogram()[1:-1]) > 0.8 * image.width * image.height
        if not is_band or reading.get("conventions", {}).get("partial_alpha") == "blended":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = square(image.convert("L" if image.mode in ("1", "L") else "RGB"), shape[1], reading.get("resize"))
    return np.atleast_3d(np.asarray(image.convert("L" if shape[0] == 1 else "RGB"))).transpose(2, 0, 1)


def needs_udg(image: Image.Image, path: Path) -> bool:
    """Whether Pillow would lose or misread some of it."""
    if image.mode == "F" or image.mode.startswith("I"):
        return True
    if image.format == "PNG":
        return path.read_bytes()[PNG_DEPTH_BYTE] > 8
    if image.format != "TIFF":
        return False
    tags = getattr(image, "tag_v2", {})
    is_plain = max(tags.get(BITS_TAG, [1])) <= 8 and max(tags.get(SAMPLE_FORMAT_TAG, [1])) == 1
    has_more = tags.get(SAMPLES_TAG, 1) > len(image.getbands()) or getattr(image, "is_animated", False)
    return not is_plain or has_more or image.mode == "RGBX" or NO_DATA_TAG in tags


def square(image: Image.Image, side: int, resize: str | None) -> Image.Image:
    (width, height), size, box = image.size, (side, side), None
    if resize == "crop":
        kept = min(width, height)
        box = ((width - kept) / 2, (height - kept) / 2, (width + kept) / 2, (height + kept) / 2)
    elif resize == "pad":
        scale = side / max(width, height)
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
    left, top = (size[0] - side) // 2, (size[1] - side) // 2
    return image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=4).crop((left, top, left + side, top + side))
