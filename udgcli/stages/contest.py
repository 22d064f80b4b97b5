"""`udg fit`'s candidates, each scored where it was not fitted, and the choice among them."""

from dataclasses import dataclass, replace

import numpy as np

from udgcli.common.console import notice, quiet
from udgcli.common.errors import some
from udgcli.datasets.store import Store
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.manifest import Expectation
from udgcli.deploy.trials import HeldOutRun, try_adaptations
from udgcli.evaluation.metrics import Metric
from udgcli.evaluation.probes import log_softmax
from udgcli.evaluation.results import HeldOut, probe_file
from udgcli.evaluation.selection import Selection, select
from udgcli.evaluation.subsets import positions_by_value
from udgcli.evaluation.tasks import TASKS
from udgcli.report.pages.card import Results
from udgcli.settings.schema import NO_TARGET
from udgcli.stages.export import held_out_run
from udgcli.stages.grid import failure_summary, run_grid
from udgcli.stages.records import is_up_to_date
from udgcli.stages.workspace import Run, Workspace


@dataclass(frozen=True)
class Candidate:
    method: str
    probe: str

    @property
    def name(self) -> str:
        return f"{self.method}, {self.probe}"


@dataclass(frozen=True)
class Contest:
    workspace: Workspace
    store: Store
    metric: Metric
    winner: Candidate
    selection: Selection
    truth: np.ndarray
    sites: np.ndarray
    outputs: np.ndarray
    """The winner's, for the rows of `truth` and `sites`."""
    warnings: list[str]

    @property
    def is_crossed(self) -> bool:
        return self.workspace.settings.targets == [NO_TARGET]

    def record_in(self, bundle: Bundle) -> None:
        """Calibrate the winner's bundle, and store what to expect of it and of adapting it."""
        task, domains = TASKS[self.store.meta.task], self.store.meta.domains
        calibration = task.calibrate(self.truth, self.outputs)
        bundle.calibrate(calibration, "cross-validation" if self.is_crossed else "held-out sites")
        outputs = self.outputs if self.outputs.ndim == 1 else log_softmax(self.outputs / calibration.temperature)
        sites = {
            domains[site]: task.scores(self.truth[rows], outputs[rows])
            for site, rows in ({} if self.is_crossed else positions_by_value(self.sites)).items()
        }
        is_nested = self.selection.is_nested and not self.is_crossed
        bundle.manifest.expected = Expectation(
            metric=self.metric.name, score=self.selection.expected, is_nested=is_nested, sites=sites
        )
        bundle.manifest.trials = try_adaptations(self.store, self._held_out_runs(), self.metric)

    def _held_out_runs(self) -> list[HeldOutRun]:
        """The winner's, where it had the labels for a probe."""
        workspace, winner = self.workspace, self.winner
        runs = [Run(winner.method, target, workspace.settings.seeds[0]) for target in workspace.settings.targets]
        return [
            held_out_run(workspace.folder("pretrain", run), winner.probe, self.store)
            for run in runs
            if (workspace.folder("probe", run) / probe_file(winner.probe)).exists()
        ]

    def results(self) -> Results:
        names, members = self.store.meta.domains, positions_by_value(self.sites)
        return Results(
            self.metric,
            self.winner.name,
            {
                name: {names[site]: score for site, score in scores.items()}
                for name, scores in self.selection.site_scores.items()
            },
            self.selection.means,
            {names[site]: self.metric.interval(self.truth[rows], self.outputs[rows]) for site, rows in members.items()},
            self.warnings,
        )


def hold_contest(workspace: Workspace, store: Store) -> Contest | None:
    """Run the grid, and choose. None where no labelled row could be scored."""
    settings = workspace.settings
    methods, warnings = _run_candidates(workspace, store)
    task, found = TASKS[store.meta.task], {}
    for method in methods:
        runs = [Run(method, target, settings.seeds[0]) for target in settings.targets]
        found[method] = [part for run in runs if (part := HeldOut.load(workspace.folder("probe", run), ""))]
    if not (parts := found[methods[0]]):
        return None
    candidates = [Candidate(method, probe) for method in methods for probe in settings.of(method).stored_probes]
    outputs = {
        each.name: np.concatenate([part.outputs[each.probe] for part in found[each.method]]) for each in candidates
    }
    truth, sites = np.concatenate([part.truth for part in parts]), np.concatenate([part.domain for part in parts])
    first = outputs[candidates[0].name]
    # The final model knows every class, so a class that only the held-out sites have says nothing of it.
    is_fair = np.isfinite(first if first.ndim == 1 else first[np.arange(len(truth)), truth])
    if not is_fair.any():
        return None
    if lone := [store.meta.classes[code] for code in np.unique(truth[~is_fair])]:
        warnings.append(f"No score covers {some(lone)}, whose labels all come from the sites of one held-out group.")
    outputs, truth, sites = {name: each[is_fair] for name, each in outputs.items()}, truth[is_fair], sites[is_fair]
    metric = task.metric(settings.metric)
    selection = select(outputs, truth, sites, metric)
    winner = next(each for each in candidates if each.name == selection.choice)
    floor = metric(truth, np.full(len(truth), task.floor(truth)))
    score = metric(truth, outputs[winner.name])
    if floor is not None and score is not None and metric.sign * (score - floor) <= 0:
        warnings.append(f"The model is no better than always answering {task.floor_title} ({metric.format(floor)}).")
    return Contest(workspace, store, metric, winner, selection, truth, sites, outputs[winner.name], warnings)


def _run_candidates(workspace: Workspace, store: Store) -> tuple[list[str], list[str]]:
    """The methods that finished everywhere, and a warning for each of the others."""
    settings, warnings = workspace.settings, []
    methods = list(settings.methods)
    if done := sum(is_up_to_date(workspace, store, run, "pretrain") for run in workspace.grid):
        notice(f"Resuming: {done} of {len(workspace.grid)} encoders are up to date.")
    for number, target in enumerate(settings.targets, 1):
        held_out = some(store.target_domains(target), 4)
        notice(f"Holding out {held_out} ({number} of {len(settings.targets)})." if held_out else "Cross-validating.")
        narrowed = settings.model_copy(update={"methods": methods, "targets": [target]})
        with quiet():
            failures = run_grid(replace(workspace, settings=narrowed))
        if len(failures) == len(methods):
            raise failure_summary(failures)
        warnings += [f"{run.method} was left out: {error}" for run, error in failures.items()]
        methods = [name for name in methods if name not in {run.method for run in failures}]
    return methods, warnings
