"""The settings that a source of images calls for, found without decoding it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.ignoring import mask_globs
from udgcli.datasets.files.layout import unlabelled_folders
from udgcli.kinds.images.listing import Listing, list_images
from udgcli.settings.data import EVERY_COLUMN, SourceSettings


def survey_images(source: Path, settings: SourceSettings) -> tuple[dict[str, Any], Catalogue]:
    """Settings to write down, and what the source holds under them. Those that are set already stay."""
    listing = _list(source, settings)
    ids = listing.catalogue.ids
    found: dict[str, Any] = {}
    if not settings.ignore_files and (globs := mask_globs(ids)):
        found["ignore_files"] = globs
    if listing.layout and not settings.missing_values and (names := unlabelled_folders(ids, settings.classes)):
        found["missing_values"] = {EVERY_COLUMN: names}
    if found:
        listing = _list(source, settings.model_copy(update=found))
    # Written down, `flat` would also ignore folders named after splits.
    layout = {} if listing.layout in (None, "flat") else {"layout": listing.layout}
    return layout | found, listing.catalogue


def _list(source: Path, settings: SourceSettings) -> Listing:
    with ExitStack() as stack:
        return list_images(source, settings, stack)
