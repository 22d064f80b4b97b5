"""Records of the earlier formats, turned into today's as they are loaded. No other module knows an earlier format.

Each function takes the plain values of one record, whose seal has been checked, and returns them in today's form.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

Values = dict[str, Any]
_CACHING_BIASES = re.compile("levit|tiny_vit|efficientformer|efficientvit_m")


def store(meta: Values) -> Values:
    """meta.json"""
    if meta["format_version"] < 3:
        _add_conventions(meta)
    return meta


def run(record: Values) -> Values:
    """run.json"""
    if record["format_version"] < 3:
        record["encoder"] = _encoder(record["encoder"], record["data"]["kind"])
        _add_conventions(record["data"])
    return record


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
