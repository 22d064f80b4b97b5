"""The table of stages: what each one reads and writes.

`udg configure` writes this out for DVC, `udg run` compares it itself, and the messages on stale inputs quote it.
DVC also sees the order of the keys, so changing that order reruns every project.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, project_path
from udgcli.common.user_code import is_user_code, user_path
from udgcli.datasets.store import STORE_FILES, Store
from udgcli.kinds import KINDS, kind_named
from udgcli.records import Extracted, Probed, Trained
from udgcli.settings import Settings
from udgcli.settings.backbones import folder_hash
from udgcli.settings.evaluation import FINETUNE, ProbeSettings, ScalingSettings
from udgcli.settings.fingerprints import code_hash, pick, scan_user_file
from udgcli.settings.methods import METHODS, RAW, method_entry
from udgcli.settings.schema import IMAGE_NETWORK_SETTINGS, SECTIONS, DiscoverySettings, TrainingSettings
from udgcli.stages.workspace import is_frozen

GONE = "a missing file"
Dependencies = dict[str, Any]
"""The `settings`, `machine` and `code` of a record's inputs."""


def _dependencies(settings: Settings, values: dict[str, Any], *modules: str, **machine: Any) -> Dependencies:
    return {"settings": values, "machine": machine, "code": code_hash(modules) if settings.track_code else None}


def of_data(settings: Settings, name: str = "") -> Dependencies:
    kind = kind_named(settings.dataset)
    modules = ["udgcli.datasets.prepare", kind.source_path.partition(":")[0]]
    code = code_hash(modules, with_readers=True) if settings.track_code else None
    return {"settings": kind.data_settings(settings), "machine": {}, "code": code}


def _inputs_module(settings: Settings) -> str:
    return kind_named(settings.dataset).inputs_path.partition(":")[0]


def of_pretrain(settings: Settings, name: str) -> Dependencies:
    path, options = settings.method_of(name), settings.variants.get(name, {}).get("options", {})
    entry, settings = method_entry(path), settings.of(name)
    values = pick(settings, "input_size", ScalingSettings) | {"method": path}
    modules = ["udgcli.stages.pretrain", entry.module, _inputs_module(settings)]
    if path != RAW:
        values |= _of_network(settings, path)
    if not entry.trains:
        return _dependencies(settings, values, *modules)

    values |= pick(settings, TrainingSettings, *(entry.settings or [path]))
    values |= {f"options.{key}": value for key, value in options.items()}
    if settings.epochs:
        del values["steps"]
    if entry.uses_domains:
        values |= pick(settings, DiscoverySettings if settings.discover_domains else "discover_domains")
    for own in filter(is_user_code, (path, settings.augment)):
        if user_path(own).is_file():
            code = scan_user_file(user_path(own))
            values |= {f"the code of {own}": code.hash} | pick(settings, *_keys_read(code.attributes, code.imports))
            modules += code.imports
        else:
            values[f"the code of {own}"] = GONE
    return _dependencies(settings, values, *modules, **pick(settings, "precision", "compile", "processes"))


def _of_network(settings: Settings, method: str) -> dict[str, Any]:
    values = pick(settings, "backbone", "pretrained") | pick(settings, "freeze", *IMAGE_NETWORK_SETTINGS)
    if is_frozen(settings, method):
        values |= pick(settings, "precision")
    if digest := folder_hash(settings.backbone):
        values["the backbone's folder"] = digest
    if isinstance(settings.pretrained, str):
        weights = project_path(settings.pretrained)
        if not weights.is_file():
            raise InputError(f"`pretrained` names {weights}, which is not a file. Give true, false or a weights file.")
        values["pretrained"] = f"the file with hash {hash_file(weights)}"
    return values


def _keys_read(attributes: set[str], imports: list[str]) -> list[str]:
    """The built-in methods' options that a user's file names, or inherits by importing their class."""
    keys = [key for key in (*SECTIONS, *(METHODS["scl"].settings or ())) if key.replace("-", "_") in attributes]
    return keys + [
        key for name, entry in METHODS.items() if entry.module in imports for key in entry.settings or [name]
    ]


def of_extract(settings: Settings, method: str) -> Dependencies:
    values = {"the joined layer": settings.of(method).features == "joined"}
    return _dependencies(settings, values, "udgcli.stages.extract", _inputs_module(settings))


def of_probe(settings: Settings, method: str) -> Dependencies:
    settings = settings.of(method)
    values = pick(settings, ProbeSettings)
    if FINETUNE not in settings.scored_probes:
        values = {key: value for key, value in values.items() if not key.startswith(FINETUNE)}
        return _dependencies(settings, values, "udgcli.stages.probe")
    # A control's pretraining reads none of these.
    values |= pick(settings, "optimizer", "weight_decay", "augment_exclude", "flip", "max_rotation")
    return _dependencies(settings, values, "udgcli.stages.probe", **pick(settings, "precision"))


def of_report(settings: Settings, name: str = "") -> Dependencies:
    return _dependencies(settings, pick(settings, "methods", "targets", "seeds"), "udgcli.stages.report")


@dataclass(frozen=True)
class Stage:
    record: str
    """The JSON file that is written last, and describes the rest."""
    outputs: tuple[str, ...]
    """Globs of every file that it may write."""
    reads: Callable[[Settings, str], Dependencies]
    """The settings and code that it depends on, for one name in `methods`."""
    sees: Callable[[Store, str], str] = lambda store, _: store.meta.fingerprint
    """The fingerprint of its part of the store, for one target."""
    upstream: str = ""
    """What its input is called once that has changed."""


STAGES = {
    "data": Stage(
        "meta.json", (*STORE_FILES, *(name for kind in KINDS.values() for name in kind.store_files)), of_data
    ),
    "pretrain": Stage(
        Trained.file, ("model.safetensors", "history.csv"), of_pretrain, Store.training_fingerprint, "other data"
    ),
    "extract": Stage(
        Extracted.file,
        ("backbone.npy", "projection.npy", "domain.npy", "joined.npy"),
        of_extract,
        lambda store, _: store.samples_fingerprint,
        "another model",
    ),
    "probe": Stage(
        Probed.file,
        ("probe.safetensors", "probe-*.safetensors", "confusion.npy", "held-out.*", "finetune-*"),
        of_probe,
        lambda store, _: store.labels_fingerprint,
        "other features",
    ),
    "report": Stage(
        "summary.json",
        (
            *("index.html", "results.csv", "comparisons.csv", "curves.csv", "curves.vega.json", "experiments.csv"),
            *("metrics.json", "summary.md", "table.tex", "tables/*.md", "tables/*.tex", "figures/*.png"),
        ),
        of_report,
    ),
}
