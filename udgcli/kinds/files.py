"""What the kinds of data share whose samples are files: in folders, in archives, or listed in a manifest."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from udgcli.common.errors import InputError
from udgcli.datasets.files.entries import DiskFile, Entry, file_name, system_name
from udgcli.datasets.files.folders import read_folders, read_new_folders
from udgcli.datasets.files.ignoring import general_globs, kept_rows
from udgcli.datasets.files.layout import unlabelled_folders
from udgcli.datasets.names import quoted
from udgcli.kinds.source import Listing, Source, Survey
from udgcli.settings.data import EVERY_COLUMN

if TYPE_CHECKING:
    from udgcli.datasets.tables.table import Table


class FileSource(Source):
    """A kind's `find` returns one of the `listing_of_` methods, which also note each sample's file in `entries`."""

    kept_settings: ClassVar[tuple[str, ...]] = (*Source.kept_settings, "ignore_files")

    entries: Sequence[Any] = ()
    """By row: an `Entry`, or a sample that was given as an object."""
    layout: str | None = None
    """What the folders were taken for, where they describe the training samples."""
    _is_layout_guessed = False
    shared_globs: Sequence[str] = ()
    """The part of `ignore_files` that a model may record, since it singles out no sample."""

    @property
    def stack(self) -> ExitStack:
        return self.origin.stack

    def guess_from_folders(self, ids: list[str]) -> dict[str, Any]:
        """For `guess`: folders such as `unlabelled` hold no class."""
        names = [] if self.settings.missing_values else unlabelled_folders(ids, self.settings.classes)
        return {"missing_values": {EVERY_COLUMN: names}} if names else {}

    def survey(self, given: Collection[str]) -> Survey:
        survey = super().survey(given)
        # Written down, `flat` would also ignore folders named after splits.
        if self.layout not in (None, "flat"):
            survey.overrides["layout"] = self.layout
        return survey

    def split_key(self) -> Callable[[str], str] | None:
        return file_name if self.entries else None

    @property
    def doubt(self) -> str:
        if self.layout != "domain" or not self._is_layout_guessed:
            return ""
        return (
            f"The folders {quoted(sorted(set(self.catalogue.domains)), 4)} could be classes or sites. For classes, "
            "pass `-S layout=class`, or sort the files into <site>/<class>/. For sites without labels, pass "
            "`-S layout=domain`."
        )

    def listing_of_folders(self, files: Sequence[Entry], lists: Sequence[Entry] = ()) -> Listing:
        """`lists` are the text files that may give the splits."""
        if self.settings.task == "regression" and not self.trained:
            raise InputError(
                "`task: regression` needs numbers as labels, and folders give classes. List the files in a manifest "
                "with a column of numbers, or set `task: classification`."
            )
        self.entries = [files[row] for row in self._kept(files)]
        if self.trained:
            catalogue = read_new_folders([file.id for file in self.entries], self.classes, self.settings)
        else:
            self._is_layout_guessed = self.settings.layout == "auto"
            self.entries, catalogue, self.layout = read_folders(self.entries, lists, self.settings, self.notices)
        return Listing(catalogue.ids, catalogue=catalogue)

    def listing_of_table(self, table: "Table", column: str, files: Sequence[Entry]) -> Listing:
        """The table has one row for each of the files, which `column` names or holds."""
        rows = self._kept(files)
        self.entries = [files[row] for row in rows]
        paths = [file.path for file in files if isinstance(file, DiskFile)]
        ids = [file.id for file in self.entries]
        return Listing(ids, table.take(rows), columns={"path_column": column}, files=paths)

    def listing_of_file(self, path: Path) -> Listing:
        self.entries = [DiskFile(system_name(path.name), str(path))]
        return Listing([system_name(path.name)])

    def listing_of_objects(self, samples: Sequence[Any]) -> Listing:
        """Samples from Python, among which a path stands for its file."""
        self.entries = [
            DiskFile(str(each), str(each)) if isinstance(each, str | os.PathLike) else each for each in samples
        ]
        return Listing([str(row) for row in range(len(samples))])

    def listed_files(self) -> list[DiskFile]:
        """Those of a manifest that `ignore_files` leaves."""
        if self.listing.table is None:
            return []
        return [entry for entry in self.entries if isinstance(entry, DiskFile)]

    def sites(self) -> Sequence[str]:
        """By row. For new samples, as far as their folders or their table show."""
        listing = self.listing
        if not self.trained:
            return self.catalogue.domains
        if listing.catalogue:
            return listing.catalogue.domains
        table = listing.table
        if table is not None and (column := table.find(self.trained.reading.get("domain_column") or "site")):
            return table.columns[column].texts()
        return [""] * len(listing.ids)

    def _kept(self, files: Sequence[Entry]) -> Sequence[int]:
        ids, globs = [file.id for file in files], self.settings.ignore_files
        self.shared_globs = general_globs(ids, globs)
        return kept_rows(ids, globs, self.notices)
