"""Building the method of one run from the settings and the store."""

from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from udgcli.common.errors import InputError
from udgcli.common.ranks import world_size
from udgcli.datasets.store import TRAIN, Store
from udgcli.methods.base import Context, Method
from udgcli.methods.registry import RAW, check_method, method_entry
from udgcli.networks.encoder import Encoder, EncoderSpec
from udgcli.networks.factory import IDENTITY, backbone_for
from udgcli.networks.modes import seeded_weights
from udgcli.networks.scaling import fit_scaling
from udgcli.settings import Settings
from udgcli.settings.loading import project_path
from udgcli.training.discovery import DomainDiscovery
from udgcli.training.recipe import make_policy, resolve


class Model:
    """A method built for one run, with its settings resolved. Building it refuses whatever cannot train."""

    def __init__(
        self, name: str, settings: Settings, store: Store, target: str, seed: int, device: torch.device
    ) -> None:
        check_method(name, settings, world_size())
        entry, meta = method_entry(name), store.meta
        self.rows = store.rows(store.source_domains(target), TRAIN)
        if len(self.rows) < 2 * world_size() or settings.batch_size < 2 * world_size():
            raise InputError(
                f"Each process needs 2 rows in a batch, and with the target {target} the sources have {len(self.rows)} "
                f"training rows at batch_size {settings.batch_size}. Add data, raise `batch_size` or lower `processes`."
            )
        settings = resolve(settings, meta.shape, len(self.rows), device)
        if name == RAW:
            settings = settings.model_copy(update={"backbone": IDENTITY, "pretrained": False})
        self.settings = settings = settings if entry.trains else settings.model_copy(update={"steps": 0})
        scaling = fit_scaling(store.samples, self.rows, meta.columns, settings) if meta.kind == "table" else None
        self.policy = make_policy(settings, scaling)
        spec = EncoderSpec(backbone=settings.backbone, shape=meta.shape, scaling=scaling)

        weights: bool | Path = (
            project_path(settings.pretrained) if isinstance(settings.pretrained, str) else settings.pretrained
        )
        with seeded_weights(seed, "backbone"):
            backbone = backbone_for(settings.backbone, spec.input_shape, weights)
        self.domains = np.unique(store.index.domain[self.rows], return_inverse=True)[1]
        found = settings.discover_domains if entry.uses_domains else 0
        count = found or int(self.domains.max()) + 1
        context = Context(name, settings, backbone, tuple(spec.input_shape), len(self.rows), count, seed)
        with seeded_weights(seed, "heads"):
            method: Method = getattr(import_module(entry.module), entry.path.partition(":")[2])(context)
        self.method, self.discovery = method, DomainDiscovery(context) if found else None
        self.spec = spec.model_copy(
            update={
                "head": method.head and method.head.spec,
                "domain_head": method.domain_head and method.domain_head.spec,
                "domain_prefix": method.domain_prefix,
            }
        )

    def encoder(self) -> Encoder:
        """Shares its weights with the method."""
        return Encoder(self.spec, self.method.backbone, self.method.head, self.method.domain_head)
