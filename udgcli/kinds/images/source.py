"""Images in folders, archives, manifests or Parquet, or given from Python."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.files.ignoring import is_ignored, mask_globs, mask_warnings
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.formats import is_archive, is_table
from udgcli.datasets.splits import pool_held_out
from udgcli.datasets.store import Schema
from udgcli.kinds.files import FileSource
from udgcli.kinds.images import colour, decoding
from udgcli.kinds.images.conventions import Conventions
from udgcli.kinds.images.depths import Depths
from udgcli.kinds.images.files import Contents, find_images, folder_contents, is_image_parquet
from udgcli.kinds.images.pixels import Picture, Recipe
from udgcli.kinds.images.ranges import Ranges
from udgcli.kinds.images.reader import Reader
from udgcli.kinds.images.sample_file import SampleFile, check_space
from udgcli.kinds.source import Listing, Mismatch, Preview

if TYPE_CHECKING:
    from udgcli.datasets.files.parquet import Shards

SMALLEST_SIZE, THUMBNAIL = 16, 192
IMAGES_MEASURED = 1000
CHUNK_BYTES = 2**25
WANTED = "an image file, a folder, an archive, a manifest, or a list of images or their paths"


class ImageSource(FileSource):
    sample_noun, has_previews = "image", True
    kept_settings = (*FileSource.kept_settings, "pixel_range", "resize", "bands")

    _shards: "Shards | None" = None

    def recognises(self) -> bool:
        if self.origin.path is None:
            return False
        if not self._is_manifest:
            return True
        # Imported on demand, here and below: only a manifest or Parquet needs the table libraries.
        from udgcli.kinds.images.manifest import lists_images

        return lists_images(self.origin.path, self.origin.table, self.settings)

    def guess(self, given: Collection[str]) -> dict[str, Any]:
        if self._is_manifest:
            return {}
        ids = [entry.id for entry in self._contents.images]
        masks = [] if self.settings.ignore_files else mask_globs(ids)
        return self.guess_from_folders(ids) | ({"ignore_files": masks} if masks else {})

    def headline(self) -> str:
        if self._is_manifest:
            column = self.listing.columns["path_column"]
            return (
                f"Found a manifest of {len(self.chosen):,} images in '{column}'. `dataset: table` reads it as a table."
            )
        return super().headline()

    def find(self) -> Listing:
        path = self.origin.path
        if path is None:
            return self.listing_of_objects(_given_images(self.origin.value))
        if self._is_manifest:
            from udgcli.kinds.images.manifest import listed_images

            table = self.origin.table
            return self.listing_of_table(table, *listed_images(path, table, self.settings, self.trained))
        if self.trained and not (path.is_dir() or is_archive(path.name) or is_table(path.name)):
            return self.listing_of_file(path)
        if self._contents.shards:
            return self._listing_of_shards()
        images = self._contents.images
        return self.listing_of_folders(self._without_masks(images) if self.trained else images, self._contents.lists)

    def describe(self) -> Catalogue:
        catalogue = super().describe()
        splits = self._shards.splits() if self._shards and self.settings.split_column == "auto" else {}
        if splits and not any(catalogue.splits):
            catalogue.splits = pool_held_out(catalogue.domains, [splits[name] for name in catalogue.ids])
            self.notices.append("Took the splits from the names of the Parquet files.")
        return catalogue

    def fingerprint(self) -> str | None:
        path, settings = self._path, self.settings
        if path.is_dir():
            contents = folder_contents(path, settings.encoding)
            images = without_ignored(contents.images, settings.ignore_files)
            lists = contents.lists if settings.split_lists else []
            return hash_files(path, images + contents.archives + contents.shards + lists)
        return hash_files(path, self.listed_files() if self._is_manifest else [])

    def settle(self) -> Schema:
        size = self.settings.image_size
        if size == "auto":
            side = self.median_side()
            size = min(max(side, SMALLEST_SIZE), self.settings.largest_auto_size)
            self.notices.append(f"`image_size: auto` chose {size} pixels: the images' median shorter side is {side}.")
        reading = {"conventions": asdict(Conventions()), "ignore_files": self.shared_globs}
        return Schema(kind="images", shape=[1 if self.settings.channels == 1 else 3, size, size], reading=reading)

    def median_side(self) -> int:
        """Of the training images' shorter sides."""
        rows = self.chosen[:: math.ceil(len(self.chosen) / IMAGES_MEASURED)].tolist()
        recipe = Recipe(SMALLEST_SIZE, 1, bands=self.settings.bands)

        def shorter_side(row: int) -> int | decoding.Unreadable:
            return decoding.with_image(self.entries[row], "", recipe, lambda image, _: min(image.size))

        sides = [side for side in decoding.in_parallel(shorter_side, rows) if isinstance(side, int)]
        return median_low(sides or [SMALLEST_SIZE])

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        reader, rows_in_chunk = self._reader, max(1, CHUNK_BYTES // math.prod(self.schema.shape))
        chunk: dict[int, np.ndarray] = {}
        grey = colour.GreyImages(self.schema.reading.get("saturation", 0))
        for row, picture in reader.read(rows.tolist(), self._recipe()):
            # After a failure that will stop the command, the rest are only checked.
            if skip_unreadable or not reader.failures:
                chunk[row] = picture.pixels
            if len(chunk) == rows_in_chunk:
                yield self._checked(chunk, grey)
                chunk = {}
        remedy = "pass --skip-unreadable" if self.trained else "set `skip_unreadable: true`"
        self.notices += decoding.report_unreadable(reader.failures, len(rows), skip_unreadable, remedy)
        if chunk:
            yield self._checked(chunk, grey)
        self.notices += reader.remarks() + grey.notices()

    def collect(self, path: Path | None) -> tuple[np.ndarray, Any]:
        """The samples go straight to the file, so that memory does not grow with them."""
        if path is None:
            return super().collect(None)
        shape, has_colour = self.schema.shape, False
        kept: list[int] = []
        check_space(path.parent, len(self.chosen) * math.prod(shape))
        with path.open("w+b") as file:
            samples = SampleFile(file, len(self.chosen), (shape[0], shape[1], shape[2]))
            for rows, chunk in self.decode(self.chosen, self.settings.skip_unreadable):
                samples.write(len(kept), chunk)
                kept += rows.tolist()
                has_colour = has_colour or bool((chunk != chunk[:, :1]).any())
            if self.settings.channels == "auto":
                shape[0] = 3 if has_colour else 1
                reason = "some images have" if has_colour else "none has"
                self.notices.append(f"`channels: auto` chose {shape[0]}: {reason} colour.")
            samples.keep(len(kept), shape[0])
        return np.array(kept), np.load(path, mmap_mode="r")

    def digests(self, samples: Any) -> np.ndarray:
        """Images of one flat colour are equal by chance, and no copies."""
        digests = super().digests(samples)
        digests[self._reader.flat_places] = self._reader.flat_places
        return digests

    def review(self, catalogue: Catalogue, samples: Any) -> None:
        self.schema.reading["depths"] = self._reader.depths().model_dump(mode="json")
        self.schema.reading["saturation"] = colour.telling_saturation(samples, catalogue)
        self.warnings += mask_warnings(catalogue.ids)

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        listed, wanted = self.listing.ids, set(ids)
        rows = [row for row, name in enumerate(listed) if name in wanted]
        pictures = zip(rows, self._reader.pictures(rows, replace(self._recipe(), size=THUMBNAIL)), strict=True)
        return {listed[row]: picture.pixels for row, picture in pictures if isinstance(picture, Picture)}

    @property
    def _path(self) -> Path:
        if self.origin.path is None:
            raise InputError("Images for training must be files. Give a folder, an archive or a manifest.")
        return self.origin.path

    @cached_property
    def _is_manifest(self) -> bool:
        return self.origin.is_table and self._path.is_file() and not is_image_parquet(str(self._path))

    @cached_property
    def _contents(self) -> Contents[Entry]:
        return find_images(self._path, self.settings.encoding, self.stack, self.notices)

    def _listing_of_shards(self) -> Listing:
        from udgcli.datasets.files.parquet import list_shards

        settings = self.settings
        wanted = self.trained.reading.get("path_column", "auto") if self.trained else settings.path_column
        shards = self._shards = list_shards(self._contents.shards, wanted, self.stack, is_required=not self.trained)
        shards.table.notices = self.notices
        label = shards.label_column
        if self.trained and label and not self.trained.reading.get("label_column"):
            self.trained = self.trained.model_copy(update={"reading": self.trained.reading | {"label_column": label}})
        elif not self.trained and label and settings.label_column == "auto" and label != settings.domain_column:
            self.settings = settings.model_copy(update={"label_column": label})
            self.notices.append(f"`label_column: auto` chose '{label}'.")
        if not self.trained and settings.domain_column in ("auto", "domain"):
            shards.add_domains()
        return self.listing_of_table(shards.table, shards.image_column, shards.entries)

    def _without_masks(self, images: list[Entry]) -> list[Entry]:
        """A folder that is named after one of the model's classes holds no masks."""
        globs = mask_globs([image.id for image in images])
        globs = [glob for glob in globs if not any(is_ignored(f"{name}/", [glob]) for name in self.classes)]
        kept = [image for image in images if not is_ignored(image.id, globs)] if globs else images
        if len(kept) < len(images):
            self.notices.append(
                f"Left out {len(images) - len(kept):,} files that look like masks of the others: {globs}."
            )
        return kept

    def _recipe(self) -> Recipe:
        (channels, size, _), settings = self.schema.shape, self.settings
        conventions = Conventions(**self.schema.reading.get("conventions", {}))
        return Recipe(size, channels, settings.resize, settings.bands, conventions)

    @cached_property
    def _reader(self) -> Reader:
        ids, asked = self.listing.ids, self.settings.pixel_range
        depths = Depths(**self.trained.reading.get("depths", {})) if self.trained else None
        ranges = None if asked == "each" else Ranges(None if asked == "auto" else (asked[0], asked[1]), depths)
        rows = range(len(ids)) if self.trained else self.chosen.tolist()
        return Reader(self.entries, ids, self.sites(), rows, ranges)

    def _checked(self, chunk: dict[int, np.ndarray], grey: colour.GreyImages) -> tuple[np.ndarray, np.ndarray]:
        """The chunk as `decode` yields it, after noting how it differs from the training images."""
        samples, ranges = np.stack(list(chunk.values())), self._reader.ranges
        if ranges:
            self.notices += ranges.notices
            self.mismatches += [Mismatch(doubt) for doubt in ranges.doubts]
            ranges.notices, ranges.doubts = [], []
        if mismatch := grey.add(samples):
            self.mismatches.append(mismatch)
        return np.array(list(chunk)), samples


def _given_images(value: Any) -> Sequence[Any]:
    items = [value] if isinstance(value, Image.Image) else value
    if not isinstance(items, Sequence) or not all(isinstance(each, Image.Image | str | os.PathLike) for each in items):
        raise InputError(f"This model reads images. Give {WANTED}.")
    if not items:
        raise InputError(f"The list of images is empty. Give {WANTED}.")
    return items
