"""What `udg init` and `udg fit` start from. The built-in defaults stay as released, so better ones go here."""

from collections.abc import Mapping
from itertools import dropwhile
from pathlib import Path
from typing import Any

from udgcli.kinds.images import Images
from udgcli.kinds.images.reader import median_side
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published, model_folder
from udgcli.settings.evaluation import FINETUNE
from udgcli.settings.loading import build_settings, default_values
from udgcli.settings.preset_files import read_preset
from udgcli.stages.dependencies import of_pretrain

Values = dict[str, Any]
TRAINED = ["scl", "domclp", "simclr"]
FROM_SCRATCH_SIZE, FOUNDATION_SIZE = 64, 224


def frozen_recipe() -> Values:
    return _preset_from("pacs-dinov2", "freeze")


def graph_recipe() -> Values:
    return _preset_from("graphs", "optimizer")


def _preset_from(name: str, first_key: str) -> Values:
    return dict(dropwhile(lambda item: item[0] != first_key, read_preset(name).items()))


def for_project(values: Values, source: Path) -> Values:
    """Settings for a new project on the user's own data, from the detected and given `values`, which still win."""
    settings = build_settings(values)
    if settings.dataset == "table":
        probes = {} if "probes" in values else {"probes": ["linear", "knn", "trees"], "probe": "linear+trees"}
        return {"imputation": "mean", "outliers": "squash"} | probes
    if settings.dataset == "graphs":
        return graph_recipe()
    if settings.dataset != "images" or values.keys() & {"methods", "backbone", "pretrained", "freeze"}:
        return {}
    recipe = {"backbone": Images.trunk, "input_size": FOUNDATION_SIZE} | frozen_recipe()
    names = {"dinov2": "untrained", "dinov2-scl": "scl", "dinov2-domclp": "domclp"}
    advice: Values = {}
    for name, method in names.items():
        # Each variant gets the keys that its method reads, so that params.yaml stays short.
        read = {key.partition(".")[0] for key in of_pretrain(build_settings(recipe), method)["settings"]}
        own = {key: value for key, value in recipe.items() if key.partition(".")[0] in {*read, "features", "probes"}}
        advice |= {f"variants.{name}.{key}": value for key, value in ({"method": method} | own).items()}
    if "image_size" not in values and (side := median_side(source, settings)) > FROM_SCRATCH_SIZE:
        advice |= {"image_size": min(side, FOUNDATION_SIZE), "input_size": FROM_SCRATCH_SIZE}
    given = {key: value for key, value in values.items() if key != "input_size"}
    return _unless_given(advice, given) | {"methods": [*settings.methods, *names]}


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
