"""A trunk is a frozen published model. Its features are computed once, and shared by every run."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from udgcli.common.console import notice, progress
from udgcli.common.errors import InputError
from udgcli.common.files import STATE_DIR, exclusive, hash_file, hash_json, replacing_file, state_folder
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import WEIGHTS, Encoder, new_backbone
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.trunk_inputs import TrunkInputs
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import ADAPTER, IDENTITY
from udgcli.networks.modes import seeded_weights
from udgcli.settings.backbones import folder_hash
from udgcli.settings.loading import project_path
from udgcli.settings.resolved import Network

# Raise it when the same settings come to mean other features. A hash of the code would redo hours of work for less.
VERSION = 2
SPEC, DIGESTS = "trunk.json", ".digests.npy"
ROWS_BETWEEN_SAVES, MOST_ROWS_FOR_AXES = 64, 20_000


class FeatureCache:
    """One folder for each backbone. A sample is found by its content, so relabelled or moved images cost nothing."""

    def __init__(self, network: Network, store: Store) -> None:
        self.network, weights = network, network.pretrained
        self._plan = EncoderSpec.fit(store, np.arange(len(store.samples)), network)
        origin = folder_hash(network.backbone), isinstance(weights, str) and hash_file(project_path(weights))
        key = [VERSION, self._plan.model_dump(mode="json"), bool(weights), origin, network.precision]
        # In the real project, so that queued DVC experiments share it too.
        self.folder = state_folder(project_path("")) / "features" / hash_json(key)

    @cached_property
    def spec(self) -> EncoderSpec:
        """The backbone is stored beside its features, so a later revision on the hub cannot part the two."""
        if not (self.folder / SPEC).exists():
            with exclusive(self.folder / ".lock", "features", wait=True):
                with seeded_weights(0, "trunk"):
                    trunk, backbone = new_backbone(self._plan, self.network.pretrained)
                with replacing_file(self.folder / WEIGHTS) as partial:
                    Encoder(trunk, backbone, None, None).save(partial)
                trunk.weights_hash = hash_file(self.folder / WEIGHTS)
                with replacing_file(self.folder / SPEC) as partial:
                    partial.write_text(trunk.model_dump_json(), encoding="utf-8")
        return EncoderSpec.model_validate_json((self.folder / SPEC).read_bytes())

    def features(self, store: Store) -> np.ndarray:
        """float32 (rows of the store, width), memory-mapped."""
        path = self._path(store)
        if not path.exists():
            width = self._trunk.backbone.width
            with exclusive(self.folder / ".lock", "features", wait=True):
                if not path.exists():
                    self._compute(store.samples, width, path)
        return np.load(path, mmap_mode="r")

    def missing(self, store: Store) -> int:
        """How many of the store's samples have yet to pass through the backbone."""
        if self._path(store).exists():
            return 0
        known = [np.empty(0, "S32"), *(np.load(path) for path in self.folder.glob(f"*{DIGESTS}"))]
        return int((~np.isin(_digests(store.samples), np.concatenate(known))).sum())

    def embed(self, samples: np.ndarray) -> np.ndarray:
        device, precision = torch.device(self.network.device), getattr(torch, self.network.precision)
        trunk = self._trunk.to(device)
        with torch.autocast(device.type, precision, enabled=precision != torch.float32):
            features = np.concatenate([layers["backbone"] for layers in trunk.embed(samples, device)])
        if not np.isfinite(features).all():
            raise InputError(f"{self.network.backbone} gives NaN or infinite features. Set `precision: float32`.")
        return features

    @cached_property
    def _trunk(self) -> Encoder:
        return Encoder.load(self.spec, self.folder / WEIGHTS, f"Delete {self.folder}, and run the same command.")

    def _path(self, store: Store) -> Path:
        return self.folder / f"{store.samples_fingerprint}.npy"

    def _compute(self, samples: np.ndarray, width: int, path: Path) -> None:
        digests, is_known, absorbed = _digests(samples), np.zeros(len(samples), bool), []
        features = np.empty((len(samples), width), np.float32)
        for earlier in sorted(self.folder.glob(f"[!.]*{DIGESTS}")):
            if (vectors := earlier.with_name(earlier.name.replace(DIGESTS, ".npy"))).exists():
                known = np.load(earlier)
                order = known.argsort()
                places = order[np.searchsorted(known, digests, sorter=order).clip(max=len(known) - 1)]
                found = known[places] == digests
                features[found], is_known[found] = np.load(vectors, mmap_mode="r")[places[found]], True
                absorbed += [vectors] * (len(set(digests[found])) == len(set(known)))
        missing, done = np.flatnonzero(~is_known), int(is_known.sum())
        if done:
            notice(f"Reusing the features of {done:,} of {len(samples):,} samples.")
        with progress(f"Features of {self.network.backbone}", len(samples), done) as advance:
            for start in range(0, len(missing), ROWS_BETWEEN_SAVES):
                rows = missing[start : start + ROWS_BETWEEN_SAVES]
                features[rows] = self.embed(samples[rows])
                absorbed.append(self.folder / f"part-{digests[rows[0]].decode()}.npy")
                _save(absorbed[-1], features[rows], digests[rows])
                advance(done + start + len(rows), "samples")
        _save(path, features, digests)
        for vectors in absorbed:
            vectors.unlink(missing_ok=True)
            vectors.with_suffix(DIGESTS).unlink(missing_ok=True)


def on_trunk(store: Store, rows: np.ndarray, network: Network) -> tuple[EncoderSpec, Store]:
    """A small encoder on top of the frozen backbone, and the store with that backbone's features as its samples."""
    cache = FeatureCache(network, store)
    features = store.with_samples(cache.features(store))
    inputs, backbone = TrunkInputs.fit(features, rows, network), ADAPTER if network.is_trained else IDENTITY
    return EncoderSpec(kind=store.meta.kind, inputs=inputs, backbone=backbone, trunk=cache.spec), features


def _digests(samples: np.ndarray) -> np.ndarray:
    return np.array([hashlib.sha256(sample.tobytes()).hexdigest()[:32] for sample in samples], "S32")


def _save(path: Path, features: np.ndarray, digests: np.ndarray) -> None:
    for destination, values in ((path.with_suffix(DIGESTS), digests), (path, features)):
        with replacing_file(destination) as partial:
            np.save(partial, values)


def find_trunk(spec: EncoderSpec, pretrained: bool | str, run_folder: Path) -> Encoder:
    """The frozen backbone that a run was trained on: from a cache here or above the run, or else from its origin."""
    for project in (Path(), *run_folder.absolute().parents):
        for path in (project / STATE_DIR / "features").glob(f"*/{SPEC}"):
            weights = path.with_name(WEIGHTS)
            if spec.weights_hash in path.read_text(encoding="utf-8") and hash_file(weights) == spec.weights_hash:
                return Encoder.load(spec, weights, "")
    with seeded_weights(0, "trunk"):
        trunk = Encoder(*new_backbone(spec, pretrained), None, None).eval()
    if hashlib.sha256(trunk.weights()).hexdigest()[:32] != spec.weights_hash:
        raise InputError(f"{spec.backbone} has changed since {run_folder} was trained. Train that run again.")
    return trunk


def start_from_principal_axes(adapter: Backbone, features: np.ndarray, rows: np.ndarray, domain: np.ndarray) -> None:
    """Start where the training `rows` vary most within their domains, so that a short run has little to unlearn."""
    rows = rows[:: -(-len(rows) // MOST_ROWS_FOR_AXES)]
    vectors = torch.from_numpy(features[rows])
    for own in (torch.from_numpy(domain[rows] == code) for code in np.unique(domain[rows])):
        vectors[own] = normalize(vectors[own] - vectors[own].mean(0))
    (weight,) = adapter.parameters()
    axes = torch.linalg.eigh((vectors.T @ vectors).double())[1].T.flip(0)[: len(weight)]
    with torch.no_grad():
        weight[: len(axes)] = axes
