"""Working out what a source holds."""

from pathlib import Path
from typing import Any

from udgcli.datasets.source import check_exists
from udgcli.kinds import KINDS, kind_named
from udgcli.kinds.source import Location, Survey
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import build_settings


def detect_source(path: Path, given: dict[str, Any]) -> Survey:
    """List the source without decoding its samples. `given` holds the settings that the user has fixed."""
    check_exists(path)
    keys = SourceSettings.model_fields.keys()
    given = {key: value for key, value in given.items() if key.partition(".")[0] in keys and value != "auto"}
    location = Location(path, build_settings(given), given.keys())
    dataset = given.get("dataset") or next(name for name, kind in KINDS.items() if kind.source.recognises(location))
    found = kind_named(dataset).source.survey(location)
    overrides = {"dataset": dataset, "task": location.settings.task} | found.overrides
    found.overrides = {key: given.get(key, value) for key, value in overrides.items()}
    return found
