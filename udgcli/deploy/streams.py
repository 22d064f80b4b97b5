"""New samples through a bundle's model, a chunk at a time, so that memory does not grow with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.common.errors import unknown
from udgcli.deploy.reasons import Reasons
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.saved import SavedModel
from udgcli.model.answers import answer_columns
from udgcli.model.model import Encoded

Columns = dict[str, np.ndarray]
# Before the name of a kept column that the output has too, such as `id`.
KEPT_PREFIX = "input_"


@dataclass(frozen=True)
class Chunk:
    """Some consecutive samples, through the model's extractors."""

    ids: list[str]
    stored: Any
    """As a store holds them."""
    encoded: Encoded
    cells: np.ndarray | None
    """A table's, (n, columns)."""
    is_blank: np.ndarray
    """The samples that hold no value."""


def placed_chunks(
    bundle: SavedModel, samples: NewSamples, is_wanted: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, Chunk]]:
    """Chunks with their samples' places. `is_wanted`, by place, spares the encoder the others."""
    listed, start = samples.listing.ids, 0
    for ids, stored in samples.chunks():
        places = samples.places(ids, start)
        start, rows = places[-1] + 1, np.arange(len(ids)) if is_wanted is None else is_wanted[places].nonzero()[0]
        if len(rows):
            yield places[rows], _encoded(bundle, samples, [listed[place] for place in places[rows]], stored[rows])


def model_answers(
    bundle: SavedModel, samples: NewSamples, is_wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The places of the wanted samples that hold any value, with the model's logits and main features."""
    model = bundle.require_members()
    for places, chunk in placed_chunks(bundle, samples, is_wanted):
        if (is_kept := ~chunk.is_blank).any():
            yield places[is_kept], model.logits(chunk.encoded)[is_kept], model.features(chunk.encoded)[is_kept]


def vector_chunks(
    bundle: SavedModel, samples: NewSamples, layer: str | None = None, keep: Sequence[str] = (), novelty: bool = False
) -> Iterator[tuple[Columns, np.ndarray]]:
    """`id` and the columns asked for, beside the vectors (n, width)."""
    layers = bundle.model.extractors[bundle.model.main[0]].layers
    if layer and layer not in layers:
        raise unknown("layer", layer, layers)
    for chunk, kept, last in _annotated(bundle, samples, keep, novelty):
        vectors = bundle.model.features(chunk.encoded, layer)
        yield _joined(chunk, kept, last, [f"f{place}" for place in range(vectors.shape[1] if kept else 0)]), vectors


def prediction_chunks(
    bundle: SavedModel,
    samples: NewSamples,
    keep: Sequence[str] = (),
    probabilities: bool = False,
    threshold: float | None = None,
    novelty: bool = False,
    reasons: int = 0,
) -> Iterator[Columns]:
    """The columns of `predict`."""
    model = bundle.require_members()
    find_reasons = Reasons(bundle, reasons) if reasons else None
    for chunk, kept, last in _annotated(bundle, samples, keep, novelty):
        found = answer_columns(model, chunk.encoded, probabilities, threshold)
        if find_reasons:
            found |= find_reasons(chunk.stored, found)
        for values in found.values():
            values[chunk.is_blank] = "" if values.dtype == object else np.nan
        yield _joined(chunk, kept, found | last)


def _encoded(bundle: SavedModel, samples: NewSamples, ids: list[str], stored: np.ndarray) -> Chunk:
    return Chunk(ids, stored, bundle.model.encode(stored), samples.kind.cells(stored), samples.kind.are_blank(stored))


def _annotated(
    bundle: SavedModel, samples: NewSamples, keep: Sequence[str], novelty: bool
) -> Iterator[tuple[Chunk, Columns, Columns]]:
    """Each chunk with its kept columns and its novelty."""
    kept, start = {name: samples.column(name) for name in keep}, 0
    kept = samples.source.positions() | kept
    summary = bundle.require_summary() if novelty else None
    for ids, stored in samples.chunks():
        chunk, last = _encoded(bundle, samples, ids, stored), {}
        # Places need a listing, which costs an archive a second reading.
        places = samples.places(ids, start) if kept else np.zeros(1, int)
        start = places[-1] + 1
        if summary:
            features = bundle.model.features(chunk.encoded, summary.layer)
            last["novelty"] = np.where(chunk.is_blank, np.nan, summary.novelty(features))
        yield chunk, {name: cells[places] for name, cells in kept.items()}, last


def _joined(chunk: Chunk, kept: Columns, own: Columns, reserved: Sequence[str] = ()) -> Columns:
    taken = {"id", *own, *reserved}
    renamed = {KEPT_PREFIX * (name in taken) + name: cells for name, cells in kept.items()}
    return {"id": np.array(chunk.ids, object)} | renamed | own
