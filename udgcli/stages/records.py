"""The JSON record in each stage's folder, and the checks that an output still fits the settings."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.common.files import hash_json, write_json
from udgcli.common.records import check_hashes, folder_hashes, read_checked, sealed
from udgcli.datasets.hash_cache import cached_hashes
from udgcli.datasets.store import Column, Store
from udgcli.settings.fingerprints import differences
from udgcli.stages.dependencies import GONE, STAGES, Dependencies
from udgcli.stages.outputs import replacing_output
from udgcli.stages.workspace import RUN_STAGES, Run, RunStage, Workspace

FORMAT_VERSION = 3
RECORDS = {stage: STAGES[stage].record for stage in RUN_STAGES}

Record = dict[str, Any]


class _Inputs(BaseModel):
    settings: dict[str, Any]
    machine: dict[str, Any]
    code: str | None
    upstream: str
    data: str | None = None


class _Record(BaseModel):
    method: str
    target: str
    seed: int
    inputs: _Inputs
    files: dict[str, int]
    hashes: dict[str, str] = {}
    fingerprint: str
    model: str


class _Data(BaseModel):
    kind: str
    shape: list[int]
    columns: list[Column]
    reading: dict[str, Any]


class _Resolved(BaseModel):
    backbone: str
    pretrained: bool | str
    augment: str
    steps: int
    batch_size: int
    features: str


class _Trained(_Record):
    settings: _Resolved
    versions: dict[str, str]
    hardware: str
    samples_per_second: float
    seconds: float
    sources: list[str]
    held_out: list[str]
    operations: list[str]
    discovery: dict[str, Any] | None
    encoder: dict[str, Any]
    data: _Data


class _Extracted(_Record):
    layers: list[Literal["backbone", "projection", "domain", "joined"]]


class _Cell(BaseModel):
    features: str
    probe: str
    label_fraction: float


class _Score(_Cell):
    fold: int
    domain: str
    role: str
    n: int


class _Probed(_Record):
    headline: _Cell
    scores: list[_Score]
    diagnostics: dict[str, dict[str, Any]]
    notes: list[str]
    probe_classes: list[str]


_MODELS: dict[str, type[_Record]] = {"pretrain": _Trained, "extract": _Extracted, "probe": _Probed}


def stage_inputs(workspace: Workspace, stage: RunStage, run: Run, upstream: str) -> Dependencies:
    """`upstream` is the fingerprint of the output that this stage reads."""
    return STAGES[stage].reads(workspace.settings, run.method) | {"upstream": upstream}


def inputs_of(workspace: Workspace, store: Store, stage: RunStage, run: Run, before: Record | None) -> Dependencies:
    """All that a stage's output depends on. `before` is the record of the stage before it."""
    seen = STAGES[stage].sees(store, run.target)
    if before is None:
        return stage_inputs(workspace, stage, run, seen)
    return stage_inputs(workspace, stage, run, before["fingerprint"]) | {"data": seen}


def write_record(folder: Path, stage: RunStage, run: Run, inputs: Dependencies, content: Record) -> Record:
    """Write the record last, after the files that it lists."""
    record = {
        "format_version": FORMAT_VERSION,
        **vars(run),
        **content,
        "inputs": inputs,
        "files": {path.name: path.stat().st_size for path in sorted(folder.iterdir())},
        "hashes": folder_hashes(folder),
        "fingerprint": hash_json([inputs, content.get("model")]),
    }
    write_json(folder / RECORDS[stage], sealed(record))
    return record


def drop_features(workspace: Workspace, store: Store, run: Run) -> None:
    """The record stays, with its fingerprint, so that the scores remain current."""
    with workspace.lock(run.key):
        record = current_records(workspace, store, run, "probe")["extract"]
        if record["files"]:
            with replacing_output(workspace.folder("extract", run), "extract") as folder:
                emptied = record | {"format_version": FORMAT_VERSION, "files": {}, "hashes": {}}
                write_json(folder / RECORDS["extract"], sealed(emptied))


def open_record(folder: Path, stage: RunStage, remedy: str) -> Record:
    """Read a record, and check that it and its files are as they were written."""
    upgrade = {"pretrain": upgrades.run, "extract": upgrades.features, "probe": upgrades.scores}[stage]
    record = read_checked(_MODELS[stage], folder / RECORDS[stage], FORMAT_VERSION, remedy, upgrade)
    for name, size in record["files"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise InputError(f"{folder / name} is missing or damaged. {remedy}")
    check_hashes(folder, record.get("hashes", {}), remedy, cached_hashes)
    return record


def current_records(workspace: Workspace, store: Store, run: Run, through: RunStage) -> dict[RunStage, Record]:
    """The records of a run up to a stage. One that is missing, or was made under other settings, is refused."""
    return _survey(workspace, store, run, through, is_strict=False)


def is_up_to_date(workspace: Workspace, store: Store, run: Run, stage: RunStage) -> bool:
    """Whether this stage and those before it would write what they wrote."""
    try:
        return bool(_survey(workspace, store, run, stage, is_strict=True))
    except InputError:
        return False


def _survey(workspace: Workspace, store: Store, run: Run, through: RunStage, is_strict: bool) -> dict[RunStage, Record]:
    store.target_domains(run.target)
    records: dict[RunStage, Record] = {}
    record = None
    for stage in RUN_STAGES[: RUN_STAGES.index(through) + 1]:
        folder, remedy = workspace.folder(stage, run), f"Run {workspace.command(stage, run)}."
        wanted = inputs_of(workspace, store, stage, run, record)
        record = records[stage] = open_record(folder, stage, remedy)
        made = record["inputs"]
        if not is_strict and GONE in wanted["settings"].values():
            # A run outlives the file of its method, as its bundle does.
            wanted["settings"] = made["settings"] | {
                key: value for key, value in wanted["settings"].items() if value != GONE
            }
        if changes := differences(made["settings"], wanted["settings"]):
            raise InputError(f"{folder} was made under other settings: {'; '.join(changes)}. {remedy}")
        if made["upstream"] not in (wanted["upstream"], store.meta.fingerprint):
            raise InputError(f"{folder} was made from {STAGES[stage].upstream}. {remedy}")
        if "data" in made and made["data"] != wanted["data"]:
            raise InputError(f"{folder} was made from other data. {remedy}")
        are_features_wanted = through == "extract" or (is_strict and workspace.settings.keep_features)
        if stage == "extract" and are_features_wanted and not record["files"]:
            raise InputError(f"The features in {folder} were dropped, under `keep_features: false`. {remedy}")
        if is_strict and (
            differences(made["machine"], wanted["machine"]) or wanted["code"] not in (None, made["code"])
        ):
            raise InputError(f"{folder} was made by other code. {remedy}")
    return records
