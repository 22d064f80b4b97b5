"""Images in folders, archives, manifests or Parquet, and the built-in digits."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.formats import is_table
from udgcli.datasets.names import words
from udgcli.datasets.source import source_path
from udgcli.kinds.images.digits import digit_styles, read_digits
from udgcli.kinds.images.files import folder_contents, is_manifest
from udgcli.kinds.images.mnist import find_idx_files, read_idx
from udgcli.kinds.images.new_images import read_new_images
from udgcli.kinds.images.new_listing import describe_new_images
from udgcli.kinds.images.reader import read_images
from udgcli.kinds.images.survey import survey_images
from udgcli.kinds.source import Listing, Location, Preview, Source, Survey
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import project_path

THUMBNAIL = 192


class ImageSource(Source):
    shows_pictures = True

    @classmethod
    def recognises(cls, location: Location) -> bool:
        return not is_manifest(location.path) or _holds_images(location.path) or bool(_guess_path_column(location))

    @classmethod
    def survey(cls, location: Location) -> Survey:
        path, settings = location.path, location.settings
        if is_manifest(path) and not _holds_images(path) and (column := _guess_path_column(location)):
            from udgcli.datasets.tables.survey import guess_roles, survey_rows

            roles = guess_roles(location.table, settings, column)
            overrides, catalogue = survey_rows(location.table, roles, settings, location.given)
            rows = catalogue.rows_of_classes(settings.classes)
            headline = f"Found a manifest of {len(rows):,} images in '{column}'. `dataset: table` reads it as a table."
            return Survey.of(overrides | {"path_column": column}, catalogue.take(rows), headline)
        _refuse_numbers(settings, path)
        overrides, catalogue = survey_images(path, settings)
        return Survey.of(overrides, catalogue, f"Found {len(catalogue.ids):,} images.")

    @classmethod
    def fingerprint(cls, settings: SourceSettings) -> str | None:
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

    @classmethod
    def write(cls, settings: SourceSettings, samples_path: Path) -> Draft:
        _refuse_numbers(settings, source_path(settings))
        return read_images(settings, samples_path)

    @cached_property
    def _opened(self) -> Any:
        if isinstance(self.origin, str | os.PathLike) and is_manifest(Path(self.origin)):
            from udgcli.kinds.images.manifest import open_manifest

            return open_manifest(Path(self.origin), self.schema.reading)
        return self.origin

    @cached_property
    def listing(self) -> Listing:
        found = describe_new_images(self._opened, self.schema.reading, self.classes, label_column="")
        files = [file.path for file in getattr(self._opened, "files", ())]
        return Listing(found.ids, found.rows, found.labels, files)

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], np.ndarray]]:
        return read_new_images(self._opened, self.schema.shape, self.schema.reading, skip_unreadable)

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        shape = [self.schema.shape[0], THUMBNAIL, THUMBNAIL]
        chunks = read_new_images(self._opened, shape, self.schema.reading, True, ids)
        return {name: pixels for names, chunk in chunks for name, pixels in zip(names, chunk, strict=True)}


class DigitSource(ImageSource):
    @classmethod
    def recognises(cls, location: Location) -> bool:
        with suppress(InputError):
            return bool(find_idx_files(location.path))
        return False

    @classmethod
    def survey(cls, location: Location) -> Survey:
        settings = location.settings
        _refuse_numbers(settings, None)
        labels = [str(label) for label in read_idx(find_idx_files(location.path)[1], dimensions=1)]
        labels = [label for label in labels if label in settings.classes or not settings.classes]
        styles = list(digit_styles(settings))
        return Survey(
            {"digits": "full"},
            {style: len(labels[position :: len(styles)]) for position, style in enumerate(styles)},
            dict(sorted(Counter(labels).items())),
            len(labels),
            [f"Found {len(labels):,} MNIST digits. `dataset` chooses their domains: mnist-c or rotated-mnist."],
        )

    @classmethod
    def fingerprint(cls, settings: SourceSettings) -> str | None:
        if settings.digits == "embedded" or not settings.source:
            return None
        return hash_json([hash_file(path) for path in find_idx_files(project_path(settings.source))])

    @classmethod
    def write(cls, settings: SourceSettings, samples_path: Path) -> Draft:
        _refuse_numbers(settings, None)
        return read_digits(settings, samples_path)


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


def _guess_path_column(location: Location) -> str | None:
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
        choose_features(trial, guess_roles(trial, settings, column), settings)
    except InputError:
        return column
    table.notices.append(f"'{column}' also names images beside the table. `dataset: images` reads those instead.")
    return None
