"""Images under `freeze: true`. The trained network sees a frozen backbone's features, much as it would a table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from udgcli.modalities.images import Images
from udgcli.settings.resolved import Network, Views

if TYPE_CHECKING:
    import numpy as np

    from udgcli.augment.policies import Policy
    from udgcli.datasets.store import Store
    from udgcli.networks.backbone import Backbone
    from udgcli.networks.encoder import EncoderSpec

FOUNDATION_BACKBONE = "facebook/dinov2-small"


class Frozen(Images):
    noun, has_pixels = "frozen features", False

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": FOUNDATION_BACKBONE, "augment": "neighbours", "flip": False, "learning_rate": 1e-3}

    def samples(self, network: Network, store: "Store") -> "np.ndarray":
        from udgcli.networks.frozen import FeatureCache

        return FeatureCache(network, store.meta.shape).features(store)

    def input_layer(self, network: Network, store: "Store", rows: "np.ndarray") -> "EncoderSpec":
        from udgcli.networks.encoder import EncoderSpec
        from udgcli.networks.factory import ADAPTER, IDENTITY
        from udgcli.networks.frozen import FeatureCache

        cache = FeatureCache(network, store.meta.shape)
        features = cache.features(store)
        spec = EncoderSpec(backbone=IDENTITY, shape=[features.shape[1]], trunk=cache.spec)
        if not network.is_trained:
            return spec
        return spec.model_copy(update={"backbone": ADAPTER, "centre": features[rows].mean(0, "float64").tolist()})

    def initialise(self, backbone: "Backbone", network: Network, store: "Store", rows: "np.ndarray") -> None:
        from udgcli.networks.frozen import start_from_principal_axes

        if network.is_trained:
            start_from_principal_axes(backbone, self.samples(network, store), rows, store.index.domain)

    def policies(self) -> Mapping[str, "Policy"]:
        from udgcli.augment.policies import TABLE_POLICIES

        return TABLE_POLICIES

    def adjust(self, policy: Any, views: Views, encoder: "EncoderSpec") -> "Policy":
        import numpy as np

        return policy.adjusted(views.augment_exclude, np.arange(encoder.shape[0]))
