"""Writing vectors and predictions for new samples."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.files import replacing_file
from udgcli.common.text import spreadsheet_text
from udgcli.deploy.bundle import Bundle


def write_embeddings(bundle: Bundle, source: Path, destination: Path, layer: str | None, skip_unreadable: bool) -> int:
    """A .npy file holds the vectors alone, so their ids go beside it, in NAME.ids.csv."""
    suffix = _check_destination(source, destination, (".npy", ".csv", ".parquet"))
    chunks = list(bundle.embed_chunks(source, layer, skip_unreadable))
    ids, vectors = list(chain.from_iterable(ids for ids, _ in chunks)), np.concatenate([part for _, part in chunks])
    names = [f"f{position}" for position in range(vectors.shape[1])]
    if suffix == ".csv":
        return _write_csv(destination, ["id", *names], ([key, *row] for key, row in zip(ids, vectors, strict=True)))
    with replacing_file(destination) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, vectors)
            _write_csv(destination.with_suffix(".ids.csv"), ["id"], ([key] for key in ids))
        else:
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table({"id": ids, **dict(zip(names, vectors.T, strict=True))}), file)
    return len(ids)


def write_predictions(bundle: Bundle, source: Path, destination: Path, skip_unreadable: bool) -> int:
    _check_destination(source, destination, (".csv",))
    rows = (
        (key, label, round(confidence, 6)) for key, label, confidence in bundle.predictions(source, skip_unreadable)
    )
    return _write_csv(destination, ["id", "label", "confidence"], rows)


def _check_destination(source: Path, destination: Path, suffixes: Sequence[str]) -> str:
    if destination.suffix.lower() not in suffixes:
        raise InputError(f"--to must end in {' or '.join(suffixes)}, and is {destination}.")
    if destination.exists() and source.exists() and destination.samefile(source):
        raise InputError(f"--to would overwrite the input {source}. Choose another file.")
    return destination.suffix.lower()


def _write_csv(destination: Path, header: list[str], rows: Iterable[Sequence[Any]]) -> int:
    count = 0
    with (
        replacing_file(destination) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        for row in rows:
            writer.writerow([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row])
            count += 1
    return count
