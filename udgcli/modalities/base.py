"""What the rest of udg asks about a kind of data."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from udgcli.common.errors import InputError
from udgcli.common.user_code import is_user_code, load_user_code
from udgcli.settings.data import SourceSettings
from udgcli.settings.resolved import Network, Views

if TYPE_CHECKING:
    import numpy as np

    from udgcli.augment.policies import Policy
    from udgcli.datasets.draft import Draft
    from udgcli.datasets.store import Column, Store
    from udgcli.networks.encoder import EncoderSpec


class Modality:
    noun: ClassVar[str]
    """As in "cannot run on a table"."""
    reader: ClassVar[str]
    """`module:function` that writes the samples. As text, so that a stage can hash its code without importing it."""
    has_pixels: ClassVar[bool] = False
    """Whether the trained network sees images."""
    controls: ClassVar[tuple[str, ...]] = ()
    """The methods that a new project gets besides the default ones."""

    def read(self, settings: SourceSettings, samples_path: Path) -> "Draft":
        return resolve_name(self.reader)(settings, samples_path)

    def read_new(
        self,
        source: Any,
        shape: Sequence[int],
        columns: Sequence["Column"],
        reading: dict[str, Any],
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[list[str], "np.ndarray"]]:
        """Chunks of (ids, samples), in the form of the store whose `shape`, `columns` and `reading` these are."""
        raise NotImplementedError

    def describe(self, shape: Sequence[int]) -> str:
        """One stored sample's size, in words."""
        raise NotImplementedError

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        """What `auto` means for inputs of this shape: at least for `backbone`, `augment` and `flip`."""
        raise NotImplementedError

    def samples(self, network: Network, store: "Store") -> "np.ndarray":
        """What a run's encoder takes, for every row of the store."""
        return store.samples

    def input_layer(self, network: Network, store: "Store", rows: "np.ndarray") -> "EncoderSpec":
        """An encoder with no heads yet. Whatever it fits, it fits on the training `rows`."""
        raise NotImplementedError

    def policies(self) -> Mapping[str, "Policy"]:
        raise NotImplementedError

    def adjust(self, policy: Any, views: Views, encoder: "EncoderSpec") -> "Policy":
        """One of `policies` under the run's settings."""
        raise NotImplementedError

    def policy(self, views: Views, encoder: "EncoderSpec") -> "Policy":
        from udgcli.augment.policies import OwnViews

        policies = self.policies()
        if is_user_code(views.augment):
            own = load_user_code(views.augment)
            if not isinstance(own, tuple(map(type, policies.values()))):
                return OwnViews(views.augment, own() if isinstance(own, type) else own)
            return self.adjust(own, views, encoder)
        if views.augment not in policies:
            raise InputError(
                f"The policy {views.augment} is not for {self.noun}. Set `augment` to one of: {', '.join(policies)}."
            )
        return self.adjust(policies[views.augment], views, encoder)
