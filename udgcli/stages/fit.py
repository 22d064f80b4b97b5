"""`udg fit`: the grid with every site held out in turn, a choice, and the winner again on all the data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from udgcli.common.console import notice, quiet, without_repeats
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, hash_json, state_folder
from udgcli.datasets.store import Store
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.folder import check_destination
from udgcli.deploy.onnx_export import check_exportable
from udgcli.kinds.detect import detect_source
from udgcli.methods.registry import method_entry
from udgcli.report.pages.card import Card
from udgcli.settings import Settings
from udgcli.settings.backbones import DownloadFailed
from udgcli.settings.loading import build_settings
from udgcli.settings.schema import NO_TARGET
from udgcli.stages.contest import hold_contest
from udgcli.stages.estimate import announce_time
from udgcli.stages.export import bundle_of
from udgcli.stages.grid import failure_summary, run_grid
from udgcli.stages.prepare import prepare_data
from udgcli.stages.recommended import Values, for_fit, needs_download
from udgcli.stages.workspace import Run, Workspace, is_frozen

SITE_GROUPS = 5
UNEVEN = 2
"""Classes are uneven where the largest has this many times the labels of the smallest."""
# Every row trains and every label counts, since held-out sites take the place of a validation and a test split.
PROTOCOL: Values = {"splits": False, "label_fractions": [1], "score_all_layers": False}


@without_repeats()
def fit(
    source: Path, destination: Path, given: Values, effort: str = "normal", offline: bool = False, onnx: bool = False
) -> tuple[Bundle, Card]:
    """`given` holds the user's settings, under dotted keys."""
    check_destination(destination)
    settings = plan(source, given, effort, offline)
    if onnx:
        check_exportable()
    # By the source's place and not its content, so that new labels find the encoders of the old ones.
    folder = state_folder() / "fit" / hash_json([settings.source, given, effort, offline])[:12]
    workspace = Workspace(settings, folder, folder / "data")
    with exclusive(folder / ".lock", "this fit"):
        store = prepare_data(workspace, only_if_stale=True)
        try:
            bundle, card = _fit(workspace, store)
        except DownloadFailed as error:
            raise DownloadFailed(
                f"{error} Or add --offline, which trains from scratch, and scores far lower."
            ) from None
    bundle.save(destination, onnx, card.files())
    return bundle, card


def plan(source: Path, given: Values, effort: str = "normal", offline: bool = False) -> Settings:
    """The candidates for this source, as a grid that lacks only its targets."""
    if effort not in ("normal", "full"):
        raise InputError(f"The effort cannot be '{effort}'. Choose normal or full.")
    if fixed := sorted(given.keys() & {"source", "targets", "labels_per_class", *PROTOCOL}):
        raise InputError(
            f"`udg fit` holds out every site and uses every label, so it takes no `{fixed[0]}`. Use `udg run`."
        )
    path = source.expanduser().absolute()
    found = detect_source(path, given)
    for note in found.notes:
        notice(note)
    values = given | found.overrides | PROTOCOL | {"source": str(path), "keep_features": True}
    counts = found.class_counts.values()
    if "metric" not in values and counts and max(counts) >= UNEVEN * min(counts):
        values["metric"] = "balanced_accuracy"
        notice("The classes are uneven, so the choice goes by balanced accuracy. `-S metric=accuracy` changes that.")
    settings = build_settings(for_fit(values, effort == "full", offline) | values)
    if len(settings.seeds) > 1:
        raise InputError("`udg fit` makes one model, so `seeds` takes one number.")
    if settings.probe != "auto":
        settings = settings.model_copy(update={"probes": [settings.probe]})
    if not settings.stored_probes:
        raise InputError("A bundle cannot hold the knn probe, which would carry the samples along. Add to `probes`.")
    if offline and any(needs_download(settings.of(name)) for name in settings.methods):
        raise InputError("--offline allows no download. Set `backbone` to a model's folder, or leave out --offline.")
    return settings


def _fit(workspace: Workspace, store: Store) -> tuple[Bundle, Card]:
    settings, contest = workspace.settings, None
    groups, has_labels = site_groups(store), bool((store.index.label >= 0).any())
    if not has_labels:
        workspace = _narrowed(workspace, methods=[_for_embedding(settings)])
    announce_time(_narrowed(workspace, targets=[*groups, NO_TARGET]), store)
    if groups:
        contest = hold_contest(_narrowed(workspace, targets=groups), store)
    if has_labels and contest is None:
        contest = hold_contest(_narrowed(workspace, targets=[NO_TARGET]), store)
    name = contest.winner.method if contest else workspace.settings.methods[0]
    if not (contest and contest.is_crossed):
        notice(f"Fitting {contest.winner.name if contest else name} on all the data.")
        with quiet():
            if failures := run_grid(_narrowed(workspace, methods=[name], targets=[NO_TARGET], cv_folds=0)):
                raise failure_summary(failures)
    run = Run(name, NO_TARGET, settings.seeds[0])
    bundle = bundle_of(workspace.folder("pretrain", run), contest.winner.probe if contest else None, store)
    if contest:
        contest.record_in(bundle)
    return bundle, Card(bundle.manifest, store, Path(settings.source).name, contest.results() if contest else None)


def _narrowed(workspace: Workspace, **values: object) -> Workspace:
    return replace(workspace, settings=workspace.settings.model_copy(update=values))


def _for_embedding(settings: Settings) -> str:
    """With no labels to choose by: a published model's own features, or else the first method that learns any."""

    def is_useful(name: str) -> bool:
        method = settings.method_of(name)
        return method_entry(method).trains != is_frozen(settings.of(name), method)

    return next(filter(is_useful, settings.methods), settings.methods[0])


def site_groups(store: Store) -> list[str]:
    """Targets that hold out each labelled site once, in groups of about equal size where there are many."""
    sizes = np.bincount(store.index.domain[store.index.label >= 0], minlength=len(store.meta.domains))
    labelled = [code for code in np.argsort(-sizes, kind="stable") if sizes[code]]
    groups: list[list[int]] = [[] for _ in range(min(SITE_GROUPS, len(labelled)))]
    for code in labelled:
        min(groups, key=lambda group: sizes[group].sum()).append(code)
    slugs = [store.meta.slugs[name] for name in store.meta.domains]
    return sorted("+".join(slugs[code] for code in sorted(group)) for group in groups) if len(groups) > 1 else []
