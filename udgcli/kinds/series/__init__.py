"""Time series: one recording, or one window of it, is one sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from udgcli.common.text import counted
from udgcli.datasets.store import Store
from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import Candidate, Request
from udgcli.settings import Settings
from udgcli.settings.data import SeriesSettings
from udgcli.settings.fingerprints import pick

if TYPE_CHECKING:
    from udgcli.kinds.source import Preview


class Series(Kind):
    name, noun = "series", "time series"
    source_path = "udgcli.kinds.series.source:SeriesSource"
    inputs_path = "udgcli.kinds.series.inputs:SeriesInputs"
    script_reader = "udgcli.kinds.series.script_reader"
    features_paths = {
        "spectral": "udgcli.kinds.series.spectral:Spectral",
        "minirocket": "udgcli.kinds.series.minirocket:MiniRocket",
    }
    views = {
        "series": "A crop of half to all, a gain and an offset for each channel, noise, and dropped channels (series)",
        "series-mild": "The same at half the strength or less, with every channel kept (series)",
    }
    defaults = {"methods": ["scl", "domclp", "simclr", "untrained", "raw"], "steps": 600, "batch_size": 128}
    first_settings = ("domain_column", "label_column", "window", "hop", "task", "metric", "steps")

    def describe(self, shape: Sequence[int]) -> str:
        return f"{counted(shape[0], 'channel')} and up to {counted(shape[1], 'point')}"

    def are_blank(self, samples: Any) -> np.ndarray:
        return np.isnan(samples).all((1, 2))

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        return super().data_settings(settings) | pick(settings, SeriesSettings)

    def previews(self, store: Store, rows: np.ndarray) -> "list[Preview]":
        from udgcli.kinds.series.traces import draw_traces

        return [draw_traces(store.samples[row], store.meta.reading) for row in rows]

    def candidates(self, request: Request) -> list[Candidate]:
        """Fixed features, which lead a small network on all the data that we have tried."""
        encoders = ["simclr", "supervised"] if request.effort == "full" else []
        candidates = []
        for name in request.methods("raw", *encoders):
            if request.is_raw(name):
                candidates += self._fixed_features(request)
            elif name == "supervised" and name not in request.settings.variants:
                candidates.append(request.candidate(name, "untrained", features="backbone", probes=["finetune"]))
            else:
                candidates.append(request.candidate(name, name, features="backbone", probes=["cosine", "linear"]))
        return candidates

    def _fixed_features(self, request: Request) -> list[Candidate]:
        probes = ["linear", "trees"]
        if request.effort != "quick":
            probes += ["cosine", "within-site", "kernel"]
        if request.has_unlabelled_samples:
            probes.append("spread")
        return [
            request.candidate("spectral", reads="spectral", probes=probes),
            request.candidate("minirocket", reads="minirocket", probes=["cosine"]),
        ]
