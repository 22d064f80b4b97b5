"""New images, decoded as the store's were."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from udgcli.common.console import notice, progress
from udgcli.common.errors import InputError, some
from udgcli.datasets.formats import is_archive, is_table
from udgcli.datasets.images import decoding
from udgcli.datasets.images.decoding import Unreadable
from udgcli.datasets.images.entries import DiskFile, Entry, system_name
from udgcli.datasets.images.files import find_images
from udgcli.datasets.images.pixels import Picture, Recipe, render
from udgcli.datasets.source import check_exists

CHUNK_BYTES = 2**25
_LOADING = threading.Lock()
_WANTED = "an image file, a folder, an archive, or a list of images or their paths"


def read_new_images(
    source: Any, shape: Sequence[int], reading: dict[str, Any], skip_unreadable: bool
) -> Iterator[tuple[list[str], np.ndarray]]:
    recipe = Recipe(shape[1], shape[0], reading.get("ranges", {}), reading.get("stretch", False))
    rows_in_chunk = max(1, CHUNK_BYTES // int(np.prod(shape)))
    notices: list[str] = []
    failures, paged, clipped, ids, chunk = [], [], [], [], []
    with ExitStack() as stack:
        items = _list(source, reading.get("encoding", "auto"), stack, notices)
        advance = stack.enter_context(progress("Reading images", len(items)))
        pictures = decoding.in_parallel(lambda item: _decode(item[1], recipe), items)
        for done, ((name, _), picture) in enumerate(zip(items, pictures, strict=True), 1):
            advance(done)
            if isinstance(picture, Unreadable):
                failures.append(picture)
            elif skip_unreadable or not failures:
                paged += [name] if picture.has_more_pages else []
                clipped += [name] if _is_clipped(picture, recipe) else []
                ids.append(name)
                chunk.append(picture.pixels)
                if len(ids) == rows_in_chunk:
                    yield ids, np.stack(chunk)
                    ids, chunk = [], []
    notices += decoding.report_unreadable(failures, len(items), skip_unreadable, "pass --skip-unreadable")
    if clipped:
        notices.append(
            f"Clipped values outside the training images' `pixel_range` in {len(clipped):,} images: {some(clipped, 3)}."
        )
    for message in notices + decoding.report_pages(paged):
        notice(message)
    if ids:
        yield ids, np.stack(chunk)


def _list(source: Any, encoding: str, stack: ExitStack, notices: list[str]) -> list[tuple[str, Entry | Image.Image]]:
    if isinstance(source, str | os.PathLike):
        path = check_exists(Path(source))
        if path.is_dir() or is_archive(path.name):
            return [(entry.id, entry) for entry in find_images(path, encoding, stack, notices).images]
        if is_table(path.name):
            raise InputError(f"This model reads images, and {path} is a table. Give {_WANTED}.")
        return [(system_name(path.name), DiskFile(system_name(path.name), str(path)))]
    items = [source] if isinstance(source, Image.Image) else source
    if not isinstance(items, Sequence) or not all(isinstance(item, Image.Image | str | os.PathLike) for item in items):
        raise InputError(f"This model reads images. Give {_WANTED}.")
    if not items:
        raise InputError(f"The list of images is empty. Give {_WANTED}.")
    return [
        (str(row), item if isinstance(item, Image.Image) else DiskFile(os.fspath(item), os.fspath(item)))
        for row, item in enumerate(items)
    ]


def _decode(item: Entry | Image.Image, recipe: Recipe) -> Picture | Unreadable:
    if not isinstance(item, Image.Image):
        return decoding.decode(item, recipe)
    # The caller's image may be listed twice and not loaded yet, and loading is not thread-safe.
    with _LOADING:
        item.load()
    return render(item, recipe)


def _is_clipped(picture: Picture, recipe: Recipe) -> bool:
    if picture.span is None or picture.span.kind not in recipe.ranges:
        return False
    low, high = recipe.ranges[picture.span.kind]
    return picture.span.low < low or picture.span.high > high
