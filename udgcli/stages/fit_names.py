"""The names of the classes in `udg fit`: whether a candidate can read them, and their vectors."""

from collections.abc import Mapping

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, quoted
from udgcli.encoders.class_names import name_vectors
from udgcli.encoders.trunk import FeatureCache
from udgcli.kinds.candidates import Candidate
from udgcli.model.names import Names
from udgcli.model.problem import Problem
from udgcli.settings.schema import NO_TARGET
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.devices import choose_device


def read_names(reader: Candidate, problem: Problem, described: Mapping[str, str]) -> Names | None:
    """Of the labelled classes, and then of the others that the user named. None where the trunk reads no text."""
    descriptions = {fold(name): text for name, text in described.items()}
    labelled = set(map(fold, problem.classes))
    unlabelled = [name for name in described if fold(name) not in labelled]
    classes = problem.classes + unlabelled
    if not classes:
        return None
    settings, store = reader.settings, problem.store
    run = Run(reader.method, NO_TARGET, problem.seed)
    cache = FeatureCache(run_spec(run, settings, store, choose_device(settings.device)).network, store)
    texts = [descriptions.get(fold(name)) or name.replace("_", " ") for name in classes]
    if len(set(map(fold, texts))) < len(texts) and described:
        raise InputError("Two of `classes` have the same description, so nothing tells them apart. Reword one.")
    vectors = name_vectors(cache.spec, cache.width, texts)
    if vectors is None:
        if unlabelled:
            raise InputError(
                f"No sample is labelled {quoted(unlabelled)}, and {cache.spec.backbone} cannot read names. "
                "Label some, or leave out `backbone` and `--effort quick`."
            )
        return None
    if problem.classes and unlabelled:
        notice(f"No sample is labelled {quoted(unlabelled)}, so the name alone will decide there.")
    return Names(classes, vectors)
