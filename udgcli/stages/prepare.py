"""The prepare-data stage, and the check that a store still fits the settings."""

from pathlib import Path
from typing import TYPE_CHECKING

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, hash_json, project_path
from udgcli.datasets.store import META, Store, StoreMeta, read_meta_alone
from udgcli.kinds import kind_named, open_store
from udgcli.settings import Settings
from udgcli.settings.fingerprints import differences
from udgcli.stages import dependencies
from udgcli.stages.workspace import Workspace

if TYPE_CHECKING:
    from udgcli.kinds.source import Source


def prepare_store(
    settings: Settings, destination: Path, code: str | None = None, source: "Source | None" = None
) -> Store:
    """Read the source into a store at `destination`. A survey's `source` is open already, and spares a reading."""
    from udgcli.datasets.prepare import write_store

    kind, files = kind_named(settings.dataset), dependencies.STAGES["data"].outputs
    if settings.source and project_path(settings.source).resolve() in [destination.resolve() / name for name in files]:
        raise InputError(f"The source is a file of the store in {destination}. Copy it out, or choose another --data.")
    opened = source or kind.source.of(settings)
    opened.settings = settings
    earlier = meta_of_same_source(destination, settings)
    meta = write_store(
        lambda path: opened.draft(path)[0],
        settings,
        destination,
        files,
        settings=kind.data_settings(settings),
        source_fingerprint=opened.fingerprint(),
        source_name=hash_json(settings.source),
        code=code,
        earlier_defaults=earlier.earlier_defaults if earlier and earlier.dataset == settings.dataset else None,
    )
    return Store(destination, meta, kind.load_samples)


def meta_of_same_source(folder: Path, settings: Settings) -> StoreMeta | None:
    """The record of the store in this folder, unless that is missing, damaged or made from a source of another name."""
    try:
        meta = read_meta_alone(folder, "")
    except InputError:
        return None
    if meta.source_name is None:
        return meta if meta.dataset == settings.dataset else None
    return meta if meta.source_name == hash_json(settings.source) else None


def store_in_memory(settings: Settings, source: "Source") -> Store:
    """A store of a survey's source, for which no file is written."""
    from udgcli.datasets.prepare import hold_store

    source.settings = settings
    return hold_store(*source.draft(None), settings)


def prepare_data(workspace: Workspace, only_if_stale: bool = False, source: "Source | None" = None) -> Store:
    settings, folder = workspace.settings, workspace.data
    code = dependencies.of_data(settings)["code"]
    if only_if_stale and (store := store_without_source(workspace) or _reusable_store(workspace, code)):
        return store
    # Processes that need the same store queue up, and all but the first find it done.
    with exclusive(folder.resolve().with_name(f".{folder.resolve().name}.lock"), str(folder), wait=True):
        if only_if_stale and (store := _reusable_store(workspace, code)):
            return store
        store = prepare_store(settings, folder, code, source)
    for message in (*store.meta.notices, *(f"Warning: {warning}" for warning in store.meta.warnings)):
        notice(message)
    size = workspace.kind.describe(store.meta.shape)
    notice(f"Prepared {len(store.samples):,} samples of {size} in {folder}.")
    return store


def current_store(workspace: Workspace) -> Store:
    """The store, refused if it is missing or was made from other settings or another source."""
    settings, folder = workspace.settings, workspace.data
    is_at_hand = not settings.source or project_path(settings.source).exists()
    remedy = f"Run {workspace.command('prepare-data')}{'' if is_at_hand else f', which needs {settings.source}'}."
    store = open_store(folder, remedy)
    if changes := differences(store.meta.settings, workspace.kind.data_settings(settings)):
        raise InputError(f"{folder} was made under other settings: {'; '.join(changes)}. {remedy}")
    if is_at_hand and workspace.kind.source.of(settings).fingerprint() != store.meta.source_fingerprint:
        raise InputError(f"The `source` has changed since {folder} was made. {remedy}")
    return store


def store_without_source(workspace: Workspace) -> Store | None:
    """The store, where its source is absent, as after `dvc pull`. A mistyped source does not pass for that."""
    source = workspace.settings.source
    if not source or project_path(source).exists() or not (workspace.data / META).exists():
        return None
    store = current_store(workspace)
    if store.meta.source_name is None:
        # With no name to compare, only a source that was just typed is in doubt.
        return None if source in workspace.flags else store
    return store if store.meta.source_name == hash_json(source) else None


def _reusable_store(workspace: Workspace, code: str | None) -> Store | None:
    if workspace.settings.source and not project_path(workspace.settings.source).exists():
        return None
    try:
        store = current_store(workspace)
        return store if len(store.samples) and code in (None, store.meta.code) else None
    except InputError:
        return None
