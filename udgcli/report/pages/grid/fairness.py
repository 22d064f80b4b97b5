"""What must be equal before a difference in score says something about two methods."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from udgcli.common.errors import some
from udgcli.report.pages.grid.study import RunResult, Study
from udgcli.settings.evaluation import FINETUNE


class NetworkSettings(NamedTuple):
    """What a trained method shares with the control of its own network."""

    backbone: str
    pretrained: bool | str
    input_size: int


def network_settings(study: Study, run: RunResult) -> NetworkSettings:
    recipe = run.trained.settings
    side = study.store.meta.shape[-1] if recipe.input_size == "auto" else recipe.input_size
    return NetworkSettings(recipe.backbone, recipe.pretrained, side)


def network(study: Study, run: RunResult) -> str:
    """In words. Empty where the run has none."""
    if not run.backbone:
        return ""
    _, weights, side = network_settings(study, run)
    words = run.backbone
    is_fixed = (run.is_frozen or run.is_control) and run.headline["probe"] != FINETUNE
    if weights:
        words = f"{'frozen' if is_fixed else 'pretrained'} {words}"
    elif is_fixed and run.is_frozen:
        words = f"frozen random {words}"
    if isinstance(weights, str):
        words += f" from {weights}"
    if study.kind.inputs.has_pixels:
        words += f" at {side} pixels"
    return words


def budget(run: RunResult) -> int:
    """The number of samples that training drew."""
    return 0 if run.is_control else run.trained.settings.steps * run.trained.settings.batch_size


def own_control(study: Study, method: str, controls: list[str]) -> str | None:
    """The first of these controls that has the method's network."""
    own = network_settings(study, study.first_runs[method])
    return next((name for name in controls if network_settings(study, study.first_runs[name]) == own), None)


def inequalities(study: Study, methods: Collection[str]) -> dict[str, str]:
    """A warning for each respect in which these methods differ: network, training budget or amount of labels."""
    runs = [run for run in study.runs if run.method in methods]
    with_network, trained = [run for run in runs if run.backbone], [run for run in runs if not run.is_control]
    values = [network_settings(study, run) for run in with_network]
    keys = [key for key in NetworkSettings._fields if len({getattr(each, key) for each in values}) > 1]
    if len({run.is_frozen for run in trained}) > 1:
        keys.append("freeze")
    found = {}
    if keys:
        found["network"] = _unfair(some(f"`{key}`" for key in keys), with_network, lambda run: network(study, run))
    # Within a target, since a batch is capped at its sources' rows and an epoch follows them.
    for target in study.settings.targets:
        if len({budget(run) for run in trained if run.target == target}) > 1:
            members = [run for run in trained if run.target == target]
            found["training budget"] = _unfair("their budget of steps x batch", members, _steps)
            break
    if len({run.labels for run in runs}) > 1:
        found["amount of labels"] = _unfair("their headline's amount of labels", runs, lambda run: run.labels)
    return found


def _steps(run: RunResult) -> str:
    return f"{run.trained.settings.steps:,} x {run.trained.settings.batch_size:,}"


def _unfair(what: str, runs: list[RunResult], describe: Callable[[RunResult], str]) -> str:
    groups: dict[str, dict[str, None]] = {}
    for run in runs:
        groups.setdefault(describe(run), {})[run.method] = None
    listed = "; ".join(f"{words} ({some(methods)})" for words, methods in groups.items())
    return f"The runs differ in {what}, so a comparison across these groups is not fair: {listed}."
