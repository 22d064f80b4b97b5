"""Working out what a source holds."""

from typing import Any

from udgcli.common.errors import InputError
from udgcli.kinds import KINDS, kind_named
from udgcli.kinds.origin import Origin
from udgcli.kinds.source import Source, Survey
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import build_settings


def detect_source(source: Any, given: dict[str, Any]) -> Survey:
    """Survey a path or a DataFrame without decoding its samples. `given` holds the settings that the user has fixed."""
    keys = SourceSettings.model_fields.keys()
    given = {key: value for key, value in given.items() if key.partition(".")[0] in keys and value != "auto"}
    settings = build_settings(given)
    dataset, opened = _open(Origin(source, settings), given.get("dataset"))
    found = opened.survey(given.keys())
    overrides = {"dataset": dataset, "task": settings.task} | found.overrides
    found.overrides = {key: given.get(key, value) for key, value in overrides.items()}
    return found


def _open(origin: Origin, dataset: str | None) -> tuple[str, Source]:
    """As the kind that `dataset` names, or else as the first that recognises it."""
    for name in [dataset] if dataset else KINDS:
        source = kind_named(name).source(origin, settings=origin.settings)
        if dataset or source.recognises():
            return name, source
    raise InputError("`source` should be a path or a pandas DataFrame.")
