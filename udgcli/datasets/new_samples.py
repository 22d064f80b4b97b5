"""New images or rows for a trained model, in exactly the form that the store gave it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from udgcli.datasets.store import Column


def read_new_samples(
    source: Any,
    kind: str,
    shape: Sequence[int],
    columns: Sequence[Column],
    reading: dict[str, Any],
    skip_unreadable: bool = False,
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Chunks of (ids, samples). `kind`, `shape`, `columns` and `reading` are those of the store's meta.json.

    `source` is the path of an image, a folder, an archive or a table; a DataFrame; or a sequence of PIL images or
    image paths. Ids are POSIX paths within a folder or archive, a single file's name, or else positions from 0.
    """
    # Imported on demand: each reader brings libraries that the other does not need.
    if kind == "table":
        from udgcli.datasets.tables.new_rows import read_new_rows

        return read_new_rows(source, list(columns), reading)
    from udgcli.datasets.images.new_images import read_new_images

    return read_new_images(source, shape, reading, skip_unreadable)
