"""A trunk is a frozen published model. Its features are computed once, and shared by every run."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from pydantic import BaseModel
from torch.nn.functional import normalize

from udgcli.common.console import notice, progress
from udgcli.common.errors import InputError
from udgcli.common.files import STATE_DIR, exclusive, hash_file, hash_json, project_path, replacing_file, write_json
from udgcli.common.records import read_typed, sealed
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import WEIGHTS, Encoder, channels_last, new_backbone
from udgcli.encoders.feature_cache import FEATURES, VERSION, add_missing, cache_folder, digests_of, open_log
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.trunk_inputs import TrunkInputs
from udgcli.encoders.vector_log import DIGEST, VectorLog
from udgcli.kinds import kind_named
from udgcli.kinds.tables.scaling import fit_other_columns
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import ADAPTER, IDENTITY
from udgcli.networks.modes import seeded_weights
from udgcli.settings.backbones import folder_hash
from udgcli.settings.resolved import Network

RECORD = "trunk.json"
MOST_ROWS_FOR_AXES = 20_000
# All the heads on one trunk share it, since loading it takes seconds.
_in_memory: WeakValueDictionary[tuple[Path, str], Encoder] = WeakValueDictionary()


class TrunkRecord(BaseModel):
    format_version: int = VERSION
    spec: EncoderSpec
    width: int


class FeatureCache:
    """The features that a run's frozen backbone gives a store. Whatever is damaged in it is made again."""

    def __init__(self, network: Network, store: Store) -> None:
        self.network, weights = network, network.pretrained
        self._plan = EncoderSpec.fit(store, np.arange(len(store.samples)), network)
        origin = folder_hash(network.backbone), isinstance(weights, str) and hash_file(project_path(weights))
        self.folder = cache_folder() / hash_json([VERSION, self._plan.model_dump(mode="json"), bool(weights), origin])

    @property
    def spec(self) -> EncoderSpec:
        return self._record.spec

    @property
    def width(self) -> int:
        return self._record.width

    def use(self, spec: EncoderSpec, run_folder: Path) -> None:
        """Give the features of the very trunk that a run was trained on, even if its name now means another."""
        stored = self._stored_record()
        if stored is None or stored.spec != spec:
            self._trunk = find_trunk(spec, self.network.pretrained, run_folder)
            own = spec.model_copy(update={"weights_hash": self._trunk.weights_hash})
            self._record = TrunkRecord(spec=own, width=self._trunk.backbone.width)

    def features(self, store: Store) -> np.ndarray:
        """float32 (rows of the store, width)."""
        digests = self._digests(store)
        features, is_found = self._log.find(digests)
        if is_found.all():
            return features
        # Runs that start together wait for the first, and then find its work.
        with exclusive(self.folder / ".lock", "features", wait=True):
            features, is_found = self._log.find(digests)
            done, total = int(is_found.sum()), len(digests)
            if 0 < done < total:
                notice(f"Reusing the features of {done:,} of {total:,} samples.")
            with progress(f"Features of {self.network.backbone}", total, done) as advance:
                for rows, vectors in add_missing(self._log, store.samples, digests, is_found, self.embed):
                    features[rows] = vectors
                    advance(done := done + len(rows), "samples")
        return features

    def missing(self, store: Store) -> int:
        """How many of the store's samples have yet to pass through the backbone."""
        return int((~self._log.find(self._digests(store))[1]).sum())

    def embed(self, samples: Any) -> np.ndarray:
        device, precision = torch.device(self.network.device), getattr(torch, self.network.precision)
        trunk = self._trunk.to(device)
        with torch.autocast(device.type, precision, enabled=precision != torch.float32):
            features = np.concatenate([layers["backbone"] for layers in trunk.embed(samples, device)])
        if not np.isfinite(features).all():
            raise InputError(f"{self.network.backbone} gives NaN or infinite features. Set `precision: float32`.")
        return features

    @cached_property
    def _record(self) -> TrunkRecord:
        """The backbone is stored beside its features, so a later revision on the hub cannot part the two."""
        with exclusive(self.folder / ".record.lock", "features", wait=True):
            if stored := self._stored_record():
                return stored
            self._trunk = _from_origin(self._plan, self.network.pretrained)
            self._trunk.spec.weights_hash = self._store_weights(self._trunk)
            record = TrunkRecord(spec=self._trunk.spec, width=self._trunk.backbone.width)
            write_json(self.folder / RECORD, sealed(record.model_dump(mode="json")))
        return record

    def _stored_record(self) -> TrunkRecord | None:
        with suppress(InputError):
            return read_typed(TrunkRecord, self.folder / RECORD, VERSION, "")
        return None

    @cached_property
    def _trunk(self) -> Encoder:
        if _holds(self.folder / WEIGHTS, self.spec):
            return Encoder.load(self.spec, self.folder / WEIGHTS, "Run `udg clean`, and then the same command.")
        trunk = find_trunk(self.spec, self.network.pretrained, self.folder)
        self._store_weights(trunk)
        return trunk

    def _store_weights(self, trunk: Encoder) -> str:
        with replacing_file(self.folder / WEIGHTS) as partial:
            trunk.save(partial)
        return hash_file(self.folder / WEIGHTS)

    @cached_property
    def _log(self) -> VectorLog:
        return open_log(self.spec, self.spec.weights_hash, self._record.width, self.network.precision)

    def _digests(self, store: Store) -> np.ndarray:
        """They are kept, since finding them reads the whole store."""
        path = self.folder / f"{store.samples_fingerprint}.digests"

        def with_checksum(content: bytes) -> bytes:
            return hashlib.sha256(path.name.encode() + content).digest() + content

        stored = path.read_bytes() if path.is_file() else b""
        content = stored[hashlib.sha256().digest_size :]
        if stored != with_checksum(content):
            content = digests_of(store.samples, self.spec.inputs).tobytes()
            with replacing_file(path) as partial:
                partial.write_bytes(with_checksum(content))
        return np.frombuffer(content, DIGEST)


def on_trunk(store: Store, rows: np.ndarray, network: Network) -> tuple[EncoderSpec, Store]:
    """A small encoder on top of the frozen backbone, and the store with that backbone's features as its samples."""
    cache = FeatureCache(network, store)
    features = store.with_samples(cache.features(store))
    inputs, backbone = TrunkInputs.fit(features, rows, network), ADAPTER if network.is_trained else IDENTITY
    if store.meta.columns and (cells := kind_named(store.meta.kind).cells(store.samples)) is not None:
        scaling = fit_other_columns(cells, rows, store.meta.columns[: cells.shape[1]], network)
        inputs = inputs.with_cells(scaling, features.samples[rows]) if scaling else inputs
    return EncoderSpec(kind=store.meta.kind, inputs=inputs, backbone=backbone, trunk=cache.spec), features


def find_trunk(spec: EncoderSpec, pretrained: bool | str, run_folder: Path) -> Encoder:
    """The frozen backbone that a run was trained on: from a cache here or above the run, or else from its origin."""
    key = cache_folder(), spec.model_dump_json()
    if (trunk := _in_memory.get(key)) is None:
        trunk = _in_memory[key] = _load_trunk(spec, pretrained, run_folder)
    return trunk


def _load_trunk(spec: EncoderSpec, pretrained: bool | str, run_folder: Path) -> Encoder:
    for folder in (cache_folder(), *(project / STATE_DIR / FEATURES for project in run_folder.absolute().parents)):
        for record in folder.glob(f"*/{RECORD}"):
            if spec.weights_hash.encode() in record.read_bytes() and _holds(record.with_name(WEIGHTS), spec):
                return Encoder.load(spec, record.with_name(WEIGHTS), "Run `udg clean`, and then the same command.")
    trunk = _from_origin(spec, pretrained)
    # A model of transformers is loaded at its recorded revision, and the hash of its weights may be another release's.
    is_pinned = spec.published and spec.published.library == "transformers" and not isinstance(pretrained, str)
    if not is_pinned and trunk.weights_hash != spec.weights_hash:
        raise InputError(f"{spec.backbone} has changed since {run_folder} was trained. Train that run again.")
    return trunk


def _holds(weights: Path, spec: EncoderSpec) -> bool:
    return weights.is_file() and hash_file(weights) == spec.weights_hash


def _from_origin(spec: EncoderSpec, pretrained: bool | str) -> Encoder:
    with seeded_weights(0, "trunk"):
        return channels_last(Encoder(*new_backbone(spec, pretrained), None, None)).eval()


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
