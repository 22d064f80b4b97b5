"""Writing vectors and predictions for new samples, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from udgcli.common.written import writing_output
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.destinations import check_file, check_suffix, writing_csv
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.streams import Columns, prediction_chunks, vector_chunks


def write_predictions(
    bundle: Bundle,
    samples: NewSamples,
    destination: Path,
    *,
    keep: Sequence[str] = (),
    probabilities: bool = False,
    threshold: float | None = None,
    allow_mismatch: bool = False,
    novelty: bool = False,
    reasons: int = 0,
    force: bool = False,
) -> int:
    """The columns of `Bundle.predict` as CSV. Returns the number of rows."""
    check_suffix(destination, ".csv")
    check_file(destination, samples.inputs(), force)
    samples.on_mismatch = "warn" if allow_mismatch else "stop"
    chunks = prediction_chunks(bundle, samples, keep, probabilities, threshold, novelty, reasons)
    return _write_csv(destination, ({name: _rounded(name, chunk[name]) for name in chunk} for chunk in chunks))


def write_embeddings(
    bundle: Bundle,
    samples: NewSamples,
    destination: Path,
    layer: str | None,
    *,
    keep: Sequence[str] = (),
    novelty: bool = False,
    force: bool = False,
) -> int:
    """A .npy file holds the vectors alone, so their ids go beside it, in NAME.ids.csv. Returns the number of rows."""
    suffix = check_suffix(destination, ".npy", ".csv", ".parquet")
    ids_file = destination.with_suffix(".ids.csv")
    if suffix == ".npy":
        check_file(ids_file, samples.inputs(), force)
    check_file(destination, samples.inputs(), force)
    chunks = vector_chunks(bundle, samples, layer, keep, novelty)
    if suffix == ".npy":
        return _write_npy(destination, ids_file, chunks)
    tables = (columns | {f"f{place}": values for place, values in enumerate(vectors.T)} for columns, vectors in chunks)
    return (_write_csv if suffix == ".csv" else _write_parquet)(destination, tables)


def _rounded(name: str, values: np.ndarray) -> np.ndarray:
    """Shares keep six places, and the user's own numbers, which may be tiny, seven digits."""
    if values.dtype.kind != "f":
        return values
    is_users_unit = name in ("value", "low", "high") or name.startswith("effect_")
    return _significant(values) if is_users_unit else values.astype(float).round(6)


def _significant(values: np.ndarray) -> np.ndarray:
    """A large number keeps every digit before the point, and two after it."""
    return np.array([round(value, 2) if abs(value) >= 1e4 else float(f"{value:.7g}") for value in values.tolist()])


def _write_csv(destination: Path, chunks: Iterable[Columns]) -> int:
    count = 0
    with writing_csv(destination) as write:
        for columns in chunks:
            write(chain([] if count else [list(columns)], zip(*columns.values(), strict=True)))
            count += len(columns["id"])
    return count


def _write_npy(destination: Path, ids_file: Path, chunks: Iterable[tuple[Columns, np.ndarray]]) -> int:
    with writing_output(destination) as partial, partial.open("wb") as file:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (0, 0)}

        def ids() -> Iterator[Columns]:
            count = 0
            for columns, vectors in chunks:
                # NumPy pads the header so that the number of rows can grow in place.
                file.seek(0)
                np.lib.format.write_array_header_1_0(
                    file, header | {"shape": (count := count + len(vectors), vectors.shape[1])}
                )
                file.seek(0, 2)
                file.write(vectors.tobytes())
                yield columns

        return _write_csv(ids_file, ids())


def _write_parquet(destination: Path, chunks: Iterator[Columns]) -> int:
    import pyarrow.parquet

    tables, count = map(pyarrow.table, chunks), 0
    first = next(tables)
    with writing_output(destination) as partial, pyarrow.parquet.ParquetWriter(partial, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            count += len(table)
    return count
