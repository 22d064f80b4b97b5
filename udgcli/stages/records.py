"""The JSON record in each stage's folder, and the checks that an output still fits the settings."""

from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.files import hash_json, read_record, write_json
from udgcli.datasets.store import Store
from udgcli.settings.fingerprints import differences
from udgcli.stages import dependencies
from udgcli.stages.workspace import Run, RunStage, Workspace

FORMAT_VERSION = 1
RECORDS: dict[RunStage, str] = {"pretrain": "run.json", "extract": "features.json", "probe": "scores.json"}
_CHANGED_INPUT = {"pretrain": "other data", "extract": "another model", "probe": "other features"}

Record = dict[str, Any]


def stage_inputs(workspace: Workspace, stage: RunStage, run: Run, upstream: str) -> dependencies.Dependencies:
    """`upstream` is the fingerprint of the output that this stage reads."""
    settings = workspace.settings
    if stage == "pretrain":
        return dependencies.of_pretrain(settings, run.method) | {"upstream": upstream}
    return (dependencies.of_extract if stage == "extract" else dependencies.of_probe)(settings) | {"upstream": upstream}


def write_record(folder: Path, stage: RunStage, run: Run, inputs: dependencies.Dependencies, content: Record) -> Record:
    """Write the record last, after the files that it lists."""
    record = {
        "format_version": FORMAT_VERSION,
        **vars(run),
        **content,
        "inputs": inputs,
        "files": {path.name: path.stat().st_size for path in sorted(folder.iterdir())},
        "fingerprint": hash_json([inputs, content.get("model")]),
    }
    write_json(folder / RECORDS[stage], record)
    return record


def open_record(folder: Path, stage: RunStage, remedy: str) -> Record:
    """Read a record, and check that its files are all there."""
    record = read_record(folder / RECORDS[stage], FORMAT_VERSION, remedy)
    if not {"inputs", "files", "fingerprint"} <= record.keys():
        raise InputError(f"{folder / RECORDS[stage]} is damaged. {remedy}")
    for name, size in record["files"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise InputError(f"{folder / name} is missing or damaged. {remedy}")
    return record


def current_records(workspace: Workspace, store: Store, run: Run, through: RunStage) -> dict[RunStage, Record]:
    """The records of a run up to a stage. One that is missing, or was made under other settings, is refused."""
    store.target_domains(run.target)
    records: dict[RunStage, Record] = {}
    upstream = store.meta.fingerprint
    for stage in RECORDS:
        folder, remedy = workspace.folder(stage, run), f"Run {workspace.command(stage, run)}."
        record = records[stage] = open_record(folder, stage, remedy)
        if changes := differences(
            record["inputs"]["settings"], stage_inputs(workspace, stage, run, upstream)["settings"]
        ):
            raise InputError(f"{folder} was made under other settings: {'; '.join(changes)}. {remedy}")
        if record["inputs"]["upstream"] != upstream:
            raise InputError(f"{folder} was made from {_CHANGED_INPUT[stage]}. {remedy}")
        if stage == through:
            break
        upstream = record["fingerprint"]
    return records


def is_up_to_date(workspace: Workspace, store: Store, run: Run, stage: RunStage) -> bool:
    try:
        made = current_records(workspace, store, run, stage)[stage]["inputs"]
    except InputError:
        return False
    wanted = stage_inputs(workspace, stage, run, made["upstream"])
    return not differences(made["machine"], wanted["machine"]) and wanted["code"] in (None, made["code"])
