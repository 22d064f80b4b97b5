"""The prepare-data stage, and the check that a store still fits the settings."""

from functools import partial
from pathlib import Path

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, hash_json
from udgcli.datasets.store import META, Store
from udgcli.kinds import kind_named, open_store
from udgcli.settings import Settings
from udgcli.settings.fingerprints import differences
from udgcli.settings.loading import project_path
from udgcli.stages import dependencies
from udgcli.stages.workspace import Workspace


def prepare_store(settings: Settings, destination: Path, code: str | None = None) -> Store:
    """Read the source into a store at `destination`."""
    from udgcli.datasets.prepare import write_store

    kind, files = kind_named(settings.dataset), dependencies.STAGES["data"].outputs
    if settings.source and project_path(settings.source).resolve() in [destination.resolve() / name for name in files]:
        raise InputError(f"The source is a file of the store in {destination}. Copy it out, or choose another --data.")
    meta = write_store(
        partial(kind.source.write, settings),
        settings,
        destination,
        files,
        settings=kind.data_settings(settings),
        source_fingerprint=kind.source.fingerprint(settings),
        source_name=hash_json(settings.source),
        code=code,
    )
    return Store(destination, meta, kind.load_samples)


def prepare_data(workspace: Workspace, only_if_stale: bool = False) -> Store:
    settings, folder = workspace.settings, workspace.data
    code = dependencies.of_data(settings)["code"]
    if only_if_stale and (store := store_without_source(workspace) or _reusable_store(workspace, code)):
        return store
    # Processes that need the same store queue up, and all but the first find it done.
    with exclusive(folder.resolve().with_name(f".{folder.resolve().name}.lock"), str(folder), wait=True):
        if only_if_stale and (store := _reusable_store(workspace, code)):
            return store
        store = prepare_store(settings, folder, code)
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
    if is_at_hand and workspace.kind.source.fingerprint(settings) != store.meta.source_fingerprint:
        raise InputError(f"The `source` has changed since {folder} was made. {remedy}")
    return store


def store_without_source(workspace: Workspace) -> Store | None:
    """The store, where its source is absent, as after `dvc pull`. A mistyped source does not pass for that."""
    source = workspace.settings.source
    if not source or project_path(source).exists() or not (workspace.data / META).exists():
        return None
    store = current_store(workspace)
    # Format 1 did not record the name, so there only a source typed after -S is in doubt.
    is_same = store.meta.source_name == hash_json(source) if store.meta.source_name else source not in workspace.flags
    return store if is_same else None


def _reusable_store(workspace: Workspace, code: str | None) -> Store | None:
    if workspace.settings.source and not project_path(workspace.settings.source).exists():
        return None
    try:
        store = current_store(workspace)
        return store if len(store.samples) and code in (None, store.meta.code) else None
    except InputError:
        return None
