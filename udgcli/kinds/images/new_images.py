"""New images, decoded as the store's were."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from PIL import Image

from udgcli.common.console import notice, progress
from udgcli.datasets.files.entries import Entry
from udgcli.kinds.images import decoding
from udgcli.kinds.images.decoding import Unreadable
from udgcli.kinds.images.new_listing import list_new_images
from udgcli.kinds.images.pixels import Picture, Recipe

CHUNK_BYTES = 2**25
CLIPPED = "Clipped values outside the training images' `pixel_range` in {count:,} images: {names}."


def read_new_images(
    source: Any,
    shape: Sequence[int],
    reading: dict[str, Any],
    skip_unreadable: bool,
    only: Collection[str] | None = None,
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Chunks of ids and uint8 (n, *shape). With `only`, just those ids are read, in the source's order and quietly."""
    recipe = Recipe.from_reading(reading, shape)
    rows_in_chunk = max(1, CHUNK_BYTES // int(np.prod(shape)))
    notices: list[str] = []
    remarks = decoding.Remarks()
    failures, ids, chunk = [], [], []
    with ExitStack() as stack:
        listing = list_new_images(source, reading, stack, notices)
        wanted = set(only or ())
        rows = [row for row, name in enumerate(listing.ids) if only is None or name in wanted]
        advance = stack.enter_context(progress("Reading images", len(rows)))
        pictures = decoding.in_parallel(lambda row: _decode(listing.images[row], listing.ids[row], recipe), rows)
        for done, (row, picture) in enumerate(zip(rows, pictures, strict=True), 1):
            advance(done)
            if isinstance(picture, Unreadable):
                failures.append(picture)
            elif skip_unreadable or not failures:
                remarks.add(listing.ids[row], picture, *[CLIPPED] * _is_clipped(picture, recipe))
                ids.append(listing.ids[row])
                chunk.append(picture.pixels)
                if len(ids) == rows_in_chunk:
                    yield ids, np.stack(chunk)
                    ids, chunk = [], []
    notices += decoding.report_unreadable(failures, len(rows), skip_unreadable, "pass --skip-unreadable")
    for message in notices + remarks.notices() if only is None else []:
        notice(message)
    if ids:
        yield ids, np.stack(chunk)


def _decode(image: Entry | Image.Image, name: str, recipe: Recipe) -> Picture | Unreadable:
    if isinstance(image, Image.Image):
        return decoding.decode_opened(image, name, recipe)
    return decoding.decode(image, recipe)


def _is_clipped(picture: Picture, recipe: Recipe) -> bool:
    if picture.span is None or picture.span.kind not in recipe.ranges:
        return False
    low, high = recipe.ranges[picture.span.kind]
    return picture.span.low < low or picture.span.high > high
