"""The one path from the user's files or objects to stored samples, for the survey, for training and for new samples.

A kind of data says whether a source is its own (`recognises`), which samples that holds (`find`), how they are to be
read (`settle`) and what they are as arrays (`decode`). The rest is written once, here.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from udgcli.common.arrays import save_array
from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files
from udgcli.datasets.groups import digest, spanning_warnings, with_copies_grouped, with_groups_in_one_split
from udgcli.datasets.names import quoted
from udgcli.datasets.source import source_path
from udgcli.datasets.spellings import match_classes, renamed
from udgcli.datasets.splits import draw_splits
from udgcli.datasets.store import TRAIN, Schema
from udgcli.kinds.origin import Origin
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import build_settings

if TYPE_CHECKING:
    from udgcli.datasets.tables.new_rows import NewRows
    from udgcli.datasets.tables.row_keys import RowKeys
    from udgcli.datasets.tables.table import Table

Preview = np.ndarray | str
"""A sample as a page shows it: a uint8 picture (channels, height, width), or text."""


@dataclass
class Listing:
    """A source's samples, unreadable ones too. A sample's *row* is its position in `ids`."""

    ids: list[str]
    table: "Table | None" = None
    """The table that comes with them, with one row for each. It gives their sites, labels, splits and groups."""
    catalogue: Catalogue | None = None
    """Where no table does that: what their folders say."""
    columns: dict[str, str] = field(default_factory=dict)
    """The table's columns that hold the samples themselves, by the setting that names each, such as `path_column`."""
    files: Collection[str] = ()
    """The paths that a manifest points to, which no output may replace."""
    rows: "NewRows | None" = None
    """For new samples: `table`, as the model reads its labels. `Source` fills it in."""

    @property
    def labels(self) -> Sequence[str]:
        """From folders, and empty for none."""
        return self.catalogue.labels if self.catalogue else ()


@dataclass
class Survey:
    """What a source holds, found without decoding its samples."""

    source: "Source"
    """Still open, so that a store can be made from it without reading anything again."""
    overrides: dict[str, Any]
    """Settings to write down. One that the user gave keeps the user's value."""
    domains: dict[str, int]
    """The number of samples, by the names that the store will have."""
    class_counts: dict[str, int]
    """The number of samples of each class. Empty where the labels are numbers."""
    labels: int
    notes: list[str]

    @classmethod
    def of(cls, source: "Source", overrides: dict[str, Any], catalogue: Catalogue, headline: str) -> "Survey":
        labels = [label for label in catalogue.labels if label]
        class_counts = {} if catalogue.has_numbers else dict(sorted(Counter(labels).items()))
        domains = dict(sorted(Counter(catalogue.domains).items()))
        notes = list(dict.fromkeys([headline, *catalogue.notices, *catalogue.gaps()]))
        return cls(source, overrides, domains, class_counts, len(labels), notes)

    @property
    def classes(self) -> list[str]:
        return list(self.class_counts)


@dataclass
class Mismatch:
    """A way in which new samples differ from the training samples so much that a prediction could be nonsense."""

    message: str
    """The cause and the remedy."""
    alternatives: Sequence[Any] = ()
    """A few of the stored samples, several times over, with the faulty part as it might have been in training. A
    model that answers them all alike does not rely on that part. Where there are none, every model does."""


class Source(ABC):
    """Samples of one kind, opened once."""

    sample_noun: ClassVar[str] = "row"
    """As in "3 rows occur at two sites"."""
    kept_settings: ClassVar[tuple[str, ...]] = ("encoding", "sheet", "missing_values", "keep_codes", "rename_values")
    """The settings that the schema's `reading` records, and under which new samples are opened."""
    has_previews: ClassVar[bool] = False
    """Whether `show` gives enough to label a sample by, so that `udg suggest` writes a contact sheet."""

    def __init__(
        self,
        origin: Any,
        trained: Schema | None = None,
        classes: Sequence[str] = (),
        settings: SourceSettings | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> None:
        """Training samples come with `settings`, and new samples with the model's schema and classes.

        `changes` are the user's to the `kept_settings` of new samples, as `-S` spells them.
        """
        if settings is None:
            settings = _changed_settings(trained.reading if trained else {}, changes or {}, self.kept_settings)
        self.origin = origin if isinstance(origin, Origin) else Origin(origin, settings, trained)
        self.trained, self.classes, self.settings = trained, classes, settings
        self.notices = self.origin.notices
        """For the terminal, so they may name samples."""
        self.warnings: list[str] = []
        """For cards and reports too, so they give counts and never name a sample."""
        self.mismatches: list[Mismatch] = []
        """`decode` adds to them before it yields the chunk of new samples that shows one."""

    @classmethod
    def of(cls, settings: SourceSettings) -> Self:
        """The training samples that the `source` setting names."""
        return cls(source_path(settings), settings=settings)

    # What every kind defines.

    @abstractmethod
    def recognises(self) -> bool:
        """Whether the origin holds this kind of data."""

    @abstractmethod
    def find(self) -> Listing:
        """List the samples without decoding them."""

    @abstractmethod
    def settle(self) -> Schema:
        """Decide from the `chosen` training samples how they, and all later ones, are read."""

    @abstractmethod
    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, Any]]:
        """Chunks of the rows that can be read under `schema`, with their samples as a store holds them."""

    # What a kind may change.

    def guess(self, given: Collection[str]) -> dict[str, Any]:
        """Settings that the source calls for, before it is listed. `given` names those that the user chose."""
        return {}

    def headline(self) -> str:
        """The survey's first line."""
        return f"Found {len(self.chosen):,} {self.sample_noun}s."

    def fingerprint(self) -> str | None:
        """A hash of every file that the store depends on. None where there are no files."""
        return hash_files(self.origin.path) if self.origin.path else None

    def describe(self) -> Catalogue:
        """The site, label, split and group of each listed training sample."""
        listing = self.listing
        if listing.table is None:
            catalogue = listing.catalogue or Catalogue.of(listing.ids)
            self.notices += [] if catalogue.notices is self.notices else catalogue.notices
            if self.settings.rename_values:
                catalogue = replace(catalogue, labels=self._renamed(catalogue.labels), notices=self.notices)
                catalogue = catalogue.with_merged_names()
        else:
            from udgcli.datasets.tables.roles import find_roles, read_catalogue

            roles = find_roles(listing.table, self.settings, is_manifest="path_column" in listing.columns)
            catalogue = read_catalogue(listing.table, roles, self.settings, listing.columns.values())
            catalogue.ids = listing.ids
            catalogue.reading |= listing.columns
        catalogue.notices = self.notices
        return catalogue

    def collect(self, path: Path | None) -> tuple[np.ndarray, Any]:
        """Decode the `chosen` samples, and write them to `path` if there is one. Returns their rows, and them."""
        rows, chunks = zip(*self.decode(self.chosen, self.settings.skip_unreadable), strict=True)
        samples = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        if path:
            save_array(path, samples)
        return np.concatenate(rows), samples

    def digests(self, samples: Any) -> np.ndarray:
        """A number for each collected sample, which only its copies share."""
        return np.array([digest(sample) for sample in samples], np.int64)

    def review(self, catalogue: Catalogue, samples: Any) -> None:  # noqa: B027 (it is optional)
        """Refuse, or remark on, the collected samples beside their labels."""

    def split_key(self) -> Callable[[str], str] | None:
        """From an id to the name by which its split is drawn. Without one, that goes by its place in its domain."""
        return None

    @property
    def doubt(self) -> str:
        """Where the samples seem to have no labels but may well have: the cause, and the remedy."""
        return ""

    @property
    def has_cells(self) -> bool:
        """Whether the samples come with a table's other columns, where a kind gives those members of their own."""
        return False

    def positions(self) -> dict[str, np.ndarray]:
        """Where samples are parts of something larger: columns, by row, that follow `id` in every output."""
        return {}

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        """These samples, by id, as a page shows them."""
        return {}

    # What is found once.

    @cached_property
    def listing(self) -> Listing:
        listing = self.find()
        if self.trained and listing.table is not None:
            from udgcli.datasets.tables.new_rows import NewRows

            listing.rows = NewRows(listing.table, self.reading)
        elif self.trained and listing.catalogue:
            labels = self._renamed(listing.catalogue.labels)
            listing.catalogue.labels = match_classes(labels, self.classes, self.notices)
        return listing

    def _renamed(self, labels: list[str]) -> list[str]:
        """The names of class folders, under `rename_values`."""
        if others := self.settings.rename_values.keys() - {"label", self.reading.get("label_column")}:
            self.notices.append(
                f"`rename_values` has no effect on {quoted(sorted(others))}: folders have only `label`."
            )
        renamings = self.settings.rename_values
        return renamed(labels, renamings.get("label") or renamings.get(self.reading.get("label_column", ""), {}))

    @property
    def reading(self) -> dict[str, Any]:
        """The model's record of how samples are read, under this source's settings."""
        return (self.trained.reading if self.trained else {}) | self.settings.model_dump(include={*self.kept_settings})

    @cached_property
    def catalogue(self) -> Catalogue:
        return self.describe()

    @cached_property
    def chosen(self) -> np.ndarray:
        """The rows of the training samples that the `classes` setting keeps."""
        return np.asarray(self.catalogue.rows_of_classes(self.settings.classes), np.int64)

    @cached_property
    def schema(self) -> Schema:
        return self.trained or self.settle()

    def row_keys(self) -> "RowKeys | None":
        """Where an id is only the number of a table's row: a way to find that row again after the table is sorted."""
        listing = self.listing
        if listing.table is None or listing.ids != [str(row) for row in range(len(listing.table))]:
            return None
        from udgcli.datasets.tables.row_keys import RowKeys

        features = (listing.table.find(column.name) for column in self.schema.columns)
        columns = [*listing.columns.values(), *filter(None, features)]
        return RowKeys(listing.table, columns, is_trained=self.trained is not None) if columns else None

    # The three uses.

    def survey(self, given: Collection[str]) -> Survey:
        """Guess the settings that the user left open, and go on under them."""
        overrides = self.guess(given)
        self.settings = self.settings.model_copy(update=overrides)
        if (table := self.listing.table) is not None:
            from udgcli.datasets.tables.survey import guess_columns

            overrides |= self.listing.columns | guess_columns(table, self.settings, given, self.listing.columns)
            self.settings = self.settings.model_copy(update=overrides)
            reading = self.catalogue.reading
            overrides |= {key: name for key, name in reading.items() if key.endswith("_column") and name}
        headline = self.headline()
        return Survey.of(self, overrides, self.catalogue.take(self.chosen), headline)

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        """What a store records of the training samples, and the samples. They are written to `path` if there is one."""
        rows, samples = self.collect(path)
        catalogue, settings = self.catalogue.take(rows), self.settings
        catalogue.check_codings(settings.classes)
        self.review(catalogue, samples)
        catalogue = with_groups_in_one_split(with_copies_grouped(catalogue, self.digests(samples), self.sample_noun))
        splits = [TRAIN] * len(rows)
        if settings.splits:
            splits = draw_splits(catalogue, settings.data_seed, self.split_key())
        draft = Draft(
            self.schema.kind,
            catalogue.ids,
            catalogue.domains,
            catalogue.labels,
            splits,
            self.schema.columns,
            reading=catalogue.reading | self.reading | self.schema.reading,
            notices=list(dict.fromkeys(self.notices + catalogue.gaps())),
            warnings=self.warnings + catalogue.warnings + spanning_warnings(catalogue),
            groups=catalogue.groups,
            shape=tuple(self.schema.shape),
        )
        return draft, samples

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], Any]]:
        """New samples in chunks: their ids, and the samples as a store holds them."""
        ids = self.listing.ids
        for rows, samples in self.decode(np.arange(len(ids)), skip_unreadable):
            self._tell()
            yield [ids[row] for row in rows], samples
        self._tell()

    def _tell(self) -> None:
        while self.notices:
            notice(self.notices.pop(0))


def _changed_settings(reading: Mapping[str, Any], changes: Mapping[str, Any], kept: Sequence[str]) -> SourceSettings:
    """The `kept` settings that a model recorded, under the user's changes. Spellings add to the recorded ones."""
    values = {key: reading[key] for key in kept if key in reading}
    keys = {key.partition(".")[0] for key in changes}
    if others := sorted(keys - set(kept)):
        raise InputError(f"A model cannot change `{others[0]}`. To read new samples, it takes only: {', '.join(kept)}.")
    changed = build_settings(changes).model_dump(include=keys) if changes else {}
    for key, value in changed.items():
        earlier = values.get(key, {})
        if key == "rename_values":
            value = earlier | {name: earlier.get(name, {}) | renaming for name, renaming in value.items()}
        elif key == "missing_values":
            value = earlier | {name: earlier.get(name, []) + spellings for name, spellings in value.items()}
        values[key] = value
    return SourceSettings(**values)
