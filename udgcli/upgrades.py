"""Records of the earlier formats, turned into today's as they are loaded. No other module knows an earlier format.

Each function takes the plain values of one record, whose seal has been checked, and returns them in today's form.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from udgcli.common.files import hash_json

Values = dict[str, Any]

EARLIER_DEFAULTS: Values = {"leaf_rows": 2}
"""The built-in defaults that have changed, as they were in format 2."""
# Besides the columns, what `udgcli.run` detected up to format 2. The commands detected nothing.
_DETECTED = ("dataset", "digits", "task", "layout", "ignore_files", "missing_values")
# Format 2 named these settings, and the methods' options, wherever they mattered. It named others only once changed.
_ALWAYS_NAMED = """
    dataset digits angles image_size channels pixel_range resize bands ignore_files task classes data_seed splits
    skip_unreadable layout split_lists encoding domain_column label_column path_column split_column group_column
    feature_columns ignore_columns categorical_columns missing_values decimal sheet smiles_column graph_domains
    backbone pretrained steps epochs batch_size optimizer learning_rate learning_rate_warmup weight_decay augment
    augment_exclude flip max_rotation discover_domains discovery_features discovery_warmup discovery_interval
    discovery_margin lambda1 lambda2 tau_s tau_d kernel methods targets seeds label_fractions labels_per_class folds
    cv_folds probes probe metric class_weight features score_all_layers leaf_rows knn_neighbours knn_exact_rows
    finetune_steps finetune_batch_size finetune_learning_rate
""".split()  # noqa: SIM905
_LATER_OPTIONS = ("domclp.keep_anchor",)
_CACHING_BIASES = re.compile("levit|tiny_vit|efficientformer|efficientvit_m")


def store(meta: Values) -> Values:
    """meta.json"""
    if meta["format_version"] < 3:
        _add_conventions(meta)
        # Such a project keeps its results, and its new runs stay comparable, only under the defaults of its time.
        settings = meta.get("settings", {})
        detected = {key: value for key, value in settings.items() if key in _DETECTED or key.endswith("_column")}
        meta["earlier_defaults"] = EARLIER_DEFAULTS | detected
        if meta.get("source_fingerprint") is None:
            meta["source_name"] = hash_json("")
    return meta


def run(record: Values) -> Values:
    """run.json"""
    if record["format_version"] < 3:
        record["encoder"] = _encoder(record["encoder"], record["data"]["kind"])
        _add_conventions(record["data"])
        record.setdefault("base_method", record["method"])
        record["inputs"]["settings"] = EARLIER_DEFAULTS | record["inputs"]["settings"]
        record["inputs"]["settings"]["method"] = record["base_method"]
    return record


def features(record: Values) -> Values:
    """features.json"""
    if record["format_version"] < 3:
        record["inputs"]["settings"] = {"the joined layer": "joined" in record["layers"]}
    return record


def scores(record: Values) -> Values:
    """scores.json"""
    if record["format_version"] < 2:
        record |= {"task": "classification", "metric": "accuracy", "floor": [], "calibration": None}
    if record["format_version"] < 3:
        record["inputs"]["settings"] = EARLIER_DEFAULTS | record["inputs"]["settings"]
        if "data" in record:
            _add_conventions(record["data"])
    return record


def as_first_named(settings: Values, name: str, defaults: Values) -> Values:
    """A stage's settings, for the method or variant `name`, as format 2 wrote them.

    DVC and the names of checkpoints compare hashes, and not values. In this form a new setting changes no hash.
    """
    defaults, named = defaults | EARLIER_DEFAULTS | {"method": name, "the joined layer": False}, {}
    for key, value in settings.items():
        is_always_named = key in _ALWAYS_NAMED or ("." in key and key not in _LATER_OPTIONS)
        if is_always_named or key not in defaults or value != defaults[key]:
            named[key] = value
    if named.pop("the joined layer", False):
        named["features"] = "joined"
    return named


def checkpoint_names(identity: list[Any], chosen: Values) -> list[str]:
    """Today's name first. Format 1 put only some of the choices for `auto` into the name, or none."""
    endings = [[dict(some)] for count in (3, 2, 1) for some in combinations(chosen.items(), count)]
    return [hash_json(identity + ending) for ending in (*endings, [])]


def same_upstreams(fingerprint: str, whole_store: str) -> tuple[str, ...]:
    """What a current record may hold as its `upstream`. In format 1, pretraining depended on the whole store."""
    return fingerprint, whole_store


def shared_mark(mark: Values, by_method: Mapping[str, Values]) -> Values:
    """The dvc.yaml of udg 0.1 watches one file for all methods' extraction, and one for their probes."""
    return mark | {name: own["settings"] for name, own in by_method.items() if own["settings"] != mark["settings"]}


def bundle(manifest: Values, folder: Path) -> Values:
    """bundle.json"""
    if manifest["format_version"] < 3:
        manifest["encoder"] = _encoder(manifest["encoder"], manifest["kind"])
        _add_conventions(manifest)
        manifest |= _model(manifest, folder)
    return manifest


def _model(manifest: Values, folder: Path) -> Values:
    """Up to format 2, a bundle held one encoder and one probe, whose file also held the temperature."""
    origin, layer, classes = manifest["origin"], manifest["features"], manifest.get("classes", [])
    name, probe = origin["method"], "probe.safetensors"
    encoder = {"encoder": manifest["encoder"], "file": "model.safetensors", "is_joined": layer == "joined"}
    # Format 1 has no seal to show an edit.
    stored_shape = manifest["encoder"]["inputs"].get("stored_shape") or [len(manifest["columns"])]
    if manifest["format_version"] == 1 and (
        stored_shape != manifest["shape"] or layer not in ("backbone", "projection")
    ):
        raise ValueError("Its parts describe different models.")
    members, calibration = [], manifest.get("calibration") or {}
    if classes or probe in manifest.get("hashes", {}):
        title = f"{name}, {origin.get('probe', 'linear')}"
        members = [{"name": title, "weight": 1, "extractor": name, "layer": layer, "file": probe}]
        # A file that cannot be read is reported when the probe is loaded.
        with suppress(OSError, SafetensorError):
            calibration["temperature"] = float(load_file(folder / probe).get("temperature", 1))
    expected = manifest.get("expected")
    return {
        "task": manifest.get("task", "classification"),
        "classes": classes,
        "extractors": {name: encoder},
        "main": [name, layer],
        "members": members,
        "calibration": calibration,
        "expected": expected and expected | {"is_by_site": bool(expected["sites"])},
    }


def _add_conventions(schema: Values) -> None:
    """How the readers of that time read files, so that a model reads new samples as it did in training."""
    reading = schema.setdefault("reading", {})
    ranges = reading.pop("column_ranges", {})
    for column in schema.get("columns", []):
        if usual := ranges.get(column["name"]):
            # The extremes were not recorded, so they are taken to lie far out.
            reach = 8 * (usual[1] - usual[0])
            column |= {"usual": usual, "bounds": [usual[0] - reach, usual[1] + reach]}
    if schema["kind"] == "images":
        # A record of format 2 can stem from a store of format 1, which knew no bands.
        is_first = "bands" not in reading
        reading["conventions"] = {
            "deep_colour": "top byte" if is_first else "whole",
            "no_data": "ignored" if is_first else "black if deep",
            "partial_alpha": "blended",
            "grey_tiff": "pillow",
            "band_axis": "shortest",
            "monochrome1": "inverted first",
            "dicom_padding": "value",
            "nifti": "as stored",
        }
        _upgrade_ranges(reading)
    elif reading.get("graphs") == "molecules":
        reading["conventions"] = {"stereo": "legacy", "salts": "whole"}


def _upgrade_ranges(reading: Values) -> None:
    """There was one range for each kind of deep image, and a range that the user gave stood under all three."""
    ranges = reading.pop("ranges", {})
    if reading.pop("stretch", False):
        reading["pixel_range"] = "each"
    elif len(ranges) == 3 and ranges["integer"] == ranges["float"] == ranges["scan"]:
        reading["pixel_range"] = ranges["integer"]
    else:
        reading["depths"] = {"ranges": {kind: [ends] for kind, ends in ranges.items()}}


def _encoder(spec: Values, kind: str) -> Values:
    """Up to format 2, one record had a field for the inputs of every kind of data."""
    upgraded: Values = {"kind": kind, "options": dict(spec.get("options", {}))}
    kept = ("backbone", "published", "head", "domain_head", "domain_prefix", "weights_hash")
    upgraded |= {key: spec[key] for key in kept if key in spec}
    if published := spec.get("published"):
        upgraded["published"] = published | {"pooling": _pooling(published)}
    # These were probed with a stale cache of zeros in the place of their attention biases.
    config = published["config"] if published else {}
    if _CACHING_BIASES.match(config.get("architecture") or config.get("model_type") or spec["backbone"]):
        upgraded["options"]["attention_biases"] = False
    if spec.get("trunk"):
        upgraded["trunk"] = _encoder(spec["trunk"], kind)
        upgraded["inputs"] = {"width": spec["shape"][0], "centre": spec["centre"]}
    elif spec.get("graphs"):
        upgraded["inputs"] = {"features": spec["graphs"]}
    elif spec.get("scaling"):
        upgraded["inputs"] = {"scaling": spec["scaling"] | {"width": spec["shape"][0]}}
    else:
        sizes = {key: spec[key] for key in ("input_size", "test_crop") if key in spec}
        upgraded["inputs"] = {"stored_shape": spec["shape"]} | sizes
        # The ViTs of format 1 left out the pixels that did not fill a patch.
        if not spec.get("whole_image"):
            upgraded["options"]["whole_image"] = False
    return upgraded


def _pooling(published: Values) -> str:
    """Up to format 2, udg pooled each model of transformers by the shape of its last layer."""
    kind = published["config"].get("model_type", "")
    if published["library"] != "transformers":
        return "pooler"
    if kind in ("dinov2", "dinov2_with_registers"):
        return "class_and_mean"
    # Before transformers 5.6, it did not find the last layers of CLIP and SigLIP.
    release = [int(part) for part in published["library_version"].split(".")[:2]]
    return "by_shape_without_head" if release < [5, 6] and re.search("clip|siglip", kind) else "by_shape"
