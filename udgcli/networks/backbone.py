"""What every backbone offers."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from udgcli.networks.published import Published


class Backbone(nn.Module):
    """A batch in, feature vectors out. Images arrive in [0, 1].

    It splits in two places: `late(early(x))` and `pool(feature_map(x))` both equal `forward(x)`. Maps have their
    channels second.
    """

    width: int
    """Of the feature vectors, measured with a forward pass."""
    published: Published | None = None
    """The published model that it was built from."""
    options: Mapping[str, Any] = {}
    """The keywords of `create_backbone` that it was built with."""

    def forward(self, samples: Tensor) -> Tensor:
        return self.pool(self.feature_map(samples))

    def feature_map(self, samples: Tensor) -> Tensor:
        raise NotImplementedError

    def pool(self, feature_map: Tensor) -> Tensor:
        raise NotImplementedError

    def stored_names(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A file's weights under the names of its `state_dict`."""
        return weights

    def scale_images_by(self, scaling: nn.Module) -> None:
        """In place of its own scaling of the images."""
        raise NotImplementedError

    def early(self, samples: Tensor) -> Tensor:
        raise NotImplementedError

    def late(self, middle: Tensor) -> Tensor:
        raise NotImplementedError

    def early_modules(self) -> list[nn.Module]:
        """The layers that `early` runs."""
        raise NotImplementedError
