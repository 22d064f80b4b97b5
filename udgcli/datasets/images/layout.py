"""Reading domains, classes and splits from the folders that images lie in."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import SINGLE_DOMAIN
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.splits import SPLIT_WORDS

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
    "flat": "Sort the images into <domain>/<class>/ folders, or list them in a manifest, to give them either",
}
_FILLERS = ("images", "image", "imgs", "img", "data", "files", "jpegimages")


@dataclass(frozen=True)
class Place:
    domain: str
    label: str
    split: str


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def read_layout(ids: list[str], layout: str, notices: list[str]) -> tuple[str, dict[str, Place]]:
    """The layout taken, and what each folder means. Folders above the first level are absent from the result."""
    counts = Counter(map(folder_of, ids))
    if layout == "flat":
        return layout, dict.fromkeys(counts, Place(SINGLE_DOMAIN, "", ""))
    paths = _unwrap({folder: folder.split("/") if folder else [] for folder in counts}, counts, layout)
    splits, is_split_first = _take_split_level(paths)
    paths = _unwrap(paths, counts, layout)
    _drop_filler_level(paths)
    depth = max(map(len, paths.values()))
    taken = layout
    if layout == "auto":
        taken = "domain/class" if depth > 1 else "flat" if depth == 0 else "class" if is_split_first else "domain"
    levels = _LEVELS[taken]
    if depth < len(levels):
        raise InputError(
            f"`layout: {layout}` needs images {len(levels)} folders deep, and they lie like {ids[0]}. "
            "Choose another layout, or auto."
        )
    places = {}
    for folder, parts in paths.items():
        named = dict(zip(levels, parts, strict=False))
        if "domain" in named or "domain" not in levels:
            domain = named.get("domain", SINGLE_DOMAIN)
            places[folder] = Place(domain if tidy(domain) else "_", named.get("class", ""), splits.get(folder, ""))
    notices.append(_describe(taken, layout, list(places.values())))
    if splits:
        notices.append("Took the splits from the folders named after them.")
    if depth > len(levels):
        deepest = max(paths, key=lambda folder: len(paths[folder]))
        notices.append(f"Folders below the {levels[-1]} level, such as {deepest}, count as part of their parent.")
    if strays := [path for path in ids if folder_of(path) not in places]:
        if 2 * len(strays) >= len(ids):
            raise InputError(
                f"{len(strays):,} of {len(ids):,} images, such as {strays[0]}, lie in no domain's folder. "
                "Move them into one, or set `layout: flat` to ignore the folders."
            )
        notices.append(f"Left out images that lie in no domain's folder ({len(strays):,}): {some(strays, 3)}.")
    return taken, places


def _unwrap(paths: dict[str, list[str]], counts: Counter[str], layout: str) -> dict[str, list[str]]:
    """Descend through folders that have no sibling, past any stray image beside them."""
    needed = len(_LEVELS.get(layout, ()))
    while True:
        inner = {folder: parts for folder, parts in paths.items() if parts}
        if len({parts[0] for parts in inner.values()}) != 1 or max(map(len, inner.values())) <= needed:
            return paths
        if 2 * sum(counts[folder] for folder in inner) <= sum(counts[folder] for folder in paths):
            return paths
        paths = {folder: parts[1:] for folder, parts in inner.items()}


def _take_split_level(paths: dict[str, list[str]]) -> tuple[dict[str, str], bool]:
    """Remove a level of train, val and test folders. Returns each folder's split, and whether that level led."""
    for level in range(3):
        deep = {folder: parts for folder, parts in paths.items() if len(parts) > level}
        siblings = defaultdict(set)
        for parts in deep.values():
            siblings[tuple(parts[:level])].add(SPLIT_WORDS.get(fold(parts[level])))
        parents = {parent: splits for parent, splits in siblings.items() if None not in splits}
        # One split word alone may be a class: DomainNet has `train`.
        if len(set().union(*parents.values())) > 1:
            inside = {folder: parts for folder, parts in deep.items() if tuple(parts[:level]) in parents}
            return {folder: SPLIT_WORDS[fold(parts.pop(level))] for folder, parts in inside.items()}, level == 0
    return {}, False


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
