"""Building the method of one run."""

import numpy as np

from udgcli.augment.policies import ImagePolicy
from udgcli.common.errors import InputError
from udgcli.datasets.store import TRAIN, Store
from udgcli.encoders.encoder import Encoder, new_backbone
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.trunk import on_trunk, start_from_principal_axes
from udgcli.methods.base import Context, Method
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import require_local_size
from udgcli.networks.heads import Head
from udgcli.networks.modes import seeded_weights
from udgcli.training.discovery import DomainDiscovery
from udgcli.training.spec import RunSpec


def context_of(run: RunSpec, spec: EncoderSpec, backbone: Backbone, rows: int, domains: int) -> Context:
    shape, has_pixels = tuple(spec.inputs.shape), spec.inputs.has_pixels
    return Context(run.section, run.settings, backbone, shape, rows, domains, run.seed, spec.build_backbone, has_pixels)


class Learner:
    """A run's method, views and training rows. Building it refuses whatever cannot train."""

    def __init__(self, run: RunSpec, store: Store) -> None:
        self.run, self.settings, network = run, run.settings, run.network
        self.rows = store.source_rows(run.target, TRAIN)
        if network.is_frozen:
            spec, store = on_trunk(store, self.rows, network)
        else:
            spec = EncoderSpec.fit(store, self.rows, network)
        self.samples, self.policy = store.samples, spec.inputs.policy(run.training)
        with seeded_weights(run.seed, "backbone"):
            spec, backbone = new_backbone(spec, spec.trunk is None and network.pretrained)
        if network.is_frozen and network.is_trained:
            start_from_principal_axes(backbone, self.samples, self.rows, store.index.domain)
        self.domains = np.unique(store.index.domain[self.rows], return_inverse=True)[1]
        count = run.training.discover_domains or int(self.domains.max()) + 1
        context = context_of(run, spec, backbone, len(self.rows), count)
        with seeded_weights(run.seed, "heads"):
            self.method = method = run.method(context)
        if run.training.local_crops and run.training.steps:
            self._check_local_crops()
        self.discovery = DomainDiscovery(context) if run.training.discover_domains else None
        heads = {"head": method.head, "domain_head": method.domain_head}
        # A bundle is rebuilt from these specifications alone, and never imports the method.
        if method.backbone is not backbone or any(type(head) not in (Head, type(None)) for head in heads.values()):
            raise InputError(
                f"{run.name} must keep `context.backbone`, and its `head` and `domain_head` must each be None or a "
                "udgcli.networks.heads.Head, which a bundle can rebuild. Give other modules other names."
            )
        specs = {name: head and head.spec for name, head in heads.items()}
        self.spec = spec.model_copy(update=specs | {"domain_prefix": method.domain_prefix})

    def _check_local_crops(self) -> None:
        name, method, remedy = self.run.name, self.method, "Set `local_crops: 0`, for all methods if they are compared."
        if not isinstance(self.policy, ImagePolicy):
            raise InputError(f"`local_crops` cannot be made by {self.run.training.augment}, a function. {remedy}")
        # A subclass with its own `forward` would inherit the permission, and ignore the crops without a word.
        owner = next(each for each in type(method).__mro__ if {"forward", "no_local_crops"} & vars(each).keys())
        if reason := method.no_local_crops if "no_local_crops" in vars(owner) else Method.no_local_crops:
            raise InputError(f"{name} cannot use `local_crops`: {reason}. {remedy}")
        require_local_size(method.backbone, method.context.shape, self.run.network.backbone)

    def encoder(self) -> Encoder:
        """Shares its weights with the method."""
        return Encoder(self.spec, self.method.backbone, self.method.head, self.method.domain_head)
