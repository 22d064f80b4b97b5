"""The user's files or objects, as one kind of data reads them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from udgcli.datasets import formats
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.store import Schema
from udgcli.settings.data import SourceSettings

if TYPE_CHECKING:
    from udgcli.datasets.tables.new_rows import NewRows
    from udgcli.datasets.tables.table import Table

Preview = np.ndarray | str
"""A sample as a page shows it: a uint8 picture (channels, height, width), or text."""


@dataclass
class Location:
    """A path whose kind is still to be found."""

    path: Path
    settings: SourceSettings
    given: Collection[str]
    """The names of the settings that the user chose."""

    @property
    def is_table(self) -> bool:
        return formats.is_table(self.path.name)

    @cached_property
    def table(self) -> "Table":
        """Parsed once, however many kinds look at it."""
        from udgcli.datasets.tables.loading import Dialect, load_table
        from udgcli.datasets.tables.roles import expected_names

        settings = self.settings
        expected = [settings.smiles_column, "smiles", *expected_names(settings)]
        return load_table(self.path, Dialect(settings.sheet, settings.encoding), expected)


@dataclass
class Survey:
    """What a source holds, found without decoding its samples."""

    overrides: dict[str, Any]
    """Settings to write down. One that the user gave keeps the user's value."""
    domains: dict[str, int]
    """The number of samples, by the names that the store will have."""
    class_counts: dict[str, int]
    """The number of samples of each class. Empty where the labels are numbers."""
    labels: int
    notes: list[str]

    @classmethod
    def of(cls, overrides: dict[str, Any], catalogue: Catalogue, headline: str) -> "Survey":
        labels = [label for label in catalogue.labels if label]
        class_counts = {} if catalogue.has_numbers else dict(sorted(Counter(labels).items()))
        domains = dict(sorted(Counter(catalogue.domains).items()))
        return cls(overrides, domains, class_counts, len(labels), [headline, *catalogue.notices, *catalogue.gaps()])

    @property
    def classes(self) -> list[str]:
        return list(self.class_counts)


@dataclass(frozen=True)
class Listing:
    """New samples in the order in which they are read, unreadable ones too."""

    ids: list[str]
    rows: "NewRows | None" = None
    """The table that they come with."""
    labels: Sequence[str] = ()
    """Where there is no table: from class folders, and empty for none."""
    files: Iterable[str] = ()
    """The paths that a manifest points to, which no output may replace."""


class Source(ABC):
    """Samples of one kind. `origin` is a path or, for new samples, any object that the kind accepts."""

    shows_pictures: ClassVar[bool] = False
    """Whether `show` gives pictures, so that `udg suggest` can draw a contact sheet."""

    def __init__(self, origin: Any, schema: Schema, classes: Sequence[str] = ()) -> None:
        """New samples, to be read as those of `schema` were. `classes` are the model's."""
        self.origin, self.schema, self.classes = origin, schema, classes

    @classmethod
    @abstractmethod
    def recognises(cls, location: Location) -> bool:
        """Whether the path holds this kind of data."""

    @classmethod
    @abstractmethod
    def survey(cls, location: Location) -> Survey: ...

    @classmethod
    @abstractmethod
    def fingerprint(cls, settings: SourceSettings) -> str | None:
        """A hash of every file that the store depends on. None for a built-in data set."""

    @classmethod
    @abstractmethod
    def write(cls, settings: SourceSettings, samples_path: Path) -> Draft:
        """Settle how the training samples are read, and write them."""

    @property
    @abstractmethod
    def listing(self) -> Listing: ...

    @abstractmethod
    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], Any]]:
        """Chunks of ids, and of samples as a store holds them."""

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        """These samples, by id, as a page shows them."""
        return {}
