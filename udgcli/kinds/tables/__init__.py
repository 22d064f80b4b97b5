"""Tables: one row is one sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from udgcli.common.text import counted
from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import Candidate, Request


class Tables(Kind):
    name, noun = "table", "a table"
    source_path = "udgcli.kinds.tables.source:TableSource"
    inputs_path = "udgcli.kinds.tables.inputs:TableInputs"
    features_paths = {"columns": "udgcli.kinds.tables.scaling:TableScaling"}
    script_reader = "udgcli.kinds.tables.script_reader"
    views = {
        "table": "30% of the cells come from the same column of another row (tables)",
        "table-drift": "The same, and the whole row moves along another row's distance from the mean (tables)",
        "table-noise": "Gaussian noise on every scaled cell (tables)",
    }
    defaults = {
        "methods": ["scl", "domclp", "simclr", "untrained", "raw"],
        "imputation": "mean",
        "outliers": "squash",
        "probes": ["linear", "knn", "trees"],
        "probe": "linear+trees",
    }
    first_settings = ("domain_column", "label_column", "group_column", "ignore_columns", "task", "metric")

    def describe(self, shape: Sequence[int]) -> str:
        return counted(shape[0], "column")

    def cells(self, samples: Any) -> np.ndarray:
        return np.asarray(samples)

    def are_blank(self, samples: Any) -> np.ndarray:
        return np.isnan(samples).all(1)

    def candidates(self, request: Request) -> list[Candidate]:
        """The columns themselves, and beside them the embeddings of encoders where those can help."""
        encoders: list[str] = []
        if request.effort == "full":
            encoders = ["scl", "domclp", "simclr", "supervised"]
        elif request.effort == "normal" and request.has_unlabelled_samples:
            encoders = ["scl"]
        names = request.methods("raw", *encoders) if request.labels else request.methods("scl")
        return [self._candidate(request, name) for name in names]

    def _candidate(self, request: Request, name: str) -> Candidate:
        if request.is_raw(name):
            return request.candidate(name, reads="columns", probes=request.row_probes)
        if name == "supervised" and name not in request.settings.variants:
            return request.candidate(name, "untrained", features="backbone", probes=["finetune"])
        probes = ["linear", "kernel", "trees"]
        return request.candidate(name, name, features="joined", probes=probes, steps=300, batch_size=128)
