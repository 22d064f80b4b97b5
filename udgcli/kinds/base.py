"""What the rest of udg asks of a kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from udgcli.common.errors import InputError
from udgcli.kinds.candidates import Candidate, Request
from udgcli.settings import Settings
from udgcli.settings.data import DataSettings, TableSettings
from udgcli.settings.fingerprints import pick, pick_changed
from udgcli.settings.schema import IMAGE_NETWORK_SETTINGS

if TYPE_CHECKING:
    from udgcli.datasets.store import Schema, Store
    from udgcli.kinds.features import Features
    from udgcli.kinds.inputs import Inputs
    from udgcli.kinds.source import Preview, Source


class Kind(ABC):
    """One kind of data.

    Its `Source`, `Inputs` and `Features` are named as `module:Class`, and imported when they are first used. Looking a
    kind up therefore loads neither torch nor a decoder, and each stage hashes only the code that it runs.
    """

    name: ClassVar[str]
    """As stores and bundles record it."""
    noun: ClassVar[str]
    """As in "cannot run on a table"."""
    source_path: ClassVar[str]
    """Its `Source`, which recognises and reads the user's files."""
    inputs_path: ClassVar[str]
    """Its `Inputs`, which scale samples for a network, and choose that network and its views."""
    features_paths: ClassVar[Mapping[str, str]] = {}
    """Its `Features` by name, which a model reads without a network."""
    script_reader: ClassVar[str] = ""
    """The module whose text begins a bundle's predict.py, if any. It defines `read`, and imports nothing of udg's."""
    views: ClassVar[Mapping[str, str]]
    """One line on each of its policies, for `udg list`."""
    trunk: ClassVar[str] = ""
    """The published model that `freeze: true` uses by default. Empty where there is none."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Its recipe: the settings whose defaults differ from the built-in ones. A section is a dictionary."""
    first_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that its users change most, which params.yaml lists first."""
    store_files: ClassVar[tuple[str, ...]] = ()
    """The files that its samples need beside samples.npy."""
    exports_onnx: ClassVar[bool] = True
    """Whether its samples are one array, as an ONNX graph takes them."""
    has_large_networks: ClassVar[bool] = False
    """Whether training its networks gains from half precision and from compiling."""

    @property
    def source(self) -> "type[Source]":
        return resolve_name(self.source_path)

    @property
    def inputs(self) -> "type[Inputs]":
        return resolve_name(self.inputs_path)

    def features(self, name: str) -> "type[Features]":
        return resolve_name(self.features_paths[name])

    @abstractmethod
    def describe(self, shape: Sequence[int]) -> str:
        """One stored sample's size, in words."""

    @abstractmethod
    def candidates(self, request: Request) -> list[Candidate]:
        """What `udg fit` tries, from the most preferred."""

    def trunk_for(self, schema: "Schema") -> str:
        """The published model that suits these samples, where `trunk` does not suit all."""
        return self.trunk

    def default_grid(self, settings: Settings, given: Collection[str]) -> dict[str, Any]:
        """The settings of further runs that `udg run` compares, where the user has listed no `methods`."""
        return {}

    def load_samples(self, path: Path) -> Any:
        """A store's samples, memory-mapped. Anything will do that can be indexed like the rows of an array."""
        return np.load(path, mmap_mode="r")

    def cells(self, samples: Any) -> np.ndarray | None:
        """The part of some stored samples that is a table: float32 (n, columns), with NaN for a missing cell.

        These are the first of the schema's `columns`.
        """
        return None

    def with_cells(self, samples: Any, cells: np.ndarray) -> Any:
        """The same samples with other `cells`, for explanations. The default suits samples that are nothing else."""
        return cells

    def are_blank(self, samples: Any) -> np.ndarray:
        """Which of some stored samples hold nothing at all, and so get no prediction."""
        return np.zeros(len(samples), bool)

    def previews(self, store: "Store", rows: np.ndarray) -> "list[Preview]":
        """These stored samples as a report shows them. Empty where they cannot be shown."""
        return []

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        """The settings that shape the prepared store. The source counts by its content, and not by its path."""
        values = pick(settings, DataSettings, TableSettings)
        unread = ("source", "digits", "angles", "sites", "look_strength")
        return {key: value for key, value in values.items() if key not in unread}

    def built_in_domains(self, settings: Settings) -> list[str]:
        """The domains of a built-in data set, which are known before anything is read."""
        return []

    def check(self, name: str, settings: Settings, is_frozen: bool, images_only: str) -> None:
        """Refuse what the method `name` cannot do on this kind. `images_only` is why it needs pixels, if it does."""
        if images_only:
            raise InputError(f"{name} cannot run on {self.noun}: {images_only}. Take it out of `methods`.")
        if settings.freeze and not self.trunk:
            raise InputError(f"`freeze` needs a published model, and there is none for {self.noun}. Leave it out.")
        if changed := pick_changed(settings, "input_size", "local_crops", *IMAGE_NETWORK_SETTINGS):
            raise InputError(f"`{min(changed)}` is for images, and not for {self.noun}. Leave it out.")
