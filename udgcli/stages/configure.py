"""The pipeline's first stage: one small file for each stage and method, which changes only when it has to rerun."""

from udgcli.common.files import replacing_folder, write_json
from udgcli.datasets.digits import digit_styles
from udgcli.datasets.fingerprint import source_fingerprint
from udgcli.datasets.slugs import make_slugs
from udgcli.datasets.store import resolve_target
from udgcli.stages import dependencies
from udgcli.stages.records import FORMAT_VERSION
from udgcli.stages.workspace import Workspace


def configure(workspace: Workspace) -> None:
    settings = workspace.settings
    if settings.is_digits:
        # Before DVC clears any output. Other data sets' domains are known only once they have been read.
        for target in settings.targets:
            resolve_target(target, make_slugs(digit_styles(settings)))
    marks = {
        "data": dependencies.of_data(settings) | {"source": source_fingerprint(settings)},
        **{f"pretrain-{method}": dependencies.of_pretrain(settings, method) for method in settings.methods},
        "extract": dependencies.of_extract(settings),
        "probe": dependencies.of_probe(settings),
        "report": dependencies.of_report(settings),
    }
    with replacing_folder(workspace.out / "config") as folder:
        for name, mark in marks.items():
            write_json(folder / f"{name}.json", {"format_version": FORMAT_VERSION, **mark})
