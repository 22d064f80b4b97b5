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

    def candidates(self, request: Request) -> list[Candidate]:
        raise NotImplementedError
