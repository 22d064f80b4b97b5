"""The candidates of `udg fit` that have an encoder. Each is a run like any other, so it resumes and is reused."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from udgcli.common.console import quiet
from udgcli.kinds.candidates import Candidate
from udgcli.model.extractors import EncoderExtractor, Extractor
from udgcli.model.members import Fitted, Prepared, Recipe
from udgcli.model.problem import Fold, Problem
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.export import run_extractors
from udgcli.stages.extract import extract
from udgcli.stages.finetune import finetuner
from udgcli.stages.launch import launch_pretrain
from udgcli.stages.records import StoredRun, is_up_to_date
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.devices import choose_device
from udgcli.training.finetuning import TunedProbe


class PreparedEncoder(Prepared):
    """An encoder that was trained without the fold's sites, and its features of every row."""

    def __init__(self, candidate: Candidate, problem: Problem, fold: Fold, folder: Path) -> None:
        super().__init__(candidate, problem, fold)
        store, settings = problem.store, candidate.settings
        self.run = run = Run(candidate.method, fold.target, problem.seed)
        grid = {"methods": [run.method], "targets": [run.target], "keep_features": True}
        self.workspace = workspace = Workspace(settings.model_copy(update=grid), folder / candidate.name, store.path)
        with quiet():
            if not is_up_to_date(workspace, store, run, "pretrain"):
                launch_pretrain(workspace, store, run)
            if not is_up_to_date(workspace, store, run, "extract"):
                extract(workspace, store, run)
        self.trained = StoredRun(workspace, store, run).trained
        self.rows, self.layer = np.arange(len(store.samples)), settings.features
        self.features = self._stored(self.layer)

    def _stored(self, layer: str) -> np.ndarray:
        return np.load(self.workspace.folder("extract", self.run) / f"{layer}.npy", mmap_mode="r")

    def at(self, rows: np.ndarray, layer: str | None = None) -> np.ndarray:
        return np.asarray(self._stored(layer or self.layer)[rows])

    def extractors(self) -> dict[str, Extractor]:
        folder, device = self.workspace.folder("pretrain", self.run), choose_device(self.candidate.settings.device)
        return run_extractors(self.candidate.name, self.trained, folder, self.layer, device)

    def fit(self, recipe: Recipe) -> Fitted:
        if recipe.probe != FINETUNE:
            return super().fit(recipe)
        fitter, store = self.fitter(recipe.log_scale), self.problem.store
        with quiet():
            tuned = finetuner(self.workspace, store, self.run, self.trained)(fitter, self.labelled, self.labelled[:0])
        assert isinstance(tuned, TunedProbe)
        return PreparedTuned(self, tuned, f"{self.candidate.name} (tuned)").fitted(recipe, tuned.as_linear())


class PreparedTuned(Prepared):
    """The copy of an encoder that fine-tuning made."""

    def __init__(self, start: PreparedEncoder, tuned: TunedProbe, name: str) -> None:
        super().__init__(replace(start.candidate, name=name), start.problem, start.fold)
        self.extractor = EncoderExtractor(tuned.encoder, tuned.device)
        self.rows, self.layer = start.rows, start.layer
        self._layers = self.extractor(start.problem.store.samples)
        self.features = self._layers[self.layer]

    def at(self, rows: np.ndarray, layer: str | None = None) -> np.ndarray:
        return self._layers[layer or self.layer][rows]

    def extractors(self) -> dict[str, Extractor]:
        return {self.candidate.name: self.extractor}
