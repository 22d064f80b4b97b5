"""How stored samples reach a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from udgcli.augment.policies import OwnViews, Policy
from udgcli.common.errors import InputError
from udgcli.common.user_code import is_user_code, load_user_code
from udgcli.datasets.store import Store
from udgcli.networks.backbone import Backbone
from udgcli.networks.published import Published
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views

VALUES_IN_A_CHUNK = 2**20


class Inputs(BaseModel, ABC):
    """The scaling in front of a network, with the networks and views that suit its output.

    A run fits it on its own training rows, and stores its fields with the encoder.
    """

    noun: ClassVar[str]
    """As in "the policy is not for a table"."""
    policies: ClassVar[Mapping[str, Policy]]
    mild_policy: ClassVar[str] = "none"
    """The views of fine-tuning."""
    has_pixels: ClassVar[bool] = False
    """Whether the network sees images, which some methods and figures need."""

    @classmethod
    @abstractmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        """What `auto` means for stored samples of this shape: at least for `backbone`, `augment` and `flip`."""

    @classmethod
    @abstractmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        """Fit it on these rows of the store, without their labels."""

    @property
    @abstractmethod
    def shape(self) -> list[int]:
        """Of one sample as the network sees it."""

    @abstractmethod
    def layer(self, for_views: bool = False) -> nn.Module:
        """From a batch of stored samples to the network's inputs, or to what training makes its views from."""

    @abstractmethod
    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        """A new network for these inputs. The arguments are those of `create_backbone`."""

    @abstractmethod
    def adjust(self, policy: Any, views: Views) -> Policy:
        """One of its `policies` under a run's settings."""

    def control(self) -> nn.Module | None:
        """From stored samples to the vectors of the `raw` control. None where those are the inputs, flattened."""
        return None

    def batch(self, samples: Any) -> Tensor:
        """Some stored samples in memory, as `layer` takes them."""
        return torch.from_numpy(np.require(samples, requirements=["W", "E"]))

    @property
    def rows_in_a_chunk(self) -> int:
        """How many samples to embed at once."""
        return rows_that_fit(self.shape)

    def example(self, count: int) -> np.ndarray | None:
        """Made-up stored samples on which to check an ONNX graph. None where there can be no such graph."""
        return None

    def name_vectors(self, published: Published, names: Sequence[str]) -> np.ndarray | None:
        """A vector for each class's name or description, among the features that this frozen model gives samples.

        Its product with a sample's features, at unit length, is that class's logit. None if the model reads no text.
        """
        return None

    def policy(self, views: Views) -> Policy:
        """The policy that `augment` names, which may be the user's own."""
        if is_user_code(views.augment):
            own = load_user_code(views.augment)
            if isinstance(own, tuple(map(type, self.policies.values()))):
                return self.adjust(own, views)
            return OwnViews(views.augment, own() if isinstance(own, type) else own)
        if views.augment not in self.policies:
            names = ", ".join(self.policies)
            raise InputError(f"The policy {views.augment} is not for {self.noun}. Set `augment` to one of: {names}.")
        return self.adjust(self.policies[views.augment], views)


def rows_that_fit(shape: Sequence[int]) -> int:
    return min(512, max(16, VALUES_IN_A_CHUNK // max(1, math.prod(shape))))
