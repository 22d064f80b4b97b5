"""Time series in arrays, in a long table, or in one file for each recording."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.common.text import counted
from udgcli.datasets import formats, limits
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import DiskFile, Entry
from udgcli.datasets.files.manifest import listed_files
from udgcli.datasets.files.parquet import holds_images
from udgcli.datasets.files.walking import folder_files
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.roles import LABEL_NAMES, find_path_column
from udgcli.datasets.tables.table import Cells
from udgcli.kinds.files import FileSource
from udgcli.kinds.series import arrays, columns, units
from udgcli.kinds.series.folders import (
    FILE,
    are_recordings,
    bare_numbers,
    hold_labels,
    join_files,
    may_hold_a_recording,
    site_folders,
)
from udgcli.kinds.series.long_table import LongTable
from udgcli.kinds.series.recognition import long_table_columns
from udgcli.kinds.series.recordings import Recordings, is_unnamed
from udgcli.kinds.series.resampling import at_one_rate, common_step
from udgcli.kinds.series.summaries import channel_sizes
from udgcli.kinds.series.windows import Sample, cut, described_rows, padded, refuse_changing_labels, starts
from udgcli.kinds.source import Listing, Mismatch, Preview
from udgcli.settings.data import SeriesSettings

VALUES_IN_A_CHUNK = 2**21
MOST_VALUES, MOST_POINTS = 2**30, 200_000
"""In a store, and in one sample."""
MOST_MEASURED, MOST_MANIFEST_COLUMNS, FEW_LISTS = 1000, 8, 3
WANTED = "an .npz or .npy file, a long table, or a folder or archive with one table for each recording"


class SeriesSource(FileSource):
    """A sample is a recording, or under `window` a part of one."""

    sample_noun, has_previews = "recording", True
    kept_settings = (*FileSource.kept_settings, *SeriesSettings.model_fields)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._recognised: dict[str, str] = {}
        self._failures: dict[int, str] = {}

    def recognises(self) -> bool:
        path, settings = self.origin.path, self.settings
        if self._is_array:
            return path is not None
        if settings.window or settings.recording_column != "auto" or settings.time_column != "auto":
            return True
        if not self.origin.is_table:
            return self._holds_recordings()
        if (path and holds_images(path)) or (
            settings.path_column == "auto" and find_path_column(self.origin.table, settings)
        ):
            return False
        with suppress(InputError):
            # A table of measurements may also name the files that its rows came from.
            is_narrow = len(self.origin.table.columns) <= MOST_MANIFEST_COLUMNS or settings.path_column != "auto"
            if is_narrow and self._manifest and are_recordings(self._manifest[1], settings):
                return True
        if settings.path_column not in ("", "auto"):
            return False
        self._recognised = long_table_columns(self.origin.table, settings) or {}
        return bool(self._recognised)

    def _holds_recordings(self) -> bool:
        """Images may come with tables: a few lists beside their archives, a file of boxes each, or Parquet shards."""
        others = sum(formats.is_image(file.id) or formats.is_archive(file.id) for file in self.origin.files)
        if len(self._files) <= (others + FEW_LISTS if others else 1):
            return False
        first = self._files[0]
        are_shards = isinstance(first, DiskFile) and holds_images(Path(first.path))
        return not are_shards and are_recordings(self._files, self.settings)

    def guess(self, given: Collection[str]) -> dict[str, Any]:
        guesses: dict[str, Any] = self._recognised | self.guess_from_folders([file.id for file in self._files])
        self.settings = self.settings.model_copy(update=guesses)
        if (table := self.listing.table) is None:
            return guesses
        label, person = columns.label_column(table, self.settings), columns.person_column(table, self.settings)
        if label and "label_column" not in given and not any(map(table.find, LABEL_NAMES)):
            guesses["label_column"] = label
        if person and self.settings.domain_column == "auto" and not columns.site_column(table, self.settings):
            guesses["domain_column"] = person
            self.notices.append(f"No column names a site, so each '{person}' is one. `domain_column` changes that.")
        return guesses

    def headline(self) -> str:
        found, (count, length) = self._recordings, self.schema.shape
        names = "" if is_unnamed(found.channels) else f" ({quoted(found.channels)})"
        start = f"Found {counted(len(found.each), 'recording')} of {counted(count, 'channel')}{names}"
        if self.settings.window:
            return f"{start}, and cut them into {counted(len(self._samples), 'window')} of {length:,} points."
        shortest = min(self._samples[row].values.shape[1] for row in self.chosen)
        return f"{start} and {f'{shortest:,} to ' if shortest < length else ''}{length:,} points."

    def fingerprint(self) -> str | None:
        path, settings = self.origin.path, self.settings
        if path and path.is_dir():
            files = folder_files(path, settings.encoding, may_hold_a_recording)
            return hash_files(path, without_ignored(files, settings.ignore_files))
        if path is None:
            return None
        # A long table is not parsed for this.
        may_list_files = settings.path_column != "auto" or settings.recording_column == "auto"
        return hash_files(path, self._manifest[1] if may_list_files and self._manifest else [])

    def find(self) -> Listing:
        found, samples, files = self._recordings, self._samples, self._file_listing
        owners, ids = [sample.recording for sample in samples], [found.each[each.recording].name for each in samples]
        if self.settings.window:
            ids = [f"{name}@{start}" for name, start in zip(ids, self._starts, strict=True)]
        if files and files.table is not None:
            return replace(files, ids=ids, table=files.table.take(owners))
        if files and files.catalogue:
            return Listing(ids, catalogue=replace(files.catalogue.take(owners), ids=ids))
        settings = columns.as_trained(found.table, self.settings, self.trained)
        label = columns.label_column(found.table, settings)
        if label and not (self.trained or settings.window):
            refuse_changing_labels(found, label)
        table = found.table.take(described_rows(samples, found, label, bool(settings.window)))
        if files and label and not columns.site_column(table, settings):
            sites = site_folders([files.ids[owner] for owner in owners], set(table.columns[label].texts()))
            table = replace(table, columns=table.columns | ({"site": Cells.of(sites)} if sites else {}))
        return Listing(ids, table, columns=found.columns | ({"recording_column": FILE} if files else {}))

    def positions(self) -> dict[str, np.ndarray]:
        if not self.settings.window:
            return {}
        names = [self._recordings.each[sample.recording].name for sample in self._samples]
        return {"recording": np.array(names, object), "start": np.array(self._starts, object)}

    def describe(self) -> Catalogue:
        """The windows of one recording are a group, unless they are in a person's already."""
        catalogue, found = super().describe(), self._recordings
        site = columns.site_column(found.table, self.settings) or columns.person_column(found.table, self.settings)
        if self.listing.table is None and site and "domain" not in (self.layout or ""):
            domains = found.table.columns[site].take(described_rows(self._samples, found)).texts()
            catalogue = replace(catalogue, domains=domains).with_merged_names()
        owners = [str(sample.recording) for sample in self._samples]
        if self._is_array and (cut_from := self._cut_from()):
            owners = cut_from
        elif not self.settings.window:
            return catalogue
        groups = [
            group or f"\0{domain}\0{owner}"
            for group, domain, owner in zip(catalogue.groups, catalogue.domains, owners, strict=True)
        ]
        return replace(catalogue, groups=groups)

    def _cut_from(self) -> list[str]:
        """An array of windows may name the recording that each came from."""
        table, setting = self.listing.table, self.settings.recording_column
        assert table is not None
        named = columns.called(table, columns.RECORDING) if setting == "auto" else [setting] if setting else []
        return table.columns[table.require(named[0], "recording_column")].texts() if named else []

    @cached_property
    def chosen(self) -> np.ndarray:
        """Without the samples that hold no value."""
        rows = self.catalogue.rows_of_classes(self.settings.classes)
        self._refuse_failures(self.settings.skip_unreadable, "set `skip_unreadable: true`")
        rows = [row for row in rows if self._samples[row].recording not in self._failures]
        blank = [row for row in rows if np.isnan(self._samples[row].values).all()]
        if len(blank) == len(rows):
            raise InputError("Every recording is empty. Check the source.")
        if blank:
            names = some(self.listing.ids[row] for row in blank)
            self.notices.append(f"Left out {counted(len(blank), 'sample')} without any value: {names}.")
        return np.setdiff1d(rows, blank).astype(np.int64)

    def settle(self) -> Schema:
        samples, channels = [self._samples[row] for row in self.chosen], len(self._recordings.channels)
        length = max(2, self.settings.window, *(sample.values.shape[1] for sample in samples))
        what, remedy = f"The store, at {length:,} points for each sample,", "Set `window`, or a larger `hop`."
        limits.check_limit(what, len(samples) * channels * length, MOST_VALUES, "values", remedy)
        few = padded(_some_of(samples), 0)
        reading = {
            "channels": self._recordings.channels,
            "step": self._step,
            **channel_sizes(few),
            "sizes": units.usual_sizes(units.sizes(few)),
            "ignore_files": self.shared_globs,
            "recording_column": "auto",
            "time_column": "auto" if self.settings.time_column else "",
        }
        return Schema(kind="series", shape=[channels, length], reading=reading | self._recordings.columns)

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        channels, length = self.schema.shape
        if not self.trained:
            yield rows, padded([self._samples[row] for row in rows], length)
            return
        self._refuse_failures(skip_unreadable, "pass --skip-unreadable")
        rows = np.array([row for row in rows if self._samples[row].recording not in self._failures])
        self._compare(_some_of([self._samples[row] for row in rows]))
        longest = max(length, *(self._samples[row].values.shape[1] for row in rows))
        step = max(1, VALUES_IN_A_CHUNK // (channels * longest))
        for start in range(0, len(rows), step):
            yield rows[start : start + step], padded([self._samples[row] for row in rows[start : start + step]], length)

    def review(self, catalogue: Catalogue, samples: np.ndarray) -> None:
        sizes = units.sizes(samples)
        if (is_absent := np.isnan(sizes)).any():
            names = quoted(self._recordings.channels[place] for place in np.flatnonzero(is_absent.any(0)))
            self.notices.append(f"Samples that lack a whole channel ({names}): {is_absent.any(1).sum():,}.")
        if odd := units.odd_sites(sizes, *catalogue.domain_codes()):
            self.warnings.append(
                f"At {quoted(odd)}, a channel is far larger or smaller than at the other sites. Check its unit."
            )

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        from udgcli.kinds.series.traces import draw_traces

        wanted, reading = set(ids), self.schema.reading
        pairs = zip(self.listing.ids, self._samples, strict=True)
        return {name: draw_traces(sample.values, reading) for name, sample in pairs if name in wanted}

    def _compare(self, samples: list[Sample]) -> None:
        """New samples with the training samples."""
        stored, channels = padded(samples, self.schema.shape[1]), self.schema.reading["channels"]
        sizes = units.sizes(stored)
        if absent := np.flatnonzero(np.isnan(sizes).all(0)).tolist():
            names = quoted(channels[place] for place in absent)
            self.notices.append(f"Warning: {names} has no values, so the model goes by the other channels.")
        if far := units.far_channels(sizes, self.schema.reading["sizes"]):
            few = stored[:64]
            factors = np.array([far.get(place, 1) for place in range(len(channels))], np.float32)
            listed = some(f"'{channels[place]}' is {factor:.2g} times" for place, factor in far.items())
            message = f"{listed} its size in training, so it may be in another unit. Convert it to that of training."
            self.mismatches.append(Mismatch(message, [few, few / factors[:, None]]))

    def _refuse_failures(self, skip_unreadable: bool, remedy: str) -> None:
        if self._samples and self._failures:
            count, first = counted(len(self._failures), "file"), next(iter(self._failures.values()))
            if not skip_unreadable:
                raise InputError(f"Cannot read {count}. {first} To leave such files out, {remedy}.")
            self.notices.append(f"Skipped {count} that cannot be read. {first}")

    @cached_property
    def _starts(self) -> list[Any]:
        return starts(self._samples, self._recordings)

    @cached_property
    def _samples(self) -> list[Sample]:
        window, hop = self.settings.window, self.settings.hop
        if hop and not window:
            raise InputError("`hop` needs `window`. Set both, or neither.")
        pieces = at_one_rate(self._recordings.each, self._step, self.notices)
        points = [sum(len(piece.points) for piece in own) for own in pieces]
        if window and not self.trained and window > max(points):
            raise InputError(f"`window: {window}` is longer than any recording ({max(points):,} points). Lower it.")
        remedy = "Cut the recordings with `window`, and train with that."
        limits.check_limit("A sample", window or max(points), MOST_POINTS, "points", remedy)
        return cut(pieces, window, hop)

    @cached_property
    def _step(self) -> float | None:
        return self.trained.reading["step"] if self.trained else common_step(self._recordings.each)

    @cached_property
    def _recordings(self) -> Recordings:
        if self._is_array:
            return arrays.read_arrays(self.origin.path or self.origin.value, self.settings, self.trained, self.notices)
        if self._file_listing is None:
            return LongTable(self.origin.table, self.settings, self.trained).read()
        table, self._failures = join_files(self.entries, self.settings, self.notices)
        return LongTable(table, self.settings, self.trained, FILE).read()

    @cached_property
    def _file_listing(self) -> Listing | None:
        """Of the files, where each is one recording."""
        path = self.origin.path
        if self.trained and path and self.origin.is_table and bare_numbers(path) is not None:
            return self.listing_of_file(path)
        if self._manifest:
            return self.listing_of_table(self.origin.table, *self._manifest)
        if self._is_array or self.origin.is_table:
            return None
        if not self._files:
            raise InputError(f"{path or 'The input'} holds no time series. Give {WANTED}.")
        if not hold_labels(self._files, self.settings, self.trained):
            return self.listing_of_folders(self._files)
        self.entries = [self._files[row] for row in self._kept(self._files)]
        return Listing([file.id for file in self.entries])

    @cached_property
    def _manifest(self) -> tuple[str, list[Any]] | None:
        """The column of a table that lists one file for each recording, and those files."""
        path = self.origin.path
        if not (path and self.origin.is_table):
            return None
        table = self.origin.table
        for name, cells in table.columns.items():
            first = [] if cells.written is None else cells.written[:100].to_pylist()
            # A long table may name the file that each of its rows came from.
            if first and all(map(may_hold_a_recording, first)) and len(cells.text.unique()) == len(table):
                return name, listed_files(path, table, name, may_hold_a_recording)
        return None

    @property
    def _is_array(self) -> bool:
        path = self.origin.path
        return path.suffix.lower() in arrays.SUFFIXES if path else not self.origin.is_frame

    @cached_property
    def _files(self) -> list[Entry]:
        return [file for file in self.origin.files if may_hold_a_recording(file.id)]


def _some_of(samples: list[Sample]) -> list[Sample]:
    """A random part, which is enough to measure the channels' sizes."""
    count = min(MOST_MEASURED, max(20, 4 * VALUES_IN_A_CHUNK // max(sample.values.size for sample in samples)))
    return [samples[row] for row in np.random.default_rng(0).permutation(len(samples))[:count]]
