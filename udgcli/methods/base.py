"""The contract between a method and the training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.ranks import gather, world_size
from udgcli.losses.contrastive import local_loss
from udgcli.networks import Backbone
from udgcli.networks.factory import require_split
from udgcli.networks.heads import Head
from udgcli.networks.modes import norm_momentum
from udgcli.settings.base import Group

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Context:
    """What a method may know when it is built."""

    name: str
    settings: Any
    """A read-only view of every setting as it will run. An own method's options also lie under its variant's name."""
    backbone: Backbone
    shape: tuple[int, ...]
    """Of one network input."""
    rows: int
    domains: int
    seed: int
    second_backbone: Callable[[], Backbone]
    """Makes another backbone of the same kind, with random weights."""
    has_pixels: bool = False

    @property
    def options(self) -> Any:
        """The values of the method's `Options`."""
        return getattr(self.settings, self.name.replace("-", "_"), self.settings)

    @property
    def steps(self) -> int:
        return self.settings.steps

    @property
    def batch_size(self) -> int:
        """Over all processes."""
        return self.settings.batch_size

    @property
    def steps_per_epoch(self) -> int:
        return max(1, self.rows // self.batch_size)

    def step_at(self, share: float) -> int:
        return round(share * self.steps)

    def middle_shape(self) -> torch.Size:
        """Of one sample's early feature map. A backbone that has none is refused."""
        return require_split(self.backbone, self.shape, self.settings.backbone, self.name)


@dataclass(frozen=True)
class Batch:
    """One step's input. It has no class labels and no row of a target.

    With several processes, `views` holds this process's share of the rows. All else covers the global batch.
    """

    views: Tensor
    """(views * rows, ...), one view after the other."""
    domains: Tensor
    host_domains: np.ndarray
    """The same on the host, for choices that would otherwise wait for the device."""
    known: Tensor | None
    """False for the outliers of domain discovery, whose domain is a guess. None when all are known."""
    rows: Tensor
    """Positions in the training set."""
    step: int
    random: np.random.Generator
    """For the method's own draws: seeded by the step, and the same in every process."""
    local_views: Tensor | None = None
    """(local_crops * rows, ...) at half the size, of this process's rows."""
    drawn: Tensor | None = None
    """In a captured step, which has neither `random` nor `host_domains`: the values of the method's `draw`."""


def mean_over_views(loss: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """From a loss of one view's embeddings to one of several, (views, rows, width)."""
    return lambda views: torch.stack([loss(view) for view in views]).mean()


class Augment(Protocol):
    def __call__(self, samples: Tensor, views: int, one_style: bool = False) -> Tensor: ...


class TrainingRows(Protocol):
    """The unaugmented training set, for the work that a method does between steps."""

    domains: np.ndarray

    def load(self, rows: np.ndarray) -> Tensor: ...

    def embed(self, function: Callable[[Tensor], Tensor]) -> Tensor: ...


class Method(nn.Module):
    """Owns its heads and state, and turns a batch into named loss terms.

    Keep all state in parameters and buffers: they are what a checkpoint holds.
    """

    Options: ClassVar[type[Group]] = Group
    """Types and defaults for `context.options`. A field's docstring is its comment in params.yaml."""
    images_only: ClassVar[str] = ""
    """For your own method: why it needs pixels, if it does."""
    no_local_crops: str = "its loss has no term for them"
    """Why it refuses `local_crops`. Empty it where `forward` adds `local_term` to its terms."""
    balanced_batches: ClassVar[bool] = False
    """Ask for equally many rows from each domain."""
    capturable: ClassVar[bool] = False
    """For `compile: graphs`: two plain views, no `end_step`, and no branch on a value. A subclass must say so anew."""
    phases: tuple[int, ...] = (0,)
    """The steps from which `forward` computes something else. Each phase is captured once."""
    head: Head | None
    domain_head: Head | None

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.backbone = context, context.backbone
        self.head = self.domain_head = None
        self.domain_prefix = 0
        self.weights: dict[str, float] = {}
        """Each term's weight in the total, where it is not 1."""
        self.facts: dict[str, float] = {}
        """Sizes and intervals that it fitted to the run, for run.json."""
        self.compiled: Callable[[Tensor], Tensor] | None = None

    def make_views(self, samples: Tensor, augment: Augment, random: np.random.Generator) -> Tensor:
        return augment(samples, 2)

    def draw(self, random: np.random.Generator, rows: int) -> np.ndarray:
        """A capturable method's own draws for one step, always equally many."""
        return np.empty(0)

    def start_step(self, step: int, data: TrainingRows) -> None:
        """Runs before each step, without gradients. An epoch starts every `context.steps_per_epoch` steps."""

    def forward(self, batch: Batch) -> Terms:
        """The same names at every step."""
        raise NotImplementedError

    def end_step(self, batch: Batch) -> None:
        """Runs after the optimisers, without gradients."""

    def extra_optimizers(self) -> list[torch.optim.Optimizer]:
        """Optimisers with a fixed rate, for parameters that the shared one should leave alone."""
        return []

    def with_total(self, terms: Terms) -> Terms:
        weighted = [self.weights[name] * term if name in self.weights else term for name, term in terms.items()]
        return {"loss": torch.stack(weighted).sum(), **terms}

    def encode(self, views: Tensor) -> Tensor:
        """The backbone's features for the global batch."""
        return self.gathered((self.compiled or self.backbone)(views))

    def project(self, features: Tensor) -> Tensor:
        assert self.head is not None
        return self.head(features)

    def local_term(self, batch: Batch, loss: Callable[[Tensor], Tensor]) -> Terms:
        """`loss` of the small views' embeddings (local_crops, rows, width), as the term `local`, if there are any."""
        if batch.local_views is None:
            return {}
        # The running statistics are for whole images, which are all that the finished encoder sees.
        with norm_momentum(self, 0):
            embeddings = self.project(self.encode(batch.local_views)[:, self.domain_prefix :])
        return {"local": loss(embeddings.unflatten(0, (-1, len(batch.rows))))}

    def local_contrast(
        self, batch: Batch, large: Sequence[Tensor], temperature: float, by_domain: bool = False
    ) -> Terms:
        """Each small view has to find its sample in each `large` view's embeddings."""
        domains = batch.domains if by_domain else None
        return self.local_term(batch, lambda small: local_loss(small, torch.stack([*large]), temperature, domains))

    def gathered(self, values: Tensor) -> Tensor:
        """Join every process's rows, view by view.

        Heads, losses and queues then see the global batch, so they agree on all ranks with no further work.
        """
        if world_size() == 1:
            return values
        by_row = values.unflatten(0, (-1, self.context.batch_size // world_size())).transpose(0, 1)
        return gather(by_row).transpose(0, 1).flatten(0, 1)
