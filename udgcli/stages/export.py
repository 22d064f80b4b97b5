"""From a run's folder to a bundle."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.store import TRAIN, Store
from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.assembly import disclosures
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.folder import CARDS, check_destination
from udgcli.deploy.manifest import MANIFEST, Description, Provenance
from udgcli.deploy.summary import SiteSummary, site_members, summary_layer
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.trunk import find_trunk
from udgcli.evaluation.probes import PROBE_WEIGHTS, Probe
from udgcli.evaluation.results import TUNED, TUNED_ENCODER
from udgcli.kinds import open_store
from udgcli.model.calibration import Calibration, Origin
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.extractors import EncoderExtractor, Extractor
from udgcli.model.model import Member, Model
from udgcli.records import Extracted, Probed, Trained
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.extract import load_encoder

_REMEDY = "RUN_DIR is a folder that `udg pretrain` wrote, such as runs/pretrain/scl-warped-0."


def export(run_folder: Path, destination: Path, onnx: bool = False, data: Path | None = None) -> Bundle:
    """Save a run's bundle, whose store is in `data`. A bundle in place of the run is copied, so as to gain ONNX."""
    check_destination(destination, ())
    if (run_folder / MANIFEST).exists():
        bundle = Bundle.load(run_folder)
        cards = {name: (run_folder / name).read_text("utf-8") for name in CARDS if (run_folder / name).exists()}
    else:
        bundle, cards = bundle_of(run_folder, store=open_store(data) if data else None), {}
    bundle.save(destination, onnx, cards)
    return bundle


def bundle_of(run_folder: Path, store: Store | None = None) -> Bundle:
    """The unsaved bundle of a run's pretrain folder, with its headline probe."""
    run_folder = run_folder.resolve() if run_folder.name in ("", "..") else run_folder
    trained = Trained.read(run_folder, _REMEDY)
    scored, name = _scores(run_folder, trained), trained.method
    layer = scored.headline["features"] if scored else trained.settings.features
    origin = Provenance(**{key: getattr(trained, key) for key in Provenance.model_fields})
    task = scored.task if scored else "classification"
    schema = scored.data if scored and scored.data else trained.data
    description = Description(**dict(schema), task=task, origin=origin)
    model = Model(run_extractors(name, trained, run_folder, layer), (name, layer))
    bundle = Bundle(description, _with_probe(model, run_folder, scored) if scored else model)
    _add_summary(bundle, run_folder, trained, scored, store)
    return bundle


def run_extractors(
    name: str, trained: Trained, folder: Path, layer: str, device: torch.device | str = "cpu"
) -> dict[str, Extractor]:
    """A run's encoder under this name, after its trunk if it has one. `layer` is the one that probes read."""
    encoder = load_encoder(trained, folder, _REMEDY)
    encoder.is_joined = layer == "joined"
    if not (spec := encoder.spec.trunk):
        return {name: EncoderExtractor(encoder, device)}
    trunk, trunk_name = find_trunk(spec, trained.settings.pretrained, folder), f"trunk-{spec.weights_hash[:8]}"
    return {trunk_name: EncoderExtractor(trunk, device), name: EncoderExtractor(encoder, device, reads=trunk_name)}


def _beside(run_folder: Path, stage: str) -> Path:
    return run_folder.absolute().parent.parent / stage / run_folder.name


def _features(run_folder: Path, layer: str, probe: str | None) -> np.ndarray:
    """Of the encoder that this probe reads."""
    stage, prefix = ("probe", TUNED) if probe == FINETUNE else ("extract", "")
    return np.load(_beside(run_folder, stage) / f"{prefix}{layer}.npy", mmap_mode="r")


def _rerun(run_folder: Path) -> str:
    return f"Run `udg run`, `dvc repro`, or `udg extract` and `udg probe` for {run_folder.name}, and export again."


def _scores(run_folder: Path, trained: Trained) -> Probed | None:
    folder, rerun = _beside(run_folder, "probe"), _rerun(run_folder)
    if not (folder / Probed.file).exists():
        notice(f"This run has not been probed, so the bundle can embed but not predict. {rerun}")
        return None
    scored = Probed.read(folder, rerun)
    if scored.model != trained.model:
        raise InputError(f"The probe in {folder} was fitted on an earlier model. {rerun}")
    return scored


def _with_probe(model: Model, run_folder: Path, scored: Probed) -> Model:
    (name, layer), probe, folder = model.main, scored.headline["probe"], _beside(run_folder, "probe")
    if PROBE_WEIGHTS not in scored.files:
        notice("This run has no linear probe, which needs labels, so the bundle can embed but not predict.")
        return model
    if probe == FINETUNE:
        extractor = model.extractors[name]
        assert isinstance(extractor, EncoderExtractor)
        tuned = Encoder.load(extractor.encoder.spec, folder / TUNED_ENCODER, _rerun(run_folder))
        tuned.is_joined = extractor.encoder.is_joined
        model = replace(model, extractors={name: EncoderExtractor(tuned)})
    # The sources' own rows give a number a range. Their temperature would not hold at another site.
    if (found := scored.calibration) and found["margin"] is not None:
        origin: Origin = "cross-validation" if found["role"] == "cv" else "the validation split"
        model = replace(model, calibration=Calibration(origin=origin, margin=found["margin"]))
    member = Member(f"{name}, {probe}", name, layer, Probe.load(folder / PROBE_WEIGHTS, _rerun(run_folder)))
    return replace(model, members=(member,), classes=scored.probe_classes)


def _add_summary(
    bundle: Bundle, run_folder: Path, trained: Trained, scored: Probed | None, store: Store | None
) -> None:
    """From the extracted features, so that no sample passes through the network again."""
    lack = "The bundle holds no summary of its training sites, which `udg check` and `--same-mix` need"
    try:
        extracted = Extracted.read(_beside(run_folder, "extract"), "")
    except InputError:
        extracted = None
    layer = summary_layer(bundle.model.main[1])
    if not extracted or extracted.model != trained.model or layer not in extracted.layers:
        return notice(f"{lack}. {_rerun(run_folder)}")
    if not extracted.files:
        return notice(f"{lack}: its features were dropped. Run `udg extract` for {run_folder.name}, and export again.")
    made_from = {each.inputs.data or trained.inputs.upstream for each in (extracted, scored) if each}
    for candidate in [store] if store else _stores_near(run_folder):
        prints = {candidate.samples_fingerprint, candidate.labels_fingerprint, candidate.meta.fingerprint}
        if made_from <= prints and set(trained.sources) <= set(candidate.meta.domains):
            break
    else:
        return notice(f"{lack}: the store that it was made from has changed or moved. Name it with --data.")
    rows = candidate.rows(trained.sources, TRAIN)
    mix = (
        _label_mix(bundle, candidate, rows, scored.headline["label_fraction"])
        if scored and bundle.model.members
        else []
    )
    features = _features(run_folder, layer, scored.headline["probe"] if scored and bundle.model.members else None)
    bundle.summary = SiteSummary.fit(candidate, rows, lambda own: np.asarray(features[own]), layer, mix)
    bundle.description.origin.sources = list(site_members(candidate, rows))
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
    rows, classes = rows[store.index.label[rows] >= 0], bundle.classes
    truth = bundle.task.truth(store.index)[rows]
    if classes:
        positions = np.array([classes.index(name) if name in classes else -1 for name in store.meta.classes])
        truth = positions[truth][positions[truth] >= 0]
    bundle.description.disclosures += disclosures(truth, classes, fraction)
    return ADAPTERS[bundle.description.task].mix(truth, len(classes))
