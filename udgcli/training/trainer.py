"""Everything that one training step needs, and the step itself."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from udgcli.augment.draws import Draws, send
from udgcli.augment.policies import ImagePolicy, Policy
from udgcli.common.ranks import mean_over_ranks, own_rows, world_size
from udgcli.common.seeds import derive_seed
from udgcli.encoders.encoder import channels_last
from udgcli.encoders.spec import EncoderSpec
from udgcli.methods.base import Batch, Method, Terms
from udgcli.training.batches import batch_order
from udgcli.training.captured import CapturedStep
from udgcli.training.data import TrainingSet
from udgcli.training.devices import autocast
from udgcli.training.discovery import DomainDiscovery
from udgcli.training.optimizers import rate_factor, shared_optimizers
from udgcli.training.spec import RunSpec


class Trainable(Protocol):
    """What is trained, and on which rows: a `Learner`, or an encoder to fine-tune."""

    run: RunSpec
    method: Method
    policy: Policy
    spec: EncoderSpec
    rows: np.ndarray
    domains: np.ndarray
    discovery: DomainDiscovery | None


class Trainer:
    def __init__(self, model: Trainable, samples: np.ndarray, device: torch.device) -> None:
        self.training, self.policy, self.discovery = model.run.training, model.policy, model.discovery
        self.device, self.seed, self.settings = device, model.run.seed, model.run.settings
        self.autocast = partial(autocast, device, self.training.precision)
        self.data = TrainingSet(samples, model.rows, model.domains, model.spec.inputs, device, self.autocast)

        count = getattr(self.policy, "neighbours", 0)
        self.neighbours = self.data.nearest(count) if count else None
        self.method = method = channels_last(model.method.to(device)).train()
        self.network: nn.Module = method
        if world_size() > 1:
            if device.type == "cuda":
                # timm's converter, since torch's drops the activation that timm fuses into some norm layers.
                from timm.layers import convert_sync_batchnorm

                convert_sync_batchnorm(method.backbone)
            # Queues and banks are equal by construction, and `_share_norm_statistics` covers the other buffers.
            self.network = DistributedDataParallel(method, broadcast_buffers=False, find_unused_parameters=True)
        self.captured = None
        if self.training.compile == "graphs" and isinstance(self.policy, ImagePolicy):
            self.captured = CapturedStep(method, self.policy, self.training.local_crops, self.autocast)
        elif self.training.compile:
            method.compiled = torch.compile(method.backbone.forward, dynamic=False)

        extra = method.extra_optimizers()
        taken = {tensor for optimizer in extra for group in optimizer.param_groups for tensor in group["params"]}
        shared = [tensor for tensor in method.parameters() if tensor.requires_grad and tensor not in taken]
        self.scheduled = shared_optimizers(shared, method.backbone, self.training, device)
        self.optimizers = [*self.scheduled, *extra]
        self.scaler = torch.GradScaler(device.type, enabled=self.training.precision == "float16")
        self._follow_domains()

    def step(self, step: int) -> Terms:
        """Take one step, and return its loss terms without waiting for the device."""
        with torch.no_grad():
            if self.discovery and self.discovery.update(step, self.data):
                self._follow_domains()
            self._seed_dropout(step)
            self.method.start_step(step, self.data)
        if self.captured is None:
            return self.learn(self.make_batch(step))
        rows, samples = self._load(step)
        columns = {"rows": rows, "domains": self.data.domains[rows]}
        columns |= {} if self.data.known is None else {"known": self.data.known[rows]}
        return self._descend(step, partial(self.captured, step, samples, columns, partial(self._stream, step)))

    def _load(self, step: int) -> tuple[np.ndarray, Tensor]:
        """The global batch's rows, and this process's share of their samples."""
        rows, own = self.order.rows(step), own_rows(self.training.batch_size)
        samples = self.data.load(rows[own])
        self.data.prefetch(self.order.rows(step + 1)[own])
        return rows, samples

    def _stream(self, step: int, name: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, name, step))

    @torch.no_grad()
    def make_batch(self, step: int) -> Batch:
        size, data = self.training.batch_size, self.data
        (rows, samples), own = self._load(step), own_rows(size)
        for_views, for_method = self._stream(step, "views"), self._stream(step, "method")

        def neighbour(draws: np.ndarray) -> Tensor:
            assert self.neighbours is not None
            picks = (draws * self.neighbours.shape[1]).astype(np.int64)
            others = self.neighbours[np.resize(rows[own], len(picks)), picks][len(samples) :]
            return data.load(np.concatenate([rows[own], others]))

        def augment(samples: Tensor, views: int, one_style: bool = False) -> Tensor:
            return self.policy(samples, Draws(for_views, views, size, own, neighbour=neighbour), one_style)

        views, domains = self.method.make_views(samples, augment, for_method), data.domains[rows]
        known = None if data.known is None else send(data.known[rows], views)
        local = None
        if self.training.local_crops and isinstance(self.policy, ImagePolicy):
            for_local = self._stream(step, "local views")
            local = self.policy.local()(samples, Draws(for_local, self.training.local_crops, size, own))
        return Batch(views, send(domains, views), domains, known, send(rows, views), step, for_method, local)

    def learn(self, batch: Batch) -> Terms:
        def forward() -> Terms:
            with self.autocast():
                terms = self.network(batch)
            return self.method.with_total(terms)

        terms = self._descend(batch.step, forward)
        with torch.no_grad():
            self.method.end_step(batch)
            self._share_norm_statistics()
        return terms

    def _descend(self, step: int, forward: Callable[[], Terms]) -> Terms:
        training = self.training
        factor = rate_factor(step, training.steps, training.learning_rate_warmup, training.learning_rate_hold)
        for group in (group for optimizer in self.scheduled for group in optimizer.param_groups):
            group["lr"] = training.learning_rate * factor
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        terms = forward()
        self.scaler.scale(terms["loss"]).backward()
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
        self.scaler.update()
        return {name: term.detach() for name, term in terms.items()}

    def _follow_domains(self) -> None:
        if self.discovery:
            self.data.domains, self.data.known = self.discovery.domains.numpy(), self.discovery.known.numpy()
        size, sites = self.training.batch_size, self.training.sites_per_batch
        self.order = batch_order(self.seed, size, self.data.domains, sites, self.method.balanced_batches)

    def _seed_dropout(self, step: int) -> None:
        """Layers draw from torch's own stream. Seeding it at each step leaves no random state to save."""
        seed = derive_seed(self.seed, "layers", step)
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            getattr(torch, self.device.type).manual_seed(seed)

    def _share_norm_statistics(self) -> None:
        if world_size() == 1:
            return
        buffers = [
            buffer for name, buffer in self.method.named_buffers() if name.endswith(("running_mean", "running_var"))
        ]
        if buffers:
            means = mean_over_ranks(torch.cat(buffers)).split([len(buffer) for buffer in buffers])
            for buffer, mean in zip(buffers, means, strict=True):
                buffer.copy_(mean)

    def _stateful(self) -> dict[str, Any]:
        parts = {"method": self.method, "scaler": self.scaler, "discovery": self.discovery}
        parts |= {f"optimizer{number}": optimizer for number, optimizer in enumerate(self.optimizers)}
        return {name: part for name, part in parts.items() if part is not None}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        self._follow_domains()
