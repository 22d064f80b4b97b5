"""From what was asked to what will run: every `auto` resolved from the data and the machine."""

import math
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from pydantic import ConfigDict, ValidationError

from udgcli.common.errors import InputError
from udgcli.common.ranks import world_size
from udgcli.common.user_code import is_user_code, load_user_code
from udgcli.datasets.store import TRAIN, Store
from udgcli.encoders.trunk_inputs import TrunkInputs
from udgcli.kinds import kind_named
from udgcli.kinds.candidates import FEW_SITES
from udgcli.methods.base import Method
from udgcli.networks.factory import GRAPH_NETWORKS, IDENTITY, MLP
from udgcli.networks.small import SMALL_CNNS
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.base import MOST, Group
from udgcli.settings.fingerprints import pick
from udgcli.settings.loading import explain_invalid
from udgcli.settings.methods import METHODS, RAW, method_entry
from udgcli.settings.options import MethodSections, SclSettings
from udgcli.settings.resolved import Network, Training
from udgcli.settings.schema import IMAGE_NETWORK_SETTINGS
from udgcli.stages.workspace import Run, check_name, is_frozen
from udgcli.training.devices import can_compile, check_memory, choose_precision
from udgcli.training.spec import RunSpec

SGD_FACTOR = 30
TRUNK_RATE = 1e-3
SITES_PER_BATCH = 2
# Compiling takes up to a minute, which only a long run on CUDA wins back. On the CPU it was slower than eager mode.
COMPILE_FROM_STEPS = 20_000


def run_spec(
    run: Run, settings: Settings, store: Store, device: torch.device, method: type[Method] | None = None
) -> RunSpec:
    """`method` stands in for a variant's FILE.py:NAME, where the caller already holds the class."""
    name, path = run.method, settings.method_of(run.method)
    entry, asked = method_entry(path), settings.of(name)
    method, has_trunk = method or _method_class(path), is_frozen(asked, path)
    is_large = kind_named(asked.dataset).has_large_networks and not has_trunk
    check_name(name, settings, method.images_only)
    if has_trunk and asked.backbone == "auto":
        asked = asked.model_copy(update={"backbone": kind_named(asked.dataset).trunk_for(store.meta)})
    training_rows = store.source_rows(run.target, TRAIN)
    rows, sites = len(training_rows), len(np.unique(store.index.domain[training_rows]))
    if not rows and len(store.rows(store.source_domains(run.target), TRAIN)):
        raise InputError(
            f"Every training sample's person or copy also occurs in the target {run.target}, so no score there would "
            "be honest. Remove the copies, or set `group_column: none` if equal ids at two sites are two people."
        )
    if min(rows, asked.batch_size) < 2 * world_size():
        raise InputError(
            f"Each process needs 2 rows in a batch, and with the target {run.target} the sources have {rows} "
            f"training rows at batch_size {asked.batch_size}. Add data, raise `batch_size` or lower `processes`."
        )
    fixed: dict[str, Any] = {}
    if path == RAW:
        fixed = {"backbone": IDENTITY, "pretrained": False} | pick(Settings(), *IMAGE_NETWORK_SETTINGS)
    fixed |= {} if entry.trains else {"steps": 0}
    if asked.sites_per_batch == "auto":
        has_many_sites = (asked.discover_domains or sites) > FEW_SITES
        fixed["sites_per_batch"] = SITES_PER_BATCH if entry.uses_domains and has_many_sites else "all"
    if asked.compile == "graphs" and not (is_large and _can_capture(method, asked)):
        fixed["compile"] = False
    resolved = resolve(asked, store.meta.shape, rows, device, has_trunk).model_copy(update=fixed)
    values = vars(resolved) | {
        "is_trained": entry.trains,
        "is_frozen": has_trunk,
        "device": str(device),
        "input_size": None if resolved.input_size in ("auto", store.meta.shape[-1]) else resolved.input_size,
        "max_rotation": None if resolved.max_rotation == "auto" else resolved.max_rotation,
        "output_stride": None if resolved.output_stride == "auto" else resolved.output_stride,
        "sites_per_batch": None if resolved.sites_per_batch == "all" else resolved.sites_per_batch,
        "discover_domains": resolved.discover_domains * entry.uses_domains,
    }
    network = Network(**{key: values[key] for key in Network.model_fields})
    # Half precision is for the frozen backbone alone. The small network on top would gain nothing.
    values |= {"precision": "float32"} if has_trunk else {}
    training = Training(**{key: values[key] for key in Training.model_fields})
    if training.steps and is_large:
        side = network.input_size or store.meta.shape[-1]
        values_in_a_view = training.batch_size // world_size() * math.prod([store.meta.shape[0], side, side])
        check_memory(device, values_in_a_view * (8 + training.local_crops) // 8)
    section = name if is_user_code(path) else path
    options, key = _options(method, name, resolved), section.replace("-", "_")
    view = resolved if key in Settings.model_fields else resolved.model_copy(update={key: options})
    return RunSpec(name, method, options, store.meta.task, network, training, run.target, run.seed, section, view)


def resolve(
    settings: Settings, shape: Sequence[int], rows: int, device: torch.device, has_trunk: bool = False
) -> Settings:
    """The settings as they will run on `rows` training samples, stored in this shape."""
    kind = kind_named(settings.dataset)
    if is_published(settings.backbone):
        settings = settings.model_copy(update={"pretrained": settings.pretrained or True})
    choices = kind.inputs.choices(settings.model_copy(update={"freeze": has_trunk}), shape)
    backbone = choices["backbone"] if settings.backbone == "auto" else settings.backbone
    # Pretrained weights, a transformer's above all, may not survive a larger rate.
    rate = choices.pop("learning_rate", 1e-4 if settings.pretrained else scratch_rate(backbone))
    rate *= SGD_FACTOR if settings.optimizer == "sgd" else 1
    if has_trunk:
        choices, rate = choices | TrunkInputs.choices(settings, shape), TRUNK_RATE
    is_large = kind.has_large_networks and not has_trunk
    batch_size = min(settings.batch_size, rows) // world_size() * world_size()
    steps = settings.epochs * (rows // max(batch_size, 1)) if settings.epochs else settings.steps
    if steps > MOST:
        raise InputError(
            f"{settings.epochs:,} epochs are {steps:,} steps, and a run has {MOST:,} at most. Lower `epochs`."
        )
    choices = {
        "learning_rate": rate,
        "device": device.type,
        "precision": choose_precision(settings.precision, device, not is_large),
        "compile": device.type == "cuda" and is_large and steps >= COMPILE_FROM_STEPS and can_compile(),
    } | choices
    chosen = {key: value for key, value in choices.items() if getattr(settings, key) == "auto"}
    return settings.model_copy(update={**chosen, "batch_size": batch_size, "steps": steps})


def scratch_rate(backbone: str) -> float:
    return 3e-3 if backbone in (MLP, *SMALL_CNNS, *GRAPH_NETWORKS) else 1e-3


def _can_capture(method: type[Method], asked: Settings) -> bool:
    return bool(vars(method).get("capturable")) and not is_user_code(asked.augment) and world_size() == 1


def _method_class(path: str) -> type[Method]:
    found = load_user_code(path) if is_user_code(path) else resolve_name(f"udgcli.methods.{METHODS[path].path}")
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{path} is not a method. Make it a subclass of udgcli.methods.base.Method.")
    return found


def _options(method: type[Method], name: str, settings: Settings) -> Group:
    """A variant's own `options`, on top of the settings of the built-in method that its class is or extends."""
    declared = method.Options
    if not (isinstance(declared, type) and issubclass(declared, Group)):
        raise InputError(f"{method.__name__}.Options must be a subclass of udgcli.settings.base.Group.")
    given = settings.variants.get(name, {}).get("options", {})
    if declared.__module__.startswith("udgcli."):
        inherited = _builtin_options(declared, settings)
        if given:
            # The user's class declares no options, so any name will do.
            declared = type("Options", (declared,), {"model_config": ConfigDict(extra="allow"), "__module__": __name__})
        given = inherited | given
    try:
        return declared.model_validate(given)
    except ValidationError as error:
        raise InputError(f"In the options of {name}: {explain_invalid(error)}") from None


def _builtin_options(declared: type[Group], settings: Settings) -> dict[str, Any]:
    """The values that params.yaml holds for a built-in method's class of options."""
    if declared is SclSettings:
        return pick(settings, SclSettings)
    for name, field in MethodSections.model_fields.items():
        if field.annotation is declared:
            return getattr(settings, name).model_dump()
    return {}
