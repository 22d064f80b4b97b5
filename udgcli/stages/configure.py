"""The pipeline's first stage: one small file for each stage and method, which changes only when it has to rerun."""

from udgcli import upgrades
from udgcli.common.files import write_json
from udgcli.common.user_code import is_user_code, user_file
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import resolve_target
from udgcli.settings import Settings
from udgcli.settings.loading import default_values
from udgcli.stages.dependencies import STAGES, Dependencies
from udgcli.stages.outputs import CONFIG, REPORT, check_dvc_outputs, check_outputs, replacing_output
from udgcli.stages.prepare import store_without_source
from udgcli.stages.workspace import RUN_STAGES, Workspace

FORMAT_VERSION = 1


def configure(workspace: Workspace) -> None:
    """It runs before DVC clears any output, so it refuses all that it can."""
    settings = workspace.settings
    check_dvc_outputs(workspace)
    check_outputs(workspace, CONFIG, REPORT)
    if domains := workspace.kind.built_in_domains(settings):
        # Other data sets' domains are known only once they have been read.
        for target in settings.targets:
            resolve_target(target, make_slugs(domains))
    for name in settings.methods:
        for code in filter(is_user_code, (settings.method_of(name), settings.of(name).augment)):
            user_file(code)
    marks = {"data": _mark(settings, "data"), "report": _mark(settings, "report")}
    if store := store_without_source(workspace):
        # As when the store was made, since DVC could not make it again.
        made = store.meta
        named = upgrades.as_first_named(made.settings, "", default_values())
        marks["data"] |= {"settings": named, "code": made.code, "source": made.source_fingerprint}
    else:
        marks["data"]["source"] = workspace.kind.source.of(settings).fingerprint()
    for stage in RUN_STAGES:
        by_method = {name: _mark(settings, stage, name) for name in settings.methods}
        marks |= {f"{stage}-{name}": mark for name, mark in by_method.items()}
        if stage != "pretrain":
            marks[stage] = upgrades.shared_mark(_mark(settings, stage), by_method)
    with replacing_output(workspace.out / CONFIG, CONFIG) as folder:
        for name, mark in marks.items():
            write_json(folder / f"{name}.json", {"format_version": FORMAT_VERSION, **mark})


def _mark(settings: Settings, stage: str, name: str = "") -> Dependencies:
    mark = STAGES[stage].reads(settings, name)
    return mark | {"settings": upgrades.as_first_named(mark["settings"], name, default_values())}
