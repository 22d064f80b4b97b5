"""The prepare-data stage, and the check that a store still fits the settings."""

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.common.files import exclusive
from udgcli.datasets.fingerprint import source_fingerprint
from udgcli.datasets.store import Store
from udgcli.settings.fingerprints import data_settings, differences
from udgcli.settings.loading import project_path
from udgcli.stages import dependencies
from udgcli.stages.workspace import Workspace


def prepare_data(workspace: Workspace, only_if_stale: bool = False) -> Store:
    settings, folder = workspace.settings, workspace.data
    code = dependencies.of_data(settings)["code"]
    if only_if_stale and (store := _reusable_store(workspace, code)):
        return store
    # Processes that need the same store queue up, and all but the first find it done.
    with exclusive(folder.resolve().with_name(f".{folder.resolve().name}.lock"), str(folder), wait=True):
        if only_if_stale and (store := _reusable_store(workspace, code)):
            return store
        from udgcli.datasets.prepare import prepare_store

        store = prepare_store(settings, folder, code)
    for message in (*store.meta.notices, *(f"Warning: {warning}" for warning in store.meta.warnings)):
        notice(message)
    shape, unit = " x ".join(map(str, store.meta.shape)), "columns" if settings.is_table else "pixels"
    notice(f"Prepared {len(store.samples):,} samples of {shape} {unit} in {folder}.")
    return store


def current_store(workspace: Workspace) -> Store:
    """The store, refused if it is missing or was made from other settings or another source."""
    settings, folder = workspace.settings, workspace.data
    remedy = f"Run {workspace.command('prepare-data')}."
    store = Store.open(folder, remedy)
    if changes := differences(store.meta.settings, data_settings(settings)):
        raise InputError(f"{folder} was made under other settings: {'; '.join(changes)}. {remedy}")
    # A store pulled from a DVC remote stays usable without the raw files.
    is_at_hand = not settings.source or project_path(settings.source).exists()
    if is_at_hand and source_fingerprint(settings) != store.meta.source_fingerprint:
        raise InputError(f"The `source` has changed since {folder} was made. {remedy}")
    return store


def _reusable_store(workspace: Workspace, code: str | None) -> Store | None:
    # Not caught: a mistyped source must not pass for the one that the store was made from.
    source = source_fingerprint(workspace.settings)
    try:
        store = current_store(workspace)
        is_whole = len(store.samples) > 0
    except InputError:
        return None
    return store if is_whole and source == store.meta.source_fingerprint and code in (None, store.meta.code) else None
