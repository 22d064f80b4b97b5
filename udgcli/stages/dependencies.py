"""The table of stages: what each one reads and writes.

`udg configure` writes this out for DVC, `udg run` compares it itself, and the messages on stale inputs quote it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file
from udgcli.common.user_code import is_user_code, user_path
from udgcli.datasets.store import STORE_FILES, Store
from udgcli.kinds import KINDS, kind_named
from udgcli.methods.registry import METHODS, RAW, method_entry
from udgcli.settings import Settings
from udgcli.settings.backbones import folder_hash
from udgcli.settings.evaluation import FINETUNE, ProbeSettings, ScalingSettings
from udgcli.settings.fingerprints import code_hash, pick, pick_changed, scan_user_file
from udgcli.settings.loading import default_values, project_path
from udgcli.settings.schema import IMAGE_NETWORK_SETTINGS, SECTIONS, DiscoverySettings, TrainingSettings
from udgcli.stages.workspace import is_frozen

GONE = "a missing file"
_AFTER_FORMAT_1 = (
    "learning_rate_hold", "randaugment_operations", "local_crops", "domclp.keep_anchor", "sites_per_batch",
)  # fmt: skip
Dependencies = dict[str, Any]
"""`settings` must match for an output to be used. A change of `machine` or `code` only asks for a rerun."""


def _dependencies(settings: Settings, values: dict[str, Any], *modules: str, **machine: Any) -> Dependencies:
    return {"settings": values, "machine": machine, "code": code_hash(modules) if settings.track_code else None}


def of_data(settings: Settings, name: str = "") -> Dependencies:
    kind = kind_named(settings.dataset)
    modules = ["udgcli.datasets.prepare", kind.source_path.partition(":")[0]]
    code = code_hash(modules, with_readers=True) if settings.track_code else None
    return {"settings": kind.data_settings(settings), "machine": {}, "code": code}


def _inputs_module(settings: Settings) -> str:
    return kind_named(settings.dataset).inputs_path.partition(":")[0]


def of_pretrain(settings: Settings, method: str) -> Dependencies:
    path, options = settings.method_of(method), settings.variants.get(method, {}).get("options", {})
    entry, settings = method_entry(path), settings.of(method)
    # Settings that came after format 1 count only once changed, so that its runs and checkpoints stay current.
    values = pick_changed(settings, "input_size", ScalingSettings) | ({} if method == path else {"method": path})
    machine, modules = {}, ["udgcli.stages.pretrain", entry.module, _inputs_module(settings)]
    if path != RAW:
        values |= pick(settings, "backbone", "pretrained") | pick_changed(settings, "freeze", *IMAGE_NETWORK_SETTINGS)
        values |= pick_changed(settings, "precision") if is_frozen(settings, path) else {}
        values |= {"the backbone's folder": found} if (found := folder_hash(settings.backbone)) else {}
    if isinstance(values.get("pretrained"), str):
        weights = project_path(values["pretrained"])
        if not weights.is_file():
            raise InputError(f"`pretrained` names {weights}, which is not a file. Give true, false or a weights file.")
        values["pretrained"] = f"the file with hash {hash_file(weights)}"
    if entry.trains:
        values |= pick(settings, TrainingSettings, *(entry.settings or [path]))
        values |= {f"options.{key}": value for key, value in options.items()}
        if settings.epochs:
            del values["steps"]
        if entry.uses_domains:
            values |= pick(settings, DiscoverySettings if settings.discover_domains else "discover_domains")
        for name in filter(is_user_code, (path, settings.augment)):
            if not user_path(name).is_file():
                values[f"the code of {name}"] = GONE
                continue
            code = scan_user_file(user_path(name))
            values |= {f"the code of {name}": code.hash} | pick(settings, *_keys_read(code.attributes, code.imports))
            modules += code.imports
        values = {key: own for key, own in values.items() if key not in _AFTER_FORMAT_1 or own != default_values()[key]}
        machine = pick(settings, "precision", "compile", "processes")
    return _dependencies(settings, values, *modules, **machine)


def _keys_read(attributes: set[str], imports: list[str]) -> list[str]:
    """The built-in methods' options that a user's file names, or inherits by importing their class."""
    keys = [key for key in (*SECTIONS, *(METHODS["scl"].settings or ())) if key.replace("-", "_") in attributes]
    return keys + [
        key for name, entry in METHODS.items() if entry.module in imports for key in entry.settings or [name]
    ]


def of_extract(settings: Settings, method: str = "") -> Dependencies:
    is_joined = settings.of(method).features == "joined"
    return _dependencies(
        settings, {"features": "joined"} if is_joined else {}, "udgcli.stages.extract", _inputs_module(settings)
    )


def of_probe(settings: Settings, method: str = "") -> Dependencies:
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
        "run.json", ("model.safetensors", "history.csv"), of_pretrain, Store.training_fingerprint, "other data"
    ),
    "extract": Stage(
        "features.json",
        ("backbone.npy", "projection.npy", "domain.npy", "joined.npy"),
        of_extract,
        lambda store, _: store.samples_fingerprint,
        "another model",
    ),
    "probe": Stage(
        "scores.json",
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
