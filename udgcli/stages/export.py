"""From a run's folder to a bundle."""

import re
from pathlib import Path
from typing import Any

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.folder import check_destination
from udgcli.deploy.manifest import Manifest
from udgcli.evaluation.calibration import Calibration
from udgcli.evaluation.probes import PROBE_WEIGHTS, Probe
from udgcli.evaluation.results import probe_file
from udgcli.networks.frozen import find_trunk
from udgcli.stages.extract import load_encoder
from udgcli.stages.records import RECORDS, Record, open_record

_REMEDY = "RUN_DIR is a folder that `udg pretrain` wrote, such as out/pretrain/scl-none-0."
_ABSOLUTE_FOLDER = re.compile(r"^(local-dir:)?(?:[/~]|[A-Za-z]:[\\/])(?:.*[\\/](?=.))?")


def export(run_folder: Path, destination: Path, onnx: bool = False) -> Bundle:
    """Save a run's bundle."""
    check_destination(destination, ())
    bundle = bundle_of(run_folder)
    bundle.save(destination, onnx)
    return bundle


def bundle_of(run_folder: Path, probe: str | None = None, store: Store | None = None) -> Bundle:
    """The unsaved bundle of a run's pretrain folder, with the probe of this name or else the headline's."""
    run_folder = run_folder.resolve() if run_folder.name in ("", "..") else run_folder
    trained = open_record(run_folder, "pretrain", _REMEDY)
    encoder = load_encoder(trained, run_folder, _REMEDY)
    if encoder.spec.trunk:
        encoder.trunk = find_trunk(encoder.spec.trunk, trained["settings"]["pretrained"], run_folder)
    scored = _scores(run_folder, trained)
    manifest = Manifest(
        **(scored or trained).get("data", trained["data"]),
        encoder=_without_folders(trained["encoder"]),
        features=scored["headline"]["features"] if scored else trained["settings"]["features"],
        origin={key: trained[key] for key in ("method", "sources", "held_out", "seed", "versions")},
    )
    bundle = Bundle(manifest, encoder, None)
    if scored:
        _add_probe(bundle, run_folder, scored, probe or scored["headline"]["probe"])
    return bundle


def _beside(run_folder: Path, stage: str) -> Path:
    return run_folder.absolute().parent.parent / stage / run_folder.name


def _rerun(run_folder: Path) -> str:
    return f"Run `udg run`, `dvc repro`, or `udg extract` and `udg probe` for {run_folder.name}, and export again."


def _scores(run_folder: Path, trained: Record) -> Record | None:
    folder, rerun = _beside(run_folder, "probe"), _rerun(run_folder)
    if not (folder / RECORDS["probe"]).exists():
        notice(f"This run has not been probed, so the bundle can embed but not predict. {rerun}")
        return None
    scored = open_record(folder, "probe", rerun)
    if scored["model"] != trained["model"]:
        raise InputError(f"The probe in {folder} was fitted on an earlier model. {rerun}")
    return scored


def _add_probe(bundle: Bundle, run_folder: Path, scored: Record, name: str) -> None:
    manifest, is_headline = bundle.manifest, name == scored["headline"]["probe"]
    file = PROBE_WEIGHTS if is_headline else probe_file(name)
    if file not in scored["files"]:
        notice("This run has no linear probe, which needs labels, so the bundle can embed but not predict.")
        return
    bundle.probe = Probe.load(_beside(run_folder, "probe") / file, _rerun(run_folder))
    manifest.task, manifest.classes = scored.get("task", manifest.task), scored["probe_classes"]
    manifest.origin["probe"] = name
    # The sources' own rows give a number its interval. Their temperature would not hold at another site.
    if is_headline and (found := scored.get("calibration")) and found["margin"] is not None:
        is_crossed = found["role"] == "cv"
        bundle.calibrate(
            Calibration(margin=found["margin"]), "cross-validation" if is_crossed else "the validation split"
        )


def _without_folders(spec: Any) -> Any:
    """A local model is rebuilt from its record, so the folder that it lay in stays on this machine."""
    if isinstance(spec, dict):
        return {key: _without_folders(value) for key, value in spec.items()}
    return _ABSOLUTE_FOLDER.sub(r"\1./", spec) if isinstance(spec, str) else spec
