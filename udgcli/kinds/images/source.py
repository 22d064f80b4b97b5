"""Images in folders, archives, manifests or Parquet, and the built-in digits."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.formats import is_table
from udgcli.datasets.names import words
from udgcli.datasets.source import source_path
from udgcli.datasets.store import Schema
from udgcli.kinds.images.digits import digit_styles, read_digits
from udgcli.kinds.images.files import folder_contents, is_manifest
from udgcli.kinds.images.mnist import find_idx_files, read_idx
from udgcli.kinds.images.new_images import read_new_images
from udgcli.kinds.images.new_listing import describe_new_images
from udgcli.kinds.images.reader import read_images
from udgcli.kinds.images.survey import survey_images
from udgcli.kinds.origin import Origin
from udgcli.kinds.source import Listing, Preview, Source, Survey
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import project_path

THUMBNAIL = 192


class ImageSource(Source):
    shows_pictures = True

    def recognises(self) -> bool:
        location = self.origin
        if location.path is None:
            return False
        return not is_manifest(location.path) or _holds_images(location.path) or bool(_guess_path_column(location))

    def survey(self, given: Collection[str]) -> Survey:
        location = self.origin
        path, settings = location.path, location.settings
        if is_manifest(path) and not _holds_images(path) and (column := _guess_path_column(location)):
            from udgcli.datasets.tables.survey import guess_roles, survey_rows

            roles = guess_roles(location.table, settings, column)
            overrides, catalogue = survey_rows(location.table, roles, settings, given)
            rows = catalogue.rows_of_classes(settings.classes)
            headline = f"Found a manifest of {len(rows):,} images in '{column}'. `dataset: table` reads it as a table."
            return Survey.of(self, overrides | {"path_column": column}, catalogue.take(rows), headline)
        _refuse_numbers(settings, path)
        overrides, catalogue = survey_images(path, settings)
        return Survey.of(self, overrides, catalogue, f"Found {len(catalogue.ids):,} images.")

    def fingerprint(self) -> str | None:
        settings = self.settings
        source = source_path(settings)
        if source.is_dir():
            contents = folder_contents(source, settings.encoding)
            images = without_ignored(contents.images, settings.ignore_files)
            lists = contents.lists if settings.split_lists else []
            return hash_files(source, images + contents.archives + contents.shards + lists)
        if not is_manifest(source):
            return hash_files(source)
        # Imported on demand, here and below: only a manifest needs the table libraries.
        from udgcli.kinds.images.manifest import read_manifest

        return hash_files(source, without_ignored(read_manifest(source, settings)[0], settings.ignore_files))

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        settings = self.settings
        _refuse_numbers(settings, source_path(settings))
        return read_images(settings, path), None

    @cached_property
    def _opened(self) -> Any:
        if self.origin.path and is_manifest(self.origin.path):
            from udgcli.kinds.images.manifest import open_manifest

            return open_manifest(self.origin.path, self.schema.reading)
        return self.origin.value

    def settle(self) -> Schema:
        raise NotImplementedError

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, Any]]:
        raise NotImplementedError

    def find(self) -> Listing:
        found = describe_new_images(self._opened, self.schema.reading, self.classes, label_column="")
        files = [file.path for file in getattr(self._opened, "files", ())]
        return Listing(found.ids, catalogue=Catalogue.of(found.ids, found.labels), files=files, rows=found.rows)

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], np.ndarray]]:
        return read_new_images(self._opened, self.schema.shape, self.schema.reading, skip_unreadable)

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        shape = [self.schema.shape[0], THUMBNAIL, THUMBNAIL]
        chunks = read_new_images(self._opened, shape, self.schema.reading, True, ids)
        return {name: pixels for names, chunk in chunks for name, pixels in zip(names, chunk, strict=True)}


class DigitSource(ImageSource):
    @classmethod
    def of(cls, settings: SourceSettings) -> Self:
        return cls(None, settings=settings)

    def recognises(self) -> bool:
        location = self.origin
        if location.path is None:
            return False
        with suppress(InputError):
            return bool(find_idx_files(location.path))
        return False

    def survey(self, given: Collection[str]) -> Survey:
        location = self.origin
        settings = location.settings
        _refuse_numbers(settings, None)
        labels = [str(label) for label in read_idx(find_idx_files(location.path)[1], dimensions=1)]
        labels = [label for label in labels if label in settings.classes or not settings.classes]
        styles = list(digit_styles(settings))
        return Survey(
            self,
            {"digits": "full"},
            {style: len(labels[position :: len(styles)]) for position, style in enumerate(styles)},
            dict(sorted(Counter(labels).items())),
            len(labels),
            [f"Found {len(labels):,} MNIST digits. `dataset` chooses their domains: mnist-c or rotated-mnist."],
        )

    def fingerprint(self) -> str | None:
        settings = self.settings
        if settings.digits == "embedded" or not settings.source:
            return None
        return hash_json([hash_file(path) for path in find_idx_files(project_path(settings.source))])

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        settings = self.settings
        _refuse_numbers(settings, None)
        return read_digits(settings, path), None


def _refuse_numbers(settings: SourceSettings, source: Path | None) -> None:
    """Only a manifest or Parquet can give numbers as labels. The digits have no `source`."""
    if settings.task == "regression" and not (source and (is_table(source.name) or any(source.rglob("*.parquet")))):
        raise InputError(
            f"`task: regression` needs numbers as labels, and {'folders' if source else 'digits'} give "
            "classes. Set `source` to a table or a manifest with a column of numbers, or `task: classification`."
        )


def _holds_images(path: Path) -> bool:
    from udgcli.kinds.images.parquet import holds_images

    return holds_images(path)


def _guess_path_column(location: Origin) -> str | None:
    from udgcli.datasets.tables.features import choose_features
    from udgcli.datasets.tables.roles import find_path_column
    from udgcli.datasets.tables.survey import guess_roles
    from udgcli.kinds.images.manifest import IMAGE_WORDS, find_stem_column

    table, settings = location.table, location.settings
    if column := find_path_column(table, settings):
        return column
    column = find_stem_column(location.path, table)
    if column is None or settings.dataset == "images" or IMAGE_WORDS & set(words(column)):
        return column
    # A plain id may only link a table of measurements to pictures of the same samples.
    trial = replace(table, notices=[])
    try:
        choose_features(trial, guess_roles(trial, settings, column).names(), settings)
    except InputError:
        return column
    table.notices.append(f"'{column}' also names images beside the table. `dataset: images` reads those instead.")
    return None
