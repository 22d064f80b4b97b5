"""From a run's folder to a bundle."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.store import TRAIN, Store
from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.folder import CARDS, check_destination
from udgcli.deploy.manifest import EXPORT_AGAIN, FEWEST_SAMPLES, MANIFEST, Manifest
from udgcli.deploy.summary import SiteSummary
from udgcli.deploy.trials import HeldOutRun, truth_among
from udgcli.encoders.trunk import find_trunk
from udgcli.evaluation.calibration import Calibration
from udgcli.evaluation.probes import PROBE_WEIGHTS, Probe
from udgcli.evaluation.results import TUNED, TUNED_ENCODER, probe_file
from udgcli.kinds import open_store
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.extract import load_encoder
from udgcli.stages.records import RECORDS, Record, open_record

_REMEDY = "RUN_DIR is a folder that `udg pretrain` wrote, such as out/pretrain/scl-none-0."
_ABSOLUTE_FOLDER = re.compile(r"^(local-dir:)?(?:[/~]|[A-Za-z]:[\\/])(?:.*[\\/](?=.))?")


def export(run_folder: Path, destination: Path, onnx: bool = False, data: Path | None = None) -> Bundle:
    """Save a run's bundle, whose store is in `data`. A bundle in place of the run is copied, so as to gain ONNX."""
    check_destination(destination, ())
    if (run_folder / MANIFEST).exists():
        bundle = Bundle.load(run_folder)
        if bundle.manifest.format_version == 1:
            raise InputError(f"{run_folder} is a bundle of format 1, and a copy would gain nothing. {EXPORT_AGAIN}")
        cards = {name: (run_folder / name).read_text("utf-8") for name in CARDS if (run_folder / name).exists()}
    else:
        bundle, cards = bundle_of(run_folder, store=open_store(data) if data else None), {}
    bundle.save(destination, onnx, cards)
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
        **(trained | (scored or {}))["data"],
        encoder=_without_folders(trained["encoder"]),
        features=scored["headline"]["features"] if scored else trained["settings"]["features"],
        origin={key: trained[key] for key in ("method", "sources", "held_out", "seed", "versions")},
    )
    bundle = Bundle(manifest, encoder, None)
    if scored:
        _add_probe(bundle, run_folder, scored, probe or scored["headline"]["probe"])
    _add_summary(bundle, run_folder, trained, scored, store)
    return bundle


def held_out_run(run_folder: Path, probe: str, store: Store) -> HeldOutRun:
    """A probed run's features and the probe of this name, for trying adaptations on its targets."""
    folder, rerun = _beside(run_folder, "probe"), _rerun(run_folder)
    scored = open_record(folder, "probe", rerun)
    return HeldOutRun(
        _features(run_folder, scored["headline"]["features"], probe),
        Probe.load(folder / probe_file(probe), rerun),
        scored["probe_classes"],
        store.rows(store.source_domains(scored["target"]), TRAIN),
        store.target_domains(scored["target"]),
    )


def _beside(run_folder: Path, stage: str) -> Path:
    return run_folder.absolute().parent.parent / stage / run_folder.name


def _features(run_folder: Path, layer: str, probe: str | None) -> np.ndarray:
    """Of the encoder that this probe reads."""
    stage, prefix = ("probe", TUNED) if probe == FINETUNE else ("extract", "")
    return np.load(_beside(run_folder, stage) / f"{prefix}{layer}.npy", mmap_mode="r")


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
    if name == FINETUNE:
        bundle.encoder.load_state_dict(load_file(_beside(run_folder, "probe") / TUNED_ENCODER))
    if "trees" in name and (rows := scored["inputs"]["settings"]["leaf_rows"]) < FEWEST_SAMPLES:
        manifest.disclosures.append(
            f"A leaf of the trees may sum up as few as {rows} training samples. Before the bundle leaves your "
            f"institution, consider setting leaf_rows to {FEWEST_SAMPLES}."
        )
    # The sources' own rows give a number its interval. Their temperature would not hold at another site.
    if is_headline and (found := scored.get("calibration")) and found["margin"] is not None:
        is_crossed = found["role"] == "cv"
        bundle.calibrate(
            Calibration(margin=found["margin"]), "cross-validation" if is_crossed else "the validation split"
        )


def _add_summary(bundle: Bundle, run_folder: Path, trained: Record, scored: Record | None, store: Store | None) -> None:
    """From the extracted features, so that no sample passes through the network again."""
    lack = "The bundle holds no summary of its training sites, which `udg check` and `--same-mix` need"
    try:
        extracted = open_record(_beside(run_folder, "extract"), "extract", "")
    except InputError:
        extracted = {}
    layer = "joined" if bundle.manifest.features == "joined" else "backbone"
    if extracted.get("model") != trained["model"] or layer not in extracted["layers"]:
        return notice(f"{lack}. {_rerun(run_folder)}")
    if not extracted["files"]:
        return notice(f"{lack}: its features were dropped. Run `udg extract` for {run_folder.name}, and export again.")
    # In format 1, the encoder depended on the whole store.
    made_from = {each["inputs"].get("data") or trained["inputs"]["upstream"] for each in (extracted, scored) if each}
    for candidate in [store] if store else _stores_near(run_folder):
        prints = {candidate.samples_fingerprint, candidate.labels_fingerprint, candidate.meta.fingerprint}
        if made_from <= prints and set(trained["sources"]) <= set(candidate.meta.domains):
            break
    else:
        return notice(f"{lack}: the store that it was made from has changed or moved. Name it with --data.")
    rows = candidate.rows(trained["sources"], TRAIN)
    mix = _label_mix(bundle, candidate, rows, scored["headline"]["label_fraction"]) if scored and bundle.probe else []
    bundle.summary = SiteSummary.fit(
        candidate, rows, _features(run_folder, layer, bundle.manifest.origin.get("probe")), layer, mix
    )
    if bundle.summary is None:
        notice(f"{lack}: it was trained on fewer than {FEWEST_SAMPLES} samples.")


def _stores_near(run_folder: Path) -> Iterator[Store]:
    """Where `udg run` and `dvc repro` keep theirs."""
    out = run_folder.absolute().parent.parent
    for folder in (out / "data", out.parent / "data" / "prepared", Path("data", "prepared")):
        with suppress(InputError):
            yield open_store(folder)


def _label_mix(bundle: Bundle, store: Store, rows: np.ndarray, fraction: float) -> list[float]:
    """Of the labels among these rows, of which the probe saw a `fraction`. It also notes where those are very few."""
    truth, is_usable = truth_among(store, classes := bundle.classes)
    truth = truth[rows[is_usable[rows]]]
    if fraction * (np.bincount(truth, minlength=len(classes)).min() if classes else len(truth)) < FEWEST_SAMPLES:
        bundle.manifest.disclosures.append(
            f"The probe rests on fewer than {FEWEST_SAMPLES} labels{' of some class' * bool(classes)}, "
            "so its weights say something of those samples."
        )
    return ADAPTERS[bundle.manifest.task].mix(truth, len(classes))


def _without_folders(spec: Any) -> Any:
    """A local model is rebuilt from its record, so the folder that it lay in stays on this machine."""
    if isinstance(spec, dict):
        return {key: _without_folders(value) for key, value in spec.items()}
    return _ABSOLUTE_FOLDER.sub(r"\1./", spec) if isinstance(spec, str) else spec
