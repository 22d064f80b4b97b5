"""What each stage's output depends on. `udg configure` writes this for DVC, and `udg run` compares it itself."""

from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file
from udgcli.methods.registry import RAW, method_entry
from udgcli.settings import Settings
from udgcli.settings.fingerprints import code_hash, data_settings, pick
from udgcli.settings.loading import project_path
from udgcli.settings.schema import DiscoverySettings, ProbeSettings, TrainingSettings

Dependencies = dict[str, Any]
"""`settings` must match for an output to be used. A change of `machine` or `code` only asks for a rerun."""


def _dependencies(settings: Settings, values: dict[str, Any], *modules: str, **machine: Any) -> Dependencies:
    return {"settings": values, "machine": machine, "code": code_hash(modules) if settings.track_code else None}


def of_data(settings: Settings) -> Dependencies:
    return _dependencies(settings, data_settings(settings), "udgcli.datasets.prepare")


def of_pretrain(settings: Settings, method: str) -> Dependencies:
    entry = method_entry(method)
    values = {} if method == RAW else pick(settings, "backbone", "pretrained")
    if isinstance(values.get("pretrained"), str):
        path = project_path(values["pretrained"])
        if not path.is_file():
            raise InputError(f"`pretrained` names {path}, which is not a file. Give true, false or a weights file.")
        values["pretrained"] = f"the file with hash {hash_file(path)}"
    machine = {}
    if entry.trains:
        values |= pick(settings, TrainingSettings, *(entry.settings or [method]))
        if settings.epochs:
            del values["steps"]
        if entry.uses_domains:
            values |= pick(settings, DiscoverySettings if settings.discover_domains else "discover_domains")
        machine = pick(settings, "precision", "compile", "processes")
    return _dependencies(settings, values, "udgcli.stages.pretrain", entry.module, **machine)


def of_extract(settings: Settings) -> Dependencies:
    return _dependencies(settings, {}, "udgcli.stages.extract")


def of_probe(settings: Settings) -> Dependencies:
    return _dependencies(settings, pick(settings, ProbeSettings), "udgcli.stages.probe")


def of_report(settings: Settings) -> Dependencies:
    return _dependencies(settings, pick(settings, "methods", "targets", "seeds"), "udgcli.stages.report")
