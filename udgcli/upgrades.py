"""Records of the earlier formats, turned into today's as they are loaded. No other module knows an earlier format.

Each function takes the plain values of one record, whose seal has been checked, and returns them in today's form.
"""

from typing import Any

Values = dict[str, Any]


def store(meta: Values) -> Values:
    """meta.json"""
    return meta


def run(record: Values) -> Values:
    """run.json"""
    if record["format_version"] < 3:
        record["encoder"] = _encoder(record["encoder"], record["data"]["kind"])
    return record


def bundle(manifest: Values) -> Values:
    """bundle.json"""
    if manifest["format_version"] < 3:
        manifest["encoder"] = _encoder(manifest["encoder"], manifest["kind"])
    return manifest


def _encoder(spec: Values, kind: str) -> Values:
    """Up to format 2, one record had a field for the inputs of every kind of data."""
    upgraded: Values = {"kind": kind, "options": dict(spec.get("options", {}))}
    kept = ("backbone", "published", "head", "domain_head", "domain_prefix", "weights_hash")
    upgraded |= {key: spec[key] for key in kept if key in spec}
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
