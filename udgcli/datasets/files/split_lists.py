"""PACS-style and DomainNet-style list files: lines of `path label`, in files named after a split."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache

from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.encoding import find_encoding
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.files.ignoring import is_ignored
from udgcli.datasets.formats import is_image
from udgcli.datasets.names import fold, words
from udgcli.datasets.splits import SPLIT_WORDS
from udgcli.datasets.store import TEST
from udgcli.settings.data import SourceSettings

_LINE = re.compile(r"""["']?(?P<path>.+?\.\w+)(?:[\s,;"']+(?P<label>-?\d+)(?:\.0+)?)?(?:[\s,;"']+\d+)?[\s,;"']*""")
_FOLD = re.compile(r"fold[_-]?(\d+)", re.I)
# DomCLP's lists of labelled subsets.
_SUBSET = re.compile(r"_ft\d+\.txt$", re.I)


def split_of(name: str) -> str | None:
    """The split that a list's name, or else its folder's, ends with."""
    found = [SPLIT_WORDS[word] for word in words(" ".join(name.split("/")[-2:])) if word in SPLIT_WORDS]
    return None if "traintest" in words(file_name(name)) or not found else found[-1]


def apply_split_lists(catalogue: Catalogue, lists: list[Entry], settings: SourceSettings) -> None:
    """Fill in the splits, and the labels too where no folder gives any."""
    chosen = _choose(lists, settings.split_lists, catalogue.notices)
    finder = _Finder(catalogue.ids)
    has_labels = any(catalogue.labels)
    listed_in: dict[int, str] = {}
    absent = []
    for entry in sorted(chosen, key=lambda entry: split_of(entry.id) == TEST):
        split, rows = split_of(entry.id) or "", []
        for path, label in _read_list(entry, settings.encoding):
            if is_ignored(path.replace("\\", "/"), settings.ignore_files):
                continue
            row = finder.find(path, entry.id)
            if row is None:
                absent.append(f"{path} ({file_name(entry.id)})")
            else:
                rows.append(row)
                if not has_labels:
                    catalogue.labels[row] = label
        clashes = [row for row in rows if row in listed_in and catalogue.splits[row] != split]
        if clashes and not (split == TEST and _names_whole_domains(catalogue.domains, rows, listed_in)):
            raise InputError(
                f"{catalogue.ids[clashes[0]]} is in both {listed_in[clashes[0]]} and {entry.id}. "
                "Remove it from one, or set `split_lists` to a glob that picks one set of lists."
            )
        if clashes:
            catalogue.notices.append(f"{entry.id} repeats the other lists, whose splits stand.")
        for row in rows:
            if row not in listed_in:
                catalogue.splits[row], listed_in[row] = split, entry.id
    if absent:
        message = f"The lists name images that the source lacks ({len(absent):,}): {some(absent, 3)}."
        if not settings.skip_unreadable or not listed_in:
            raise InputError(f"{message} Add them, or set `skip_unreadable: true`.")
        catalogue.notices.append(message)
    catalogue.notices.append(f"Took the splits from {some(file_name(entry.id) for entry in chosen)}.")
    if unlisted := len(catalogue.ids) - len(listed_in):
        catalogue.notices.append(f"No list names {unlisted:,} of the images, so their splits are drawn.")


def _names_whole_domains(domains: list[str], rows: list[int], listed: Iterable[int]) -> bool:
    """PACS's test lists name a whole domain, give or take a damaged file, for use when it is the target."""
    covered = {domains[row] for row in rows}
    earlier = {row for row in listed if domains[row] in covered}
    return len(earlier.intersection(rows)) >= 0.99 * len(earlier)


def _choose(lists: list[Entry], pattern: bool | str, notices: list[str]) -> list[Entry]:
    chosen = [entry for entry in lists if split_of(entry.id)]
    if isinstance(pattern, str):
        chosen = [entry for entry in chosen if fnmatchcase(f"/{entry.id}".lower(), f"*/{pattern}".lower())]
    else:
        chosen = [entry for entry in chosen if not _SUBSET.search(entry.id)]
        folds = {entry.id: int(found[1]) for entry in chosen if (found := _FOLD.search(entry.id))}
        if len(set(folds.values())) > 1:
            first = min(folds.values())
            chosen = [entry for entry in chosen if folds.get(entry.id, first) == first]
            notices.append(
                f"The lists come in several folds. Took fold {first}; a glob in `split_lists` picks another."
            )
    if not chosen:
        found_lists = f" It has {some((entry.id for entry in lists), 4)}." if lists else ""
        raise InputError(
            "`split_lists` picks no .txt file in the source whose name holds train, val or test."
            f"{found_lists} Set `source` to the folder that holds both lists and images, or `split_lists` to false."
        )
    return chosen


def _read_list(entry: Entry, encoding: str) -> list[tuple[str, str]]:
    try:
        with entry.open() as file:
            content = file.read()
    except Exception as error:  # Each archive format has errors of its own.
        raise InputError(f"Cannot read {entry.id}: {error}. Copy it again.") from None
    pairs = []
    for number, line in enumerate(content.decode(find_encoding(content, encoding, entry.id)).splitlines(), 1):
        line = line.strip().lstrip("\ufeff")
        found = _LINE.fullmatch(line)
        if found and is_image(found["path"]):
            pairs.append((found["path"], "" if found["label"] == "-1" else found["label"] or ""))
        elif line.strip(",;") and not line.startswith("#"):
            raise InputError(
                f"{entry.id}, line {number}: '{line[:80]}' is not an image's path followed by its class number. "
                "Correct it, or set `split_lists` to a glob that leaves this file out."
            )
    if not pairs:
        raise InputError(f"{entry.id} names no images. Fill it in or remove it.")
    return pairs


class _Finder:
    """Matches a listed path to an image by their last parts, since lists start from various folders."""

    def __init__(self, ids: list[str]) -> None:
        self._ids = ids
        self._exact = {path: row for row, path in enumerate(ids)}
        self._usual_length = Counter(path.count("/") + 1 for path in ids).most_common(1)[0][0]
        self._by_ending = cache(self._index_endings)

    def find(self, listed: str, list_id: str) -> int | None:
        path = posixpath.normpath(listed.replace("\\", "/"))
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(list_id), path))
        if beside in self._exact:
            return self._exact[beside]
        parts = fold(path).split("/")
        for length in range(len(parts), min(len(parts), self._usual_length, 3) - 1, -1):
            rows = self._by_ending(length).get("/".join(parts[-length:]), [])
            if len(rows) > 1:
                raise InputError(
                    f"{listed} in {list_id} could be {self._ids[rows[0]]} or {self._ids[rows[1]]}. "
                    "Start the listed paths at the domain's folder."
                )
            if rows:
                return rows[0]
        return None

    def _index_endings(self, length: int) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for row, path in enumerate(self._ids):
            index.setdefault("/".join(fold(path).split("/")[-length:]), []).append(row)
        return index
