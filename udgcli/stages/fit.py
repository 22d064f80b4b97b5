"""`udg fit`: try a kind's candidates with each site held out, weight them, and fit them again on all the data."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from udgcli.common.console import notice, without_repeats
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, hash_json, state_folder
from udgcli.datasets.store import Store
from udgcli.deploy.assembly import bundle_from
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.folder import check_destination
from udgcli.kinds import kind_named
from udgcli.kinds.candidates import Candidate, Request
from udgcli.kinds.defaults import detect_settings
from udgcli.kinds.source import Survey
from udgcli.model.members import Prepared, PreparedFeatures
from udgcli.model.problem import Fold, Problem
from udgcli.model.search import Outcome, Search
from udgcli.report.pages.card.card import Card
from udgcli.settings import Settings
from udgcli.settings.backbones import DownloadFailed, is_published, model_folder
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Workspace, check_name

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
    candidates, survey = plan(source, given, options)
    settings = candidates[0].settings
    # By the source's place and not its content, so that new labels find the encoders of the old ones.
    folder = state_folder() / "fit" / hash_json([settings.source, given, options.offline])[:12]
    with exclusive(folder / ".lock", "this fit"):
        workspace = Workspace(settings.model_copy(update={"methods": []}), folder, folder / "data")
        store = prepare_data(workspace, only_if_stale=True, source=survey.source)
        # The parsed source can be many times the size of the store.
        del survey
        outcome = search(store, candidates, options, folder)
        bundle = bundle_from(outcome, TRIAL_SITES[options.effort])
        card = Card(bundle, outcome, Path(settings.source).name, options.effort)
        bundle.save(destination, options.onnx, card.files())
    return bundle, card


def plan(source: Path, given: dict[str, Any], options: Options) -> tuple[list[Candidate], Survey]:
    """Survey the source, and ask its kind for candidates."""
    if fixed := sorted(given.keys() & NOT_FOR_FIT):
        raise InputError(
            f"`udg fit` holds out every site and uses every label, so it takes no `{fixed[0]}`. Use `udg run`."
        )
    settings, survey = detect_settings(source.expanduser().absolute(), given | PROTOCOL)
    if not survey.labels and survey.source.doubt:
        raise InputError(survey.source.doubt)
    for note in survey.notes:
        notice(note)
    samples = sum(survey.domains.values())
    request = Request(settings, frozenset(given), samples, survey.labels, options.effort, options.offline)
    return candidates_for(request), survey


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


def search(store: Store, candidates: list[Candidate], options: Options, folder: Path) -> Outcome:
    """Encoders are trained in `folder`, where a repeat finds them again."""
    problem = Problem.of(store, candidates[0].settings)
    for note in problem.notes:
        notice(note)
    if not any(candidate.method for candidate in candidates):
        return Search(problem, candidates, PreparedFeatures, FOLDS[options.effort], options.deadline).run()
    # Imported on demand: members without an encoder need no torch.
    from udgcli.stages.estimate import announce_time
    from udgcli.stages.fit_encoders import PreparedEncoder

    def prepare(candidate: Candidate, problem: Problem, fold: Fold) -> Prepared:
        if candidate.method:
            return PreparedEncoder(candidate, problem, fold, folder)
        return PreparedFeatures(candidate, problem, fold)

    try:
        runs = 1 + len(problem.site_folds(FOLDS[options.effort]))
        announce_time([candidate for candidate in candidates if candidate.method], store, runs)
        return Search(problem, candidates, prepare, FOLDS[options.effort], options.deadline).run()
    except DownloadFailed as error:
        raise DownloadFailed(f"{error} Or add --offline, which downloads nothing, and scores far lower.") from None
