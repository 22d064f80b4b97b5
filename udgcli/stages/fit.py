"""`udg fit`: try a kind's candidates with each site held out, weight them, and fit them again on all the data."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.common.console import notice, without_repeats
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, hash_json, state_folder
from udgcli.common.written import is_unedited_output
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.store import Store
from udgcli.datasets.tables.class_file import Classes, read_class_list
from udgcli.deploy.assembly import bundle_from
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.destinations import check_file
from udgcli.deploy.folder import check_destination
from udgcli.kinds import kind_named
from udgcli.kinds.candidates import Candidate, Request
from udgcli.kinds.defaults import detect_settings
from udgcli.kinds.source import Survey
from udgcli.model.members import Prepared, PreparedFeatures
from udgcli.model.problem import Fold, Problem
from udgcli.model.search import Outcome, Search
from udgcli.report.pages.card.card import Card
from udgcli.report.pages.card.named_classes import is_unscored
from udgcli.report.pages.class_examples import class_examples, page_path
from udgcli.report.pages.new_site import SitePages
from udgcli.settings import Settings
from udgcli.settings.backbones import DownloadFailed, is_published, model_folder
from udgcli.settings.loading import build_settings
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Workspace, check_name

if TYPE_CHECKING:
    from udgcli.datasets.added_labels import LabelFile

# Every row trains, since held-out sites take the place of a validation and a test split.
PROTOCOL = {"splits": False}
NOT_FOR_FIT = ("source", "targets", "splits", "label_fractions", "labels_per_class", "score_all_layers")
FOLDS = {"quick": 3, "normal": 5, "full": 5}
TRIAL_SITES = {"quick": 2, "normal": 8, "full": 20}


@dataclass(frozen=True)
class Options:
    """What `udg fit` takes besides settings."""

    effort: str = "normal"
    offline: bool = False
    onnx: bool = False
    time_limit: float | None = None
    """In seconds, from when the options were made."""
    classes: Classes | None = None
    """The classes' names, which also keep only those classes, as the setting does."""
    labels: Sequence[Path] = ()
    """Files of `id` and `label`."""
    began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.effort not in FOLDS:
            raise InputError(f"The effort cannot be '{self.effort}'. Choose quick, normal or full.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"The time limit cannot be {self.time_limit}. Give a number of seconds above 0.")

    @property
    def deadline(self) -> float:
        return self.began + (self.time_limit or math.inf)


@without_repeats()
def fit(source: Path, destination: Path, given: dict[str, Any], options: Options) -> tuple[Bundle, Card]:
    """`given` holds the user's settings, as `-S` spells them."""
    check_destination(destination)
    if options.onnx:
        from udgcli.deploy.onnx_export import check_exportable

        check_exportable()
    named = _named_classes(given, options)
    label_files = _open_label_files(options.labels)
    candidates, survey = plan(source, given, options, named, sum(file.count for file in label_files))
    if named and not survey.labels and not label_files:
        check_file(page_path(destination), [source], refusal="was edited, or udg did not write it. Move it away.")
    settings = candidates[0].settings
    if options.onnx and not (kind := kind_named(settings.dataset)).exports_onnx:
        raise InputError(f"A model of {kind.noun} cannot be exported to ONNX. Leave out --onnx.")
    # By the source's place and not its content, so that new labels find the encoders of the old ones.
    folder = state_folder() / "fit" / hash_json([settings.source, given, options.offline])[:12]
    with exclusive(folder / ".lock", "this fit"):
        workspace = Workspace(settings.model_copy(update={"methods": []}), folder, folder / "data")
        store = prepare_data(workspace, only_if_stale=True, source=survey.source)
        keys = survey.source.row_keys() if label_files else None
        # The parsed source can be many times the size of the store.
        del survey
        for file in label_files:
            store = file.add_to(store, named, "task" in given, keys)
        outcome = search(store, candidates, options, folder, named)
        bundle = bundle_from(outcome, TRIAL_SITES[options.effort])
        card = Card(bundle, outcome, Path(settings.source).name, options.effort)
        bundle.save(destination, options.onnx, card.files())
    if is_unscored(outcome):
        _write_examples(bundle, outcome, Path(settings.source), page_path(destination))
    elif page_path(destination).is_file() and is_unedited_output(page_path(destination)):
        # It describes the model that was replaced.
        page_path(destination).unlink()
    return bundle, card


def _named_classes(given: dict[str, Any], options: Options) -> dict[str, str]:
    """Their descriptions by name."""
    if options.classes is None:
        return dict.fromkeys(build_settings({"classes": given.get("classes", [])}).classes, "")
    if "classes" in given:
        raise InputError("--classes and `-S classes` say the same thing. Give one of them.")
    return read_class_list(options.classes)


def _open_label_files(paths: Sequence[Path]) -> list["LabelFile"]:
    if not paths:
        return []
    # Imported on demand: images in folders need no table library.
    from udgcli.datasets.added_labels import LabelFile

    return [LabelFile.open(path) for path in paths]


def _write_examples(bundle: Bundle, outcome: Outcome, source: Path, path: Path) -> None:
    assert outcome.guesses is not None
    ids, samples = outcome.main.problem.store.index.ids, bundle.open(source, skip_unreadable=True)
    page = class_examples(outcome.guesses, bundle.classes, ids, samples.source, source.name)
    notice(f"Each class's surest and most doubtful samples are on {SitePages.write(page, path)}")


def plan(
    source: Path, given: dict[str, Any], options: Options, named: Collection[str] = (), more_labels: int = 0
) -> tuple[list[Candidate], Survey]:
    """Survey the source, and ask its kind for candidates. `more_labels` counts those that come from files."""
    if fixed := sorted(given.keys() & NOT_FOR_FIT):
        raise InputError(
            f"`udg fit` holds out every site and uses every label, so it takes no `{fixed[0]}`. Use `udg run`."
        )
    settings, survey, mistake = _survey(source.expanduser().absolute(), given | PROTOCOL, named)
    # Folders that are not named as classes, or whose files are labelled elsewhere, must be sites.
    is_settled = bool(named or more_labels) and set(map(fold, named)).isdisjoint(map(fold, survey.domains))
    if not survey.labels and survey.source.doubt and not is_settled:
        raise InputError(survey.source.doubt)
    samples = sum(survey.domains.values())
    labels = min(samples, survey.labels + more_labels)
    request = Request(
        settings,
        frozenset(given),
        samples,
        labels,
        options.effort,
        options.offline,
        has_names=bool(named),
        has_cells=survey.source.has_cells,
        sites=len(survey.domains),
    )
    candidates = candidates_for(request)
    if mistake and not more_labels and not any(candidate.takes_names for candidate in candidates):
        raise InputError(f"{mistake} A class without labels needs a pretrained model that reads its name.")
    for note in survey.notes:
        notice(note)
    return candidates, survey


def _survey(source: Path, given: dict[str, Any], named: Collection[str]) -> tuple[Settings, Survey, InputError | None]:
    """The `classes` setting refuses a class that has no label. If it would drop no sample, that is only returned."""
    if not named:
        return *detect_settings(source, given), None
    try:
        return *detect_settings(source, given | {"classes": list(named)}), None
    except InputError as mistake:
        settings, survey = detect_settings(source, given | {"classes": []})
        if settings.task != "classification" or not set(map(fold, survey.classes)) <= set(map(fold, named)):
            raise
        return settings, survey, mistake


def candidates_for(request: Request) -> list[Candidate]:
    """Whatever is wrong with them is refused before any work."""
    if len(request.settings.seeds) > 1:
        raise InputError("`udg fit` makes one model, so `seeds` takes one number.")
    candidates = kind_named(request.settings.dataset).candidates(request)
    for candidate in candidates:
        if not candidate.settings.stored_probes:
            raise InputError("A bundle cannot hold the knn probe, which would carry the samples. Add to `probes`.")
        if candidate.method:
            check_name(candidate.method, candidate.settings)
            if request.is_offline and _needs_download(candidate.settings):
                raise InputError("--offline allows no download. Set `backbone` to a model's folder, or leave it out.")
    return candidates


def _needs_download(settings: Settings) -> bool:
    if is_published(settings.backbone):
        return model_folder(settings.backbone) is None
    return settings.pretrained is True or (settings.freeze and settings.backbone == "auto")


def search(
    store: Store, candidates: list[Candidate], options: Options, folder: Path, named: Mapping[str, str] | None = None
) -> Outcome:
    """Encoders are trained in `folder`, where a repeat finds them again. `named` has the user's classes."""
    reader = next((candidate for candidate in candidates if candidate.takes_names), None)
    if named and reader and len(store.meta.classes) == 1 < len(named):
        from udgcli.datasets.added_labels import with_labels

        notice(f"Every label is '{store.meta.classes[0]}', which tells nothing apart, so only the names are used.")
        store = with_labels(store, [""] * len(store.samples), store.meta.task)
    problem = Problem.of(store, candidates[0].settings)
    if not reader and (unlabelled := [name for name in named or () if fold(name) not in map(fold, problem.classes)]):
        notice(f"Too few samples are labelled {quoted(unlabelled)}, so the model will never answer that.")
    for note in problem.notes:
        notice(note)
    if not any(candidate.method for candidate in candidates):
        return Search(problem, candidates, PreparedFeatures, FOLDS[options.effort], options.deadline).run()
    # Imported on demand: members without an encoder need no torch.
    from udgcli.model.naming import search_with_names
    from udgcli.stages.estimate import announce_time
    from udgcli.stages.fit_encoders import PreparedEncoder
    from udgcli.stages.fit_names import read_names

    def prepare(candidate: Candidate, problem: Problem, fold: Fold) -> Prepared:
        if candidate.method:
            return PreparedEncoder(candidate, problem, fold, folder)
        return PreparedFeatures(candidate, problem, fold)

    try:
        names = read_names(reader, problem, named or {}) if reader else None
        runs = 1 + len(problem.site_folds(FOLDS[options.effort]))
        announce_time([candidate for candidate in candidates if candidate.method], store, runs)
        trials = Search(problem, candidates, prepare, FOLDS[options.effort], options.deadline)
        return search_with_names(trials, reader, names, bool(named)) if reader and names else trials.run()
    except DownloadFailed as error:
        raise DownloadFailed(f"{error} Or add --offline, which downloads nothing, and scores far lower.") from None
