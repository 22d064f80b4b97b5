"""Writing a stage's record, and checking that its output still fits the settings."""

from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.common.files import hash_json
from udgcli.common.records import folder_hashes
from udgcli.datasets.store import Store
from udgcli.records import Extracted, Inputs, Probed, RunRecord, RunStage, Trained
from udgcli.settings.fingerprints import differences
from udgcli.stages.dependencies import GONE, STAGES
from udgcli.stages.outputs import replacing_output
from udgcli.stages.workspace import Run, Workspace

R = TypeVar("R", bound=RunRecord)


def inputs_of(workspace: Workspace, store: Store, stage: RunStage, run: Run, before: RunRecord | None) -> Inputs:
    """`before` is the record of the stage before this one."""
    dependencies = STAGES[stage].reads(workspace.settings, run.method)
    seen = STAGES[stage].sees(store, run.target)
    if before is None:
        return Inputs(**dependencies, upstream=seen)
    return Inputs(**dependencies, upstream=before.fingerprint, data=seen)


def write_record(kind: type[R], folder: Path, run: Run, inputs: Inputs, model: str, **content: Any) -> R:
    """Write the record last, after the files that it lists."""
    record = kind(
        **vars(run),
        **content,
        model=model,
        inputs=inputs,
        files={path.name: path.stat().st_size for path in sorted(folder.iterdir())},
        hashes=folder_hashes(folder),
        fingerprint=hash_json([inputs.model_dump(), model]),
    )
    record.write(folder)
    return record


class StoredRun:
    """The records of one run. Each is refused where it, or one before it, is missing or was made from other inputs."""

    def __init__(self, workspace: Workspace, store: Store, run: Run, is_strict: bool = False) -> None:
        """A strict one also refuses what other code has made."""
        store.target_domains(run.target)
        self.workspace, self.store, self.run, self.is_strict = workspace, store, run, is_strict

    @cached_property
    def trained(self) -> Trained:
        return self._read(Trained, None)

    @cached_property
    def extracted(self) -> Extracted:
        return self._read(Extracted, self.trained)

    @cached_property
    def probed(self) -> Probed:
        return self._read(Probed, self.extracted)

    def features(self) -> dict[str, Path]:
        """Each layer's file."""
        folder = self.workspace.folder("extract", self.run)
        if not self.extracted.files:
            raise InputError(
                f"The features in {folder} were dropped, under `keep_features: false`. {self._remedy('extract')}"
            )
        return {name: folder / f"{name}.npy" for name in self.extracted.layers}

    def _remedy(self, stage: RunStage) -> str:
        return f"Run {self.workspace.command(stage, self.run)}."

    def _read(self, kind: type[R], before: RunRecord | None) -> R:
        folder, remedy = self.workspace.folder(kind.stage, self.run), self._remedy(kind.stage)
        wanted = inputs_of(self.workspace, self.store, kind.stage, self.run, before)
        record = kind.read(folder, remedy)
        made, settings = record.inputs, wanted.settings
        if not self.is_strict and GONE in settings.values():
            # A run outlives the file of its method, as its bundle does.
            settings = made.settings | {key: value for key, value in settings.items() if value != GONE}
        if changes := differences(made.settings, settings):
            raise InputError(f"{folder} was made under other settings: {'; '.join(changes)}. {remedy}")
        if made.upstream not in upgrades.same_upstreams(wanted.upstream, self.store.meta.fingerprint):
            raise InputError(f"{folder} was made from {STAGES[kind.stage].upstream}. {remedy}")
        if made.data not in (None, wanted.data):
            raise InputError(f"{folder} was made from other data. {remedy}")
        if self.is_strict and (differences(made.machine, wanted.machine) or wanted.code not in (None, made.code)):
            raise InputError(f"{folder} was made by other code. {remedy}")
        return record


def is_up_to_date(workspace: Workspace, store: Store, run: Run, stage: RunStage) -> bool:
    """Whether this stage and those before it would write what they wrote."""
    try:
        stored = StoredRun(workspace, store, run, is_strict=True)
        if stage == "extract" or (stage == "probe" and workspace.settings.keep_features):
            stored.features()
        return bool(stored.probed if stage == "probe" else stored.trained)
    except InputError:
        return False


def drop_features(workspace: Workspace, store: Store, run: Run) -> None:
    """The record stays, with its fingerprint, so that the scores remain current."""
    with workspace.lock(run.key):
        stored = StoredRun(workspace, store, run)
        if stored.probed and stored.extracted.files:
            with replacing_output(workspace.folder("extract", run), "extract") as folder:
                stored.extracted.model_copy(update={"files": {}, "hashes": {}}).write(folder)
