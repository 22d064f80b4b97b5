"""Texts: a table's column of prose, or text files. One text is one sample."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.store import Schema, Store
from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import Candidate, Request
from udgcli.kinds.frozen import FROZEN_RECIPE, HEADS
from udgcli.kinds.texts.packed import CELLS, CONTENT, PackedTexts
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.data import TextSettings
from udgcli.settings.evaluation import FINETUNE
from udgcli.settings.fingerprints import pick
from udgcli.settings.methods import RAW

if TYPE_CHECKING:
    from udgcli.kinds.source import Preview

ENGLISH_TRUNK = "intfloat/e5-small-v2"
MULTILINGUAL_TRUNK = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Texts(Kind):
    name, noun = "texts", "texts"
    source_path = "udgcli.kinds.texts.source:TextSource"
    inputs_path = "udgcli.kinds.texts.inputs:TextInputs"
    features_paths = {
        "n-grams": "udgcli.kinds.texts.ngrams:HashedNgrams",
        "columns": "udgcli.kinds.texts.ngrams:OtherColumns",
    }
    views = {}
    trunk = ENGLISH_TRUNK
    defaults = FROZEN_RECIPE | {
        "methods": ["scl", "domclp", "simclr", "untrained", "raw"],
        "imputation": "mean",
        "outliers": "squash",
    }
    first_settings = ("text_column", "domain_column", "label_column", "ignore_columns", "task", "backbone")
    exports_onnx = False
    store_files = (CONTENT, CELLS)

    def describe(self, shape: Sequence[int]) -> str:
        return "one text each"

    def trunk_for(self, schema: Schema) -> str:
        return self.trunk if schema.reading["is_english"] else MULTILINGUAL_TRUNK

    def load_samples(self, path: Path) -> PackedTexts:
        return PackedTexts.open(path)

    def cells(self, samples: PackedTexts) -> np.ndarray | None:
        return samples.cells if samples.cells.shape[1] else None

    def with_cells(self, samples: PackedTexts, cells: np.ndarray) -> PackedTexts:
        return replace(samples, cells=cells)

    def are_blank(self, samples: PackedTexts) -> np.ndarray:
        return (samples.texts == "") & np.isnan(samples.cells).all(1)

    def previews(self, store: Store, rows: np.ndarray) -> "list[Preview]":
        return list(store.samples.texts[rows])

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        return super().data_settings(settings) | pick(settings, TextSettings)

    def check(self, name: str, settings: Settings, is_frozen: bool, images_only: str) -> None:
        super().check(name, settings, is_frozen, images_only)
        if FINETUNE in settings.scored_probes:
            raise InputError("A sentence encoder stays frozen, so texts have no `finetune` probe. Leave it out.")
        if settings.method_of(name) == RAW:
            return
        if not is_frozen:
            raise InputError(f"On texts, {name} trains on a frozen sentence encoder. Set `freeze: true`.")
        if isinstance(settings.pretrained, str):
            raise InputError("A sentence encoder needs its whole folder. Give that as `backbone`, not `pretrained`.")
        if settings.backbone != "auto" and not is_published(settings.backbone):
            raise InputError(
                f"For texts, `backbone` cannot be '{settings.backbone}'. Give a sentence encoder's folder, or its "
                f"whole Hugging Face id, such as {self.trunk}."
            )

    def candidates(self, request: Request) -> list[Candidate]:
        """A frozen sentence encoder, bare and under the papers' heads, then n-grams, then any other columns alone."""
        has_encoder = not request.is_offline or request.settings.backbone != "auto"
        usual = ["untrained"] if has_encoder else [RAW]
        if has_encoder and request.labels:
            usual += [RAW, *HEADS[request.effort]]
        candidates = [_candidate(request, name) for name in request.methods(*usual)]
        if has_encoder and request.has_names and not any(candidate.takes_names for candidate in candidates):
            alone = request.candidate("text-alone", "untrained", freeze=True, features="backbone", probes=["cosine"])
            candidates.append(replace(alone, takes_names=True))
        if request.labels and request.has_cells and "methods" not in request.given:
            candidates.append(request.candidate("columns", reads="columns", probes=["linear", "boosting"]))
        return candidates


def _candidate(request: Request, name: str) -> Candidate:
    if request.is_raw(name):
        return request.candidate("n-grams" if name == RAW else name, reads="n-grams", probes=["cosine", "spread"])
    candidate = request.candidate(name, name, **FROZEN_RECIPE)
    if name != "untrained":
        return candidate
    # The vector of a class's name has no cells to join.
    return replace(candidate, name="encoder", takes_names=not request.has_cells)
