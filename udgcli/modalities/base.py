"""What the rest of udg asks about a kind of data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
    from udgcli.datasets.tables.new_rows import NewRows
    from udgcli.networks.backbone import Backbone
    from udgcli.networks.encoder import EncoderSpec


@dataclass(frozen=True)
class Listing:
    """New samples in the order of `read_new`, unreadable ones too."""

    source: Any
    """For `read_new`, which then need not parse it again."""
    ids: list[str]
    rows: "NewRows | None" = None
    """The table that they come with."""
    labels: Sequence[str] = ()
    """Where there is no table: from class folders, and empty for none."""
    files: Iterable[str] = ()
    """The paths that a manifest points to, which no output may replace."""


class Modality:
    noun: ClassVar[str]
    """As in "cannot run on a table"."""
    reader: ClassVar[str]
    """`module:function` that writes the samples. As text, so that a stage can hash its code without importing it."""
    has_pixels: ClassVar[bool] = False
    """Whether the trained network sees images."""
    has_cells: ClassVar[bool] = False
    """Whether a stored sample is float32 (columns,), with NaN for a missing cell."""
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

    def list_new(
        self, source: Any, columns: Sequence["Column"], reading: dict[str, Any], classes: Sequence[str]
    ) -> Listing:
        """The ids of new samples, and what comes with them. `classes` are the model's."""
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

    def initialise(self, backbone: "Backbone", network: Network, store: "Store", rows: "np.ndarray") -> None:
        """Set a new backbone's weights from the training `rows`."""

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
