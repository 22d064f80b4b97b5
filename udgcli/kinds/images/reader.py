"""`dataset: images`: decoding a listing into samples.npy."""

import shutil
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_low

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.files.ignoring import mask_warnings
from udgcli.datasets.leakage import digest, duplicate_warnings, group_warnings
from udgcli.datasets.limits import GIB
from udgcli.datasets.source import source_path
from udgcli.datasets.splits import draw_splits
from udgcli.datasets.store import TRAIN
from udgcli.kinds.images import decoding
from udgcli.kinds.images.decoding import Unreadable
from udgcli.kinds.images.listing import list_images
from udgcli.kinds.images.pixels import KINDS, Recipe, Span, usual_range
from udgcli.kinds.images.sample_file import SampleFile
from udgcli.settings.data import SourceSettings

SMALLEST_SIZE = 16
IMAGES_MEASURED = 1000
# A domain is named when the shared range is more than this many times as wide as its own.
RANGES_DIFFER = 2
_FOR_NEW_IMAGES = {"encoding", "ignore_files", "missing_values"}


@dataclass
class _Findings:
    """What decoding showed, by row."""

    digests: np.ndarray
    is_blank: np.ndarray
    has_colour: bool = False
    failures: dict[int, Unreadable] = field(default_factory=dict)
    spans: dict[int, Span] = field(default_factory=dict)
    remarks: decoding.Remarks = field(default_factory=decoding.Remarks)


def read_images(settings: SourceSettings, samples_path: Path) -> Draft:
    catalogue, recipe, digests = _write_samples(settings, samples_path)
    draft = Draft(
        "images",
        catalogue.ids,
        catalogue.domains,
        catalogue.labels,
        draw_splits(catalogue, settings.data_seed, file_name) if settings.splits else [TRAIN] * len(catalogue.ids),
        reading=catalogue.reading | recipe.as_reading() | settings.model_dump(include=_FOR_NEW_IMAGES),
        notices=catalogue.notices + catalogue.gaps(),
        groups=catalogue.groups,
    )
    draft.warnings = mask_warnings(draft.ids, settings.ignore_files) + catalogue.warnings
    draft.warnings += duplicate_warnings(draft, digests, "image") + group_warnings(draft, catalogue.groups)
    return draft


def _write_samples(settings: SourceSettings, samples_path: Path) -> tuple[Catalogue, Recipe, np.ndarray]:
    """Returns the catalogue of the images written, how they were made, and a digest of each."""
    with ExitStack() as stack:
        listing = list_images(source_path(settings), settings, stack)
        entries, notices = listing.entries, listing.catalogue.notices
        recipe = _first_recipe(entries, settings, notices)
        shape = (recipe.channels, recipe.size, recipe.size)
        _check_space(samples_path.parent, len(entries) * recipe.channels * recipe.size**2)
        samples = SampleFile(stack.enter_context(samples_path.open("w+b")), len(entries), shape)
        found = _Findings(np.zeros(len(entries), np.int64), np.zeros(len(entries), bool))
        _decode_rows("Reading images", entries, range(len(entries)), recipe, samples, found)
        notices += decoding.report_unreadable(
            list(found.failures.values()), len(entries), settings.skip_unreadable, "set `skip_unreadable: true`"
        )
        if found.spans and settings.pixel_range == "auto":
            recipe = replace(recipe, ranges=_shared_ranges(list(found.spans.values()), notices))
            listing.catalogue.warnings += _range_warnings(found.spans, listing.catalogue.domains, recipe)
            # Until now each was scaled alone, which makes a dim image as bright as any other.
            rows = [row for row, span in found.spans.items() if usual_range(span) != recipe.ranges[span.kind]]
            _decode_rows("Scaling deep images", entries, rows, recipe, samples, found)
        channels = 1 if settings.channels == "auto" and not found.has_colour else recipe.channels
        kept = array("q", (row for row in range(len(entries)) if row not in found.failures))
        samples.keep(kept, len(entries), channels)

    if settings.channels == "auto":
        notices.append(
            f"`channels: auto` chose {channels}: {'some images have' if channels > 1 else 'none has'} colour."
        )
    notices += found.remarks.notices()
    if blank := [entries[row].id for row in np.flatnonzero(found.is_blank).tolist()]:
        notices.append(f"Some images are one flat colour ({len(blank):,}): {some(blank, 3)}.")
    return listing.catalogue.take(kept), recipe, np.delete(found.digests, list(found.failures))


def median_side(source: Path, settings: SourceSettings) -> int:
    """Of the images' shorter sides."""
    with ExitStack() as stack:
        return _median_side(list_images(source, settings, stack).entries, _sizeless_recipe(settings))


def _median_side(entries: Sequence[Entry], recipe: Recipe) -> int:
    measured = entries[:: -(-len(entries) // IMAGES_MEASURED)]
    sides = decoding.in_parallel(lambda entry: decoding.shorter_side(entry, recipe), measured)
    return median_low([side for side in sides if isinstance(side, int)] or [SMALLEST_SIZE])


def _sizeless_recipe(settings: SourceSettings) -> Recipe:
    given = settings.pixel_range
    ranges = {} if isinstance(given, str) else dict.fromkeys(KINDS, given)
    channels = 1 if settings.channels == 1 else 3
    return Recipe(SMALLEST_SIZE, channels, ranges, given == "each", settings.resize, settings.bands)


def _first_recipe(entries: Sequence[Entry], settings: SourceSettings, notices: list[str]) -> Recipe:
    recipe, size = _sizeless_recipe(settings), settings.image_size
    if size == "auto":
        side = _median_side(entries, recipe)
        size = min(max(side, SMALLEST_SIZE), settings.largest_auto_size)
        notices.append(f"`image_size: auto` chose {size} pixels: the images' median shorter side is {side}.")
    return replace(recipe, size=size)


def _check_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"The prepared images need {needed / GIB:.1f} GiB, and the disk has {free / GIB:.1f} GiB free. "
            "Lower `image_size`, choose fewer `classes`, or free some space."
        )


def _decode_rows(
    title: str, entries: Sequence[Entry], rows: Sequence[int], recipe: Recipe, samples: SampleFile, found: _Findings
) -> None:
    if not rows:
        return
    pictures = decoding.in_parallel(lambda row: decoding.decode(entries[row], recipe), rows)
    with progress(title, len(rows)) as advance:
        for done, (row, picture) in enumerate(zip(rows, pictures, strict=True), 1):
            advance(done)
            if isinstance(picture, Unreadable):
                found.failures[row] = picture
                continue
            pixels = picture.pixels
            samples.write(row, pixels)
            found.digests[row] = digest(pixels)
            found.is_blank[row] = (pixels == pixels[:, :1, :1]).all()
            found.has_colour = found.has_colour or bool((pixels != pixels[0]).any())
            if row not in found.spans:  # Or else this is its second reading.
                found.remarks.add(entries[row].id, picture)
            if picture.span:
                found.spans[row] = picture.span


def _shared_ranges(spans: list[Span], notices: list[str]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for kind in sorted({span.kind for span in spans}):
        alike = [span for span in spans if span.kind == kind]
        low, high = _range_of(alike)
        ranges[kind] = (low, high)
        dim = sum(span.high - span.low < (high - low) / 16 for span in alike)
        notices.append(
            f"Scaled {len(alike):,} {kind} images of more than 8 bits so that {low:g} is black and {high:g} is white."
            + (f" {dim:,} of them use under a sixteenth of that range and keep little detail." if dim else "")
            + " `pixel_range` takes other ends, or `each` to stretch each image alone."
        )
    return ranges


def _range_of(spans: list[Span]) -> tuple[float, float]:
    return usual_range(Span(spans[0].kind, min(span.low for span in spans), max(span.high for span in spans)))


def _range_warnings(spans: dict[int, Span], domains: list[str], recipe: Recipe) -> list[str]:
    """The one range takes in the targets too, so a site of deeper pixels darkens all the others."""
    by_domain = defaultdict(list)
    for row, span in spans.items():
        by_domain[span.kind, domains[row]].append(span)
    warnings = []
    for kind, (low, high) in recipe.ranges.items():
        own = {domain: _range_of(found) for (its_kind, domain), found in sorted(by_domain.items()) if its_kind == kind}
        widths = {domain: end - start for domain, (start, end) in own.items()}
        if RANGES_DIFFER * min(widths.values()) < high - low:
            ends = (min(widths, key=widths.__getitem__), max(reversed(widths), key=widths.__getitem__))
            told = " and ".join(f"'{domain}' takes {own[domain][0]:g} to {own[domain][1]:g}" for domain in ends)
            warnings.append(
                f"The domains' pixel ranges differ: {told}. `pixel_range: auto` scales all by {low:g} to {high:g}, so "
                "one domain, even a held-out one, darkens the others. Set `pixel_range` to `each` or to [low, high]."
            )
    return warnings
