"""From a run's folder to a bundle."""

from pathlib import Path

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.deploy.bundle import Bundle, Manifest
from udgcli.evaluation.classifier import PROBE_WEIGHTS, LinearProbe
from udgcli.networks.frozen import find_trunk
from udgcli.stages.extract import load_encoder
from udgcli.stages.records import RECORDS, open_record


def export(run_folder: Path, destination: Path, onnx: bool = False) -> Bundle:
    remedy = "RUN_DIR is a folder that `udg pretrain` wrote, such as out/pretrain/scl-none-0."
    run_folder = run_folder.resolve() if run_folder.name in ("", "..") else run_folder
    trained = open_record(run_folder, "pretrain", remedy)
    manifest = Manifest(
        **trained["data"],
        encoder=trained["encoder"],
        features=trained["settings"]["features"],
        origin={key: trained[key] for key in ("method", "sources", "held_out", "seed", "versions")},
    )
    probe, probe_folder = None, run_folder.absolute().parent.parent / "probe" / run_folder.name
    rerun = f"Run `udg run`, `dvc repro`, or `udg extract` and `udg probe` for {run_folder.name}, and export again."
    if (probe_folder / RECORDS["probe"]).exists():
        scored = open_record(probe_folder, "probe", rerun)
        if scored["model"] != trained["model"]:
            raise InputError(f"The probe in {probe_folder} was fitted on an earlier model. {rerun}")
        manifest.features, manifest.classes = scored["headline"]["features"], scored["probe_classes"]
        if manifest.classes:
            probe = LinearProbe.load(probe_folder / PROBE_WEIGHTS, rerun)
        else:
            notice("This run has no linear probe, which needs labels, so the bundle can embed but not predict.")
    else:
        notice(f"This run has not been probed, so the bundle can embed but not predict. {rerun}")
    encoder = load_encoder(trained, run_folder, remedy)
    if encoder.spec.trunk:
        encoder.trunk = find_trunk(encoder.spec.trunk, trained["settings"]["pretrained"], run_folder)
    bundle = Bundle(manifest, encoder, probe)
    bundle.save(destination, onnx)
    return bundle
