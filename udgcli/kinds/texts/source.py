"""Texts in a table's column, in files, or in a list."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.common.text import counted
from udgcli.datasets import formats
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import DiskFile, Entry
from udgcli.datasets.files.manifest import listed_files
from udgcli.datasets.files.parquet import holds_images
from udgcli.datasets.files.walking import folder_files
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.label_copies import check_label_copies
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.features import FeatureColumns, NoFeatures
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.roles import find_path_column
from udgcli.kinds.files import FileSource
from udgcli.kinds.source import Listing, Mismatch, Preview
from udgcli.kinds.texts import MULTILINGUAL_TRUNK
from udgcli.kinds.texts.columns import columns_of_new_rows, find_text_column, joined_columns, read_texts
from udgcli.kinds.texts.files import Unreadable, find_file_column, hold_words, is_text_file, read_text
from udgcli.kinds.texts.packed import PackedTexts
from udgcli.kinds.texts.words import are_english, count_words, tidy_text

TEXTS_IN_A_CHUNK = 1024
LONG_TEXT = 2000
# Shorter texts, such as "Great product!", repeat by chance.
WORDS_OF_A_COPY = 8
WANTED = "Give a table or JSON Lines with a column of texts, a folder or archive of .txt files, or a list of strings."


class TextSource(FileSource):
    sample_noun, has_previews = "text", True

    def recognises(self) -> bool:
        path, settings = self.origin.path, self.settings
        if not self.origin.is_table:
            # Images may come with a file of captions or boxes each.
            images = sum(formats.is_image(file.id) for file in self.origin.files)
            return len(self._files) > 2 * images and hold_words(self._files, settings.encoding)
        table = self.origin.table
        if settings.text_column != "auto":
            return bool(settings.text_column)
        if self._file_column and path:
            # A table of measurements may also name files, such as those that its rows came from.
            with suppress(InputError):
                return hold_words(listed_files(path, table, self._file_column, is_text_file), settings.encoding)
        if (path and holds_images(path)) or find_path_column(table, settings):
            return False
        return find_text_column(table, settings, is_sure=False) is not None

    def guess(self, given: Collection[str]) -> dict[str, Any]:
        return self.guess_from_folders([file.id for file in self._files])

    def headline(self) -> str:
        found = f"Found {counted(len(self.chosen), 'text')}"
        if self._text_columns:
            found += f" in {quoted(self._text_columns)}"
        if others := [column.name for column in self.schema.columns]:
            return (
                f"{found}, with the columns {quoted(others)}. `ignore_columns` leaves any out, and `dataset: table` "
                "reads no text."
            )
        return f"{found}."

    def find(self) -> Listing:
        path, value = self.origin.path, self.origin.value
        if path and self._is_one_text(path):
            self.notices.append(f"Read {path.name} as one text. For several, give a table or a folder.")
            return self.listing_of_file(path)
        if self.origin.is_table:
            return self._find_in_table()
        if self._files:
            return self.listing_of_folders(self._files)
        if path is None and _is_list(value):
            if all(isinstance(each, str) and is_text_file(each) for each in value):
                value = list(map(Path, value))
            self.entries = [_entry_of(each, row) for row, each in enumerate(value)]
            return Listing([str(row) for row in range(len(value))])
        raise InputError(f"{path or 'The source'} holds no texts. {WANTED}")

    def fingerprint(self) -> str | None:
        path, settings = self.origin.path, self.settings
        if path is None:
            return None
        if path.is_dir():
            files = folder_files(path, settings.encoding, is_text_file)
            return hash_files(path, without_ignored(files, settings.ignore_files))
        return hash_files(path, self.listed_files() if self.origin.is_table else [])

    @cached_property
    def chosen(self) -> np.ndarray:
        """Without the unreadable files, and the empty texts that have no other columns to go by."""
        rows = [row for row in self._rows_of_classes.tolist() if row in self._texts]
        empty = [row for row in rows if not self._texts[row]]
        if len(empty) == len(rows):
            raise InputError(f"{self._name} holds only empty texts. Check `source` and `text_column`.")
        if empty and self._features is None:
            self.notices.append(f"Left out {counted(len(empty), 'empty text')}: {self._ids(empty)}.")
            return np.setdiff1d(rows, empty)
        return np.array(rows, np.int64)

    def settle(self) -> Schema:
        is_english = are_english(list(self._texts.values()))
        if not is_english:
            self.notices.append(f"The texts are not all English, so `backbone: auto` is {MULTILINGUAL_TRUNK}.")
        reading: dict[str, Any] = {
            "text_columns": self._text_columns,
            "is_english": is_english,
            "smallest_category": self.settings.smallest_category,
            "ignore_files": self.shared_globs,
        }
        columns = self._features.columns if self._features else []
        if self._features:
            reading["decimal"] = self._features.mark
        return Schema(kind="texts", shape=[1 + len(columns)], columns=columns, reading=reading)

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, PackedTexts]]:
        if failures := self._read[1]:
            listed = some(f"{self.listing.ids[row]} ({reason})" for row, reason in failures.items())
            if not skip_unreadable:
                remedy = "pass --skip-unreadable" if self.trained else "set `skip_unreadable: true`"
                raise InputError(f"Cannot read {listed}. Correct or remove them, or {remedy}.")
            self.notices.append(f"Skipped {counted(len(failures), 'unreadable file')}: {listed}.")
        rows = np.array([row for row in rows.tolist() if row in self._texts], np.int64)
        if self.trained:
            self._compare(rows)
        for start in range(0, len(rows), TEXTS_IN_A_CHUNK):
            chunk = rows[start : start + TEXTS_IN_A_CHUNK]
            yield chunk, self._samples(chunk)

    def collect(self, path: Path | None) -> tuple[np.ndarray, PackedTexts]:
        texts = PackedTexts.joined([chunk for _, chunk in self.decode(self.chosen, self.settings.skip_unreadable)])
        if path:
            texts.save(path)
        return self.chosen, texts

    def digests(self, samples: PackedTexts) -> np.ndarray:
        """A long text is a copy whatever the other columns say."""
        is_long = [count_words(text[:200]) >= WORDS_OF_A_COPY for text in samples.texts]
        return np.where(is_long, PackedTexts.of(list(samples.texts)).digests(), np.arange(len(samples)))

    def review(self, catalogue: Catalogue, samples: PackedTexts) -> None:
        if long := sum(len(text) > LONG_TEXT for text in samples.texts):
            self.notices.append(
                f"Texts of over {LONG_TEXT:,} characters: {long:,}. A sentence encoder may read only their beginning."
            )
        if columns := self.schema.columns:
            requested = [column.name for column in columns if is_named(column.name, self.settings.feature_columns)]
            self.warnings += check_label_copies(catalogue, columns, samples.cells, requested)

    @property
    def has_cells(self) -> bool:
        return self._features is not None

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        listed, wanted = self.listing.ids, set(ids)
        return {listed[row]: text for row, text in self._texts.items() if listed[row] in wanted}

    def _find_in_table(self) -> Listing:
        table = self.origin.table
        if self._file_column:
            # A DataFrame's paths start from the current folder.
            files = listed_files(self.origin.path or Path("DataFrame"), table, self._file_column, is_text_file)
            return self.listing_of_table(table, self._file_column, files)
        if self.trained:
            table = table.with_empty_rows()
            return Listing([str(row) for row in range(len(table))], table)
        column = find_text_column(table, self.settings, is_sure=True)
        if column is None:
            raise InputError(f"{table.name} has no column of prose. Name the one to read in `text_column`.")
        return Listing([str(row) for row in range(len(table))], table, columns={"text_column": column})

    def _is_one_text(self, path: Path) -> bool:
        """A new .txt file is a table only if its header names the model's column."""
        if not (self.trained and path.is_file() and path.suffix.lower() == ".txt"):
            return False
        said = len(self.notices)
        with suppress(InputError):
            if any(map(self.origin.table.find, self._trained_columns)) or self._file_column:
                return False
        del self.notices[said:]
        return True

    def _samples(self, rows: np.ndarray) -> PackedTexts:
        texts, features = [self._texts[row] for row in rows.tolist()], self._features
        if features is None:
            return PackedTexts.of(texts)
        places = rows if self.trained else self._rows_of_classes.searchsorted(rows)
        return PackedTexts.of(texts, features.cells[places])

    def _compare(self, rows: np.ndarray) -> None:
        """Remark on how new texts differ from the training texts."""
        texts = self._texts
        if empty := [row for row in rows.tolist() if not texts[row]]:
            outcome = "Their other columns decide, if they have any" if self._features else "They get no prediction"
            self.notices.append(f"Some texts are empty ({len(empty):,}): {self._ids(empty)}. {outcome}.")
        if self.schema.reading["is_english"] and not are_english(list(texts.values())):
            self.notices.append("Warning: the model was trained on English texts, and many of these are not English.")
        for message, varied, alternatives in self._features.mismatches() if self._features else ():
            own = [texts.get(row, "") for row in varied.tolist()]
            self.mismatches.append(Mismatch(message, [PackedTexts.of(own, cells) for cells in alternatives]))

    @property
    def _texts(self) -> dict[int, str]:
        return self._read[0]

    @cached_property
    def _read(self) -> tuple[dict[int, str], dict[int, str]]:
        """By row: the texts, and why each of the other rows cannot be read."""
        table = self.listing.table
        if table is not None and self._text_columns:
            return dict(enumerate(read_texts(table, self._text_columns, self.settings))), {}
        texts, failures = {}, {}
        for row, entry in enumerate(self.entries):
            try:
                texts[row] = entry if isinstance(entry, str) else read_text(entry, self.settings.encoding)
            except Unreadable as error:
                failures[row] = str(error)
        return texts, failures

    @cached_property
    def _text_columns(self) -> list[str]:
        """Empty where the texts are files or a list."""
        table = self.listing.table
        if table is None or self.entries:
            return []
        if self.trained:
            return columns_of_new_rows(table, self._trained_columns)
        taken = [name for key, name in self.catalogue.reading.items() if key.endswith("_column") and name]
        return joined_columns(table, self.listing.columns["text_column"], taken, self.settings)

    @property
    def _trained_columns(self) -> list[str]:
        return self.schema.reading["text_columns"] or ["text"]

    @cached_property
    def _features(self) -> FeatureColumns | None:
        """The table's other columns, in every new row or in the training rows of the chosen classes."""
        table = self.listing.table
        if self.trained:
            columns = self.trained.columns
            if columns and table is None:
                names = quoted(column.name for column in columns)
                raise InputError(f"The model also reads {names}. Give a table that has them beside the texts.")
            return FeatureColumns.find(table, columns, self.reading) if columns and table is not None else None
        if table is None:
            return None
        rows, settings = self._rows_of_classes, self.settings
        own = filter(None, [*self._text_columns, find_file_column(table, settings)])
        settings = settings.model_copy(update={"ignore_columns": [*settings.ignore_columns, *own]})
        try:
            return FeatureColumns.choose(table.take(rows), self.catalogue.take(rows), settings)
        except NoFeatures:
            return None

    @cached_property
    def _rows_of_classes(self) -> np.ndarray:
        return np.asarray(self.catalogue.rows_of_classes(self.settings.classes), np.int64)

    @cached_property
    def _file_column(self) -> str | None:
        """Of a manifest. A table that holds the texts themselves may also name the files that they came from."""
        table, settings = self.origin.table, self.settings
        column = find_file_column(table, settings)
        if column is None or settings.path_column != "auto":
            return column
        if self.trained:
            return None if any(map(table.find, self._trained_columns)) else column
        return None if find_text_column(table, settings, is_sure=False) else column

    @cached_property
    def _files(self) -> list[Entry]:
        return [file for file in self.origin.files if is_text_file(file.id)]

    @property
    def _name(self) -> str:
        return self.origin.path.name if self.origin.path else "The source"

    def _ids(self, rows: Sequence[int]) -> str:
        return f"id {some((self.listing.ids[row] for row in rows), 5)}"


def _is_list(value: Any) -> bool:
    """A list, a tuple, or a Series or array of one dimension, that holds anything."""
    return (isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1) and len(value) > 0


def _entry_of(value: Any, row: int) -> Any:
    if isinstance(value, os.PathLike):
        return DiskFile(os.fspath(value), os.fspath(value))
    if isinstance(value, str):
        return tidy_text(value)
    # None, NaN and pandas's own missing value.
    if str(value) in ("None", "nan", "<NA>"):
        return ""
    raise InputError(f"Item {row} of the list is no string, but of the type {type(value).__name__}. {WANTED}")
