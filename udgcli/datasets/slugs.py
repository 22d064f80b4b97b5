"""Safe spellings of domain names, for targets, paths and commands."""

import re
import unicodedata
from collections.abc import Iterable

from udgcli.common.files import hash_json
from udgcli.settings.schema import NO_TARGET

LONGEST_STEM = 60


def make_slugs(names: Iterable[str]) -> dict[str, str]:
    """A unique slug for each name. A name that is already safe is its own slug."""
    ordered = sorted(names)
    slugs = {name: name for name in ordered if re.fullmatch(r"[A-Za-z0-9_]+", name) and name != NO_TARGET}
    stems = {name: _stem(name) for name in ordered if name not in slugs}
    # Compared without case, since two slugs may become folders on a file system that ignores it.
    taken = [slug.lower() for slug in (NO_TARGET, *slugs.values(), *stems.values())]
    for name, stem in stems.items():
        is_free = stem and taken.count(stem.lower()) == 1
        slugs[name] = stem if is_free else f"{stem or 'domain'}_{hash_json(name)[:6]}"
    return {name: slugs[name] for name in ordered}


def _stem(name: str) -> str:
    letters = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", letters).strip("_")[:LONGEST_STEM]
    # YAML would read 2020_01 as a number.
    return f"d{stem}" if stem[:1].isdigit() else stem
