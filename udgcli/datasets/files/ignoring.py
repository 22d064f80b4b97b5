"""`ignore_files`, and finding the segmentation masks that it should name."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, quoted

_MASK_WORDS = r"masks?|seg[sm]?|segmentations?|segmented|gt|ground[ _-]?truths?|labels?|anno(?:tations?)?|superpixels"
# With the number of a second mask, as in case_mask_1.png.
_MASK = re.compile(rf"(?<![a-z])(?P<word>{_MASK_WORDS})(?![a-z])(?P<number>_\d$)?")
FEWEST_FILES = 10
_PLAIN_WORDS = frozenset(("image", "images", "img", "imgs", "jpegimages", "raw", "sat"))


def is_ignored(path: str, globs: Sequence[str]) -> bool:
    """A glob without a slash matches the name of the file or of any folder above it. One with a slash, the path."""
    return any(_matches(fold(path), fold(glob).replace("\\", "/")) for glob in globs)


def kept_rows(ids: Sequence[str], globs: Sequence[str], notices: list[str]) -> Sequence[int]:
    """The positions of the files that `ignore_files` leaves."""
    if not globs:
        return range(len(ids))
    rows = [row for row, path in enumerate(ids) if not is_ignored(path, globs)]
    if not rows:
        raise InputError(f"`ignore_files` ({quoted(globs)}) leaves out every file, such as {ids[0]}. Narrow it.")
    notices.append(f"`ignore_files` ({quoted(globs)}) leaves out {len(ids) - len(rows):,} of {len(ids):,} files.")
    return rows


def general_globs(ids: Sequence[str], globs: Sequence[str]) -> list[str]:
    """Without those that pick out a few files or one folder, and so may well hold somebody's name."""
    general = []
    for glob in globs:
        matches = [path for path in ids if is_ignored(path, [glob])]
        folders = {path.rpartition("/")[0] for path in matches}
        is_common = len(matches) >= FEWEST_FILES and (len(folders) > 1 or glob.startswith("*"))
        if is_common or (not matches and glob.startswith("*")):
            general.append(glob)
    return general


def mask_globs(ids: Sequence[str]) -> list[str]:
    """Globs for the files whose path is another image's, but for a word such as `mask`."""
    marked = [path for path in ids if _MASK.search(path.lower())]
    # Of the paths that are alike, the last written has the fewest such words.
    by_words = sorted(ids if marked else [], key=lambda path: -len(_MASK.findall(path.lower())))
    originals = {_without_mask_words(path): path for path in by_words}
    globs = set()
    for path in marked:
        original = originals[_without_mask_words(path)]
        if len(_MASK.findall(path.lower())) > len(_MASK.findall(original.lower())):
            globs |= set([glob for glob in _globs_of(path) if not is_ignored(original, [glob])][-1:])
    return sorted(globs)


def mask_warnings(ids: Sequence[str]) -> list[str]:
    if not (globs := mask_globs(ids)):
        return []
    count = sum(is_ignored(path, globs) for path in ids)
    return [
        f"{count:,} of {len(ids):,} images look like segmentation masks, and were read as samples. "
        f"Add {globs} to `ignore_files` to leave them out."
    ]


def _matches(path: str, glob: str) -> bool:
    if "/" not in glob:
        return any(fnmatchcase(part, glob) for part in path.split("/"))
    inner = re.sub(r"^(\.?/|\*+/)+|/$", "", glob)
    return fnmatchcase(f"/{path}/", f"*/{inner}/*")


def _without_mask_words(path: str) -> str:
    stem = path.lower().removesuffix(".gz").rpartition(".")[0]
    return " ".join(word for word in re.findall(r"[^\W_]+", _MASK.sub(" ", stem)) if word not in _PLAIN_WORDS)


def _globs_of(path: str) -> Iterator[str]:
    """One for each mask word in the path, from the top folder to the file's name."""
    *folders, name = path.lower().split("/")
    for folder in folders:
        yield from (f"{glob}/*" for glob in _around_mask_words(folder))
    stem, suffix = re.split(r"(?=\.[^.]+(?:\.gz)?$)", name, maxsplit=1) if "." in name else (name, "")
    yield from (glob + suffix for glob in _around_mask_words(stem))


def _around_mask_words(name: str) -> Iterator[str]:
    for found in _MASK.finditer(name):
        before, after = name[: found.start()], name[found.end("word") :]
        yield f"{_any_up_to(before[::-1])[::-1]}{found['word']}{_any_up_to(after)}"


def _any_up_to(rest: str) -> str:
    """A glob for the rest of a name, which keeps its separator."""
    return rest and (rest[0] if rest[0] in "_-. " else "") + "*"
