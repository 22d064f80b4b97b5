"""Graphs: molecules, the TUDataset layout, or square matrices. One graph is one sample."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import Candidate, Request
from udgcli.kinds.graphs.packed import ARRAY_FILES, PackedGraphs
from udgcli.settings import Settings
from udgcli.settings.data import GraphSettings
from udgcli.settings.fingerprints import pick


class Graphs(Kind):
    name, noun = "graphs", "graphs"
    source_path = "udgcli.kinds.graphs.source:GraphSource"
    inputs_path = "udgcli.kinds.graphs.inputs:GraphInputs"
    features_paths = {
        "counts": "udgcli.kinds.graphs.features:GraphFeatures",
        "descriptors": "udgcli.kinds.graphs.features:Descriptors",
    }
    views = {
        "graph": "One of dropped nodes, dropped edges, masked nodes and a subgraph, each of 20% (graphs)",
        "graph-mild": "The same, each of 10% (graphs)",
    }
    defaults = {
        "methods": ["scl", "domclp", "simclr", "untrained", "raw"],
        "optimizer": "muon",
        "learning_rate": 0.01,
        "steps": 200,
        "batch_size": 128,
    }
    first_settings = ("label_column", "graph_domains", "task", "metric", "backbone", "steps")
    exports_onnx = False
    store_files = tuple(ARRAY_FILES.values())

    def describe(self, shape: Sequence[int]) -> str:
        return "one graph each"

    def load_samples(self, path: Path) -> PackedGraphs:
        return PackedGraphs.open(path)

    def cells(self, samples: PackedGraphs) -> np.ndarray | None:
        return samples.cells if samples.cells.shape[1] else None

    def with_cells(self, samples: PackedGraphs, cells: np.ndarray) -> PackedGraphs:
        return replace(samples, cells=cells)

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        return super().data_settings(settings) | pick(settings, GraphSettings)

    def candidates(self, request: Request) -> list[Candidate]:
        """Fixed features of each graph, and beside them the embeddings of encoders where those can help."""
        encoders: list[str] = []
        if request.effort == "full":
            encoders = ["scl", "domclp", "simclr"]
        elif request.effort == "normal" and request.has_unlabelled_samples:
            encoders = ["scl"]
        candidates = []
        for name in request.methods("raw", *encoders) if request.labels else request.methods("scl"):
            if request.is_raw(name):
                candidates.append(request.candidate(name, reads="counts", probes=["cosine", "within-site", "boosting"]))
                candidates.append(request.candidate("descriptors", reads="descriptors", probes=request.row_probes))
            else:
                candidates.append(request.candidate(name, name, features="joined", probes=["cosine", "trees"]))
        return candidates
