"""The settings of a grid. `udg init` writes them down, and every other command works them out in the same way."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.common.console import notice
from udgcli.common.files import project_path
from udgcli.datasets.slugs import make_slugs
from udgcli.kinds import kind_named
from udgcli.kinds.defaults import detect_settings, with_defaults
from udgcli.settings import Settings
from udgcli.settings.fingerprints import differences
from udgcli.settings.loading import build_settings, default_values
from udgcli.settings.schema import NO_TARGET, flatten
from udgcli.stages.prepare import meta_of_same_source

if TYPE_CHECKING:
    from udgcli.kinds.source import Survey

# Values that hold all of these come from `udg init`, which has surveyed the source already.
_SURVEYED = {"dataset", "targets", "task", "layout", "ignore_files", "label_column", "group_column"}


def plan_new_grid(source: Path | None, given: Mapping[str, Any]) -> tuple[Settings, "Survey | None"]:
    """The user's values, with what the source and its kind of data suggest for the rest."""
    settings, survey = detect_settings(source, given) if source else (with_defaults(given), None)
    kind = kind_named(settings.dataset)
    if "methods" not in given:
        grid = kind.default_grid(settings, given.keys())
        settings = _changed(settings, {key: value for key, value in grid.items() if key not in given})
    return _with_targets(settings, given, survey.domains if survey else kind.built_in_domains(settings)), survey


def plan_grid(given: Mapping[str, Any], data: Path) -> Settings:
    """The settings of a command that works on the store in `data`, which need not exist yet."""
    asked = build_settings(given)
    made = meta_of_same_source(data, asked)
    if made and given.get("dataset", made.dataset) != made.dataset:
        made = None
    if made and made.earlier_defaults is not None:
        return _with_targets(build_settings(_on_top(given, made.earlier_defaults)), given, made.domains)
    if not asked.source or given.keys() >= _SURVEYED:
        return plan_new_grid(None, given)[0]
    source = project_path(asked.source)
    if made and not source.exists():
        # As after `dvc pull`. The store knows what the survey found.
        found = {key: value for key, value in made.settings.items() if key in default_values() and key != "pretrained"}
        return _with_targets(with_defaults(_on_top(given, found)), given, made.domains)

    settings, survey = plan_new_grid(source, given)
    if survey and (not made or differences(made.settings, kind_named(settings.dataset).data_settings(settings))):
        for note in survey.notes:
            notice(note)
    return settings.model_copy(update={"source": asked.source})


def every_target(domains: Collection[str]) -> list[str]:
    """Each domain in turn, where there are several."""
    return list(make_slugs(domains).values()) if len(domains) > 1 else [NO_TARGET]


def _with_targets(settings: Settings, given: Mapping[str, Any], domains: Collection[str]) -> Settings:
    # The built-in `targets` belong to the built-in `dataset`.
    if "targets" in given or settings.dataset == default_values()["dataset"]:
        return settings
    return settings.model_copy(update={"targets": every_target(domains)})


def _changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    return build_settings({**flatten(settings.as_dict()), **changes}) if changes else settings


def _on_top(given: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    """`missing_values.chol` among the given values replaces all of the others' `missing_values`."""
    taken = {key.partition(".")[0] for key in given}
    return {key: value for key, value in others.items() if key not in taken} | dict(given)
