"""What `udg fit` starts from."""

from collections.abc import Mapping
from typing import Any

from udgcli.kinds.graphs import Graphs
from udgcli.kinds.images import FROZEN_RECIPE
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published, model_folder
from udgcli.settings.evaluation import FINETUNE
from udgcli.settings.loading import build_settings, default_values
from udgcli.settings.schema import flatten

Values = dict[str, Any]
TRAINED = ["scl", "domclp", "simclr"]


def frozen_recipe() -> Values:
    return flatten(FROZEN_RECIPE)


def graph_recipe() -> Values:
    return dict(Graphs.defaults)


def for_fit(values: Values, is_full: bool, is_offline: bool) -> Values:
    """The grid of `udg fit`. Its `methods`, and each one's `probes`, run from the most preferred."""
    settings = build_settings(values)
    if settings.dataset in ("table", "graphs"):
        advice = _for_rows(settings, is_full)
    elif values.get("freeze", _has_weights(settings, is_offline)) not in (False, "false"):
        advice = _for_frozen(is_full)
    else:
        advice = {"methods": TRAINED[::-1], "probes": ["linear", "cosine"], "features": "backbone"}
        advice["methods"] += ["untrained"]
        advice["probes"] += [FINETUNE] * is_full
    return _unless_given(advice, values)


def _has_weights(settings: Settings, is_offline: bool) -> bool:
    if settings.backbone == "auto":
        return not is_offline
    return bool(settings.pretrained) or is_published(settings.backbone)


def needs_download(settings: Settings) -> bool:
    if is_published(settings.backbone):
        return model_folder(settings.backbone) is None
    return settings.pretrained is True or (settings.freeze and settings.backbone == "auto")


def _for_frozen(is_full: bool) -> Values:
    """The recipe stands at the top, so that it also serves a method that the user lists."""
    recipe = frozen_recipe()
    advice = recipe | {"methods": ["domclp", "scl", "frozen"], "variants.frozen.method": "untrained"}
    if is_full:
        tuned = {key: default_values()[key] for key in recipe if key != "probes"}
        tuned |= {"method": "domclp", "features": "backbone", "steps": 200, "batch_size": 32, "learning_rate": 1e-5}
        advice |= {f"variants.tuned.{key}": value for key, value in tuned.items()}
        supervised: Values = {"method": "untrained", "probes": [FINETUNE], "features": "backbone"}
        supervised |= {"finetune_steps": 200, "finetune_batch_size": 32}
        advice |= {f"variants.supervised.{key}": value for key, value in supervised.items()}
        advice["methods"] = [*advice["methods"], "simclr", "tuned", "supervised"]
    return advice


def _for_rows(settings: Settings, is_full: bool) -> Values:
    """Tables and graphs, where the `raw` control is a candidate, alone and beside each embedding."""
    advice: Values = {"features": "joined", "probes": ["linear+trees", "linear", "trees"]}
    variants: dict[str, Values]
    if settings.dataset == "table":
        advice |= {"imputation": "mean", "outliers": "squash", "steps": 300, "batch_size": 128}
        variants, trained = {"raw-clipped": {"method": "raw", "outliers": "clip"}}, TRAINED
    else:
        advice |= graph_recipe() | {"probes": [*advice["probes"], "cosine"]}
        variants, trained = {"scl-alone": {"method": "scl", "features": "backbone"}}, TRAINED[: 2 + is_full]
    if settings.metric in ("balanced_accuracy", "f1"):
        advice["class_weight"] = "balanced"
    elif settings.task == "classification" and settings.dataset == "table":
        variants["raw-balanced"] = {"method": "raw", "class_weight": "balanced"}
    methods = ["raw", *variants, *trained, *["byol", "swav", "moco", "supervised"] * is_full]
    if is_full:
        variants["supervised"] = {"method": "untrained", "probes": [FINETUNE], "features": "backbone"}
    advice |= {f"variants.{name}.{key}": value for name, own in variants.items() for key, value in own.items()}
    return advice | {"methods": methods}


def _unless_given(advice: Values, given: Mapping[str, Any]) -> Values:
    """A setting that the user gave holds inside these variants too."""
    return {
        key: value
        for key, value in advice.items()
        if not key.startswith("variants.") or key.split(".", 2)[2] not in given or key.endswith("tuned.freeze")
    }
