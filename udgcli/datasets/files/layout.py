"""Reading domains, classes and splits from the folders that files lie in."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import SINGLE_DOMAIN
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.splits import SPLIT_WORDS
from udgcli.datasets.store import TRAIN

_LEVELS = {
    "domain/class": ("domain", "class"),
    "class/domain": ("class", "domain"),
    "domain": ("domain",),
    "class": ("class",),
    "flat": (),
}
_OTHER_READING = {
    "domain/class": "`layout: class/domain` swaps the two",
    "domain": "If they are classes, set `layout: class`",
    "class": "If they are domains, set `layout: domain`",
    "flat": "Sort the files into <domain>/<class>/ folders, or list them in a manifest, to give them either",
}
_FILLERS = ("images", "image", "imgs", "img", "data", "files", "jpegimages")
# Beside folders of splits, these hold the same files once more.
_WHOLE = re.compile(r"full|all|complete|whole|total|combined|train(ing)?[\W_]*(val(id|idation)?|test)")
_UNLABELLED = re.compile(r"[\W_]*(un|no[nt]?|without|to)[\W_]*(label(l?ed|s)?|annotated)([\W_]*(data|images))?[\W_]*")
_LABELLED = re.compile(r"[\W_]*(labell?ed|annotated)([\W_]*(data|images))?[\W_]*")


@dataclass(frozen=True)
class Place:
    domain: str
    label: str
    split: str


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def unlabelled_folders(ids: Iterable[str], classes: Iterable[str] = ()) -> list[str]:
    """The names of folders that seem to mean no label, such as `unlabelled`, and are not among `classes`."""
    names = {part for folder in set(map(folder_of, ids)) for part in folder.split("/")}
    found = {name for name in names if _UNLABELLED.fullmatch(fold(name))}
    # Beside `torn_label`, `no_label` is a class of bottle.
    if any("label" in fold(name) and not _LABELLED.fullmatch(fold(name)) for name in names - found):
        found = {name for name in found if not re.search(r"labels?[\W_]*$", fold(name))}
    kept = set(map(fold, classes))
    return sorted(name for name in found if fold(name) not in kept)


def read_layout(
    ids: list[str], layout: str, notices: list[str], no_label: Collection[str] = ()
) -> tuple[str, dict[str, Place]]:
    """The layout taken, and what each folder means. Folders whose files are left out are absent from the result.

    Files below a folder whose folded name is in `no_label` have no class.
    """
    counts = Counter(map(folder_of, ids))
    if layout == "flat":
        return layout, dict.fromkeys(counts, Place(SINGLE_DOMAIN, "", ""))
    paths = _unwrap({folder: folder.split("/") if folder else [] for folder in counts}, counts, layout)
    unlabelled = _take_unlabelled(paths, no_label)
    splits, is_split_first, repeats = _take_split_level(paths)
    loose = {folder: paths.pop(folder) for folder in unlabelled if not paths.get(folder, True) and any(paths.values())}
    paths = _unwrap(paths, counts, layout) | loose
    _drop_filler_level(paths)
    depth = max(map(len, paths.values()))
    taken = layout
    if layout == "auto":
        are_classes = is_split_first or any(not paths.get(folder, True) for folder in unlabelled)
        taken = "domain/class" if depth > 1 else "flat" if depth == 0 else "class" if are_classes else "domain"
    levels = _LEVELS[taken]
    if depth < len(levels):
        raise InputError(
            f"`layout: {layout}` needs files {len(levels)} folders deep, and they lie like {ids[0]}. "
            "Choose another layout, or auto."
        )
    places = {}
    for folder, parts in paths.items():
        if folder in unlabelled:
            named = {"domain": [*parts, unlabelled[folder]][0]} if "domain" in levels else {}
            splits |= {folder: splits.get(folder, TRAIN)} if splits else {}
        else:
            named = dict(zip(levels, parts, strict=False))
        if "domain" in named or "domain" not in levels:
            domain = named.get("domain", SINGLE_DOMAIN)
            places[folder] = Place(domain if tidy(domain) else "_", named.get("class", ""), splits.get(folder, ""))
    notices.append(_describe(taken, layout, list(places.values())))
    if splits:
        notices.append("Took the splits from the folders named after them.")
    if repeats:
        notices.append(
            f"Left out {sum(counts[folder] for folder in repeats):,} files in folders such as {min(repeats)}, taken "
            f"for a second copy of the splits' {sum(counts[folder] for folder in splits):,}. Move any that are not."
        )
    if unlabelled:
        notices.append(f"By `missing_values`, the files in {quoted(sorted(set(unlabelled.values())))} have no label.")
    if depth > len(levels) > 0:
        deepest = max(paths, key=lambda folder: len(paths[folder]))
        notices.append(f"Folders below the {levels[-1]} level, such as {deepest}, count as part of their parent.")
    if strays := [path for path in ids if folder_of(path) not in places and folder_of(path) not in repeats]:
        hint = " If the folders are classes, `layout: class` reads these as unlabelled." if taken == "domain" else ""
        if 2 * len(strays) >= len(ids):
            raise InputError(
                f"{len(strays):,} of {len(ids):,} files, such as {strays[0]}, lie in no domain's folder. "
                f"Move them into one, or set `layout: flat` to ignore the folders.{hint}"
            )
        notices.append(f"Left out files that lie in no domain's folder ({len(strays):,}): {some(strays, 3)}.{hint}")
    return taken, places


def _unwrap(paths: dict[str, list[str]], counts: Counter[str], layout: str) -> dict[str, list[str]]:
    """Descend through folders that have no sibling, past any stray file beside them."""
    needed = len(_LEVELS.get(layout, ()))
    while True:
        inner = {folder: parts for folder, parts in paths.items() if parts}
        if len({parts[0] for parts in inner.values()}) != 1 or max(map(len, inner.values())) <= needed:
            return paths
        if 2 * sum(counts[folder] for folder in inner) <= sum(counts[folder] for folder in paths):
            return paths
        paths = {folder: parts[1:] for folder, parts in inner.items()}


def _take_unlabelled(paths: dict[str, list[str]], no_label: Collection[str]) -> dict[str, str]:
    """Remove the levels that only say whether files have labels. Returns that name for each folder without."""
    found = {folder: part for folder, parts in paths.items() for part in parts if fold(part) in no_label}
    for parts in paths.values() if found else []:
        parts[:] = [part for part in parts if fold(part) not in no_label and not _LABELLED.fullmatch(fold(part))]
    return found


def _take_split_level(paths: dict[str, list[str]]) -> tuple[dict[str, str], bool, set[str]]:
    """Remove a level of train, val and test folders, and any folder beside them that repeats them.

    Returns each folder's split, whether that level led, and the folders removed.
    """
    for level in range(3):
        deep = {folder: parts for folder, parts in paths.items() if len(parts) > level}
        siblings = defaultdict(set)
        for parts in deep.values():
            if not _WHOLE.fullmatch(fold(parts[level])):
                siblings[tuple(parts[:level])].add(SPLIT_WORDS.get(fold(parts[level])))
        parents = {parent: splits for parent, splits in siblings.items() if None not in splits}
        # One split word alone may be a class: DomainNet has `train`.
        if len(set().union(*parents.values())) > 1:
            words = {
                folder: fold(parts.pop(level)) for folder, parts in deep.items() if tuple(parts[:level]) in parents
            }
            repeats = {folder for folder, word in words.items() if word not in SPLIT_WORDS}
            for folder in repeats:
                del paths[folder], words[folder]
            return {folder: SPLIT_WORDS[word] for folder, word in words.items()}, level == 0, repeats
    return {}, False, set()


def _drop_filler_level(paths: dict[str, list[str]]) -> None:
    """Remove a level such as the middle one of amazon/images/bike."""
    deep = [parts for parts in paths.values() if len(parts) > 1]
    if deep and all(fold(parts[1]) in _FILLERS for parts in deep) and len({fold(parts[1]) for parts in deep}) == 1:
        for parts in deep:
            del parts[1]


def _describe(taken: str, asked: str, places: list[Place]) -> str:
    found = {
        "domain": f"domains ({quoted(sorted({place.domain for place in places}), 6)})",
        "class": f"classes ({quoted(sorted({place.label for place in places} - {''}), 6)})",
    }
    meaning = ", then ".join(found[level] for level in _LEVELS[taken])
    reading = f"the folders are {meaning}" if meaning else f"one domain, '{SINGLE_DOMAIN}', and no classes"
    return f"Read as `layout: {taken}`: {reading}." + (f" {_OTHER_READING[taken]}." if asked == "auto" else "")
