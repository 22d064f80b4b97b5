"""Which values of a column or of the labels are certainly the same, though they are written differently."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from udgcli.common.errors import InputError, some
from udgcli.datasets.names import fold, merge_spellings, quoted, unpunctuated

SiteCounts = Mapping[tuple[str, str], int]
"""The number of rows, by site and value."""

_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_NUMBER = re.compile(r"(-?)\+?0*(\d+)(?:[.,](\d*?)0*)? ?%?")
# A site needs this many rows of a value before that value counts as part of its coding.
ROWS_OF_A_VALUE = 5
MOST_CODED_VALUES = 20
_CODINGS_COMPARED = 30


@dataclass(frozen=True)
class Pair:
    """Two opposite values that have several spellings each."""

    sides: tuple[frozenset[str], frozenset[str]]
    short_sets: tuple[str, ...]
    """A letter or digit belongs to the pair only where all those of its column lie in one of these sets."""

    def sides_of(self, keys: Collection[str]) -> dict[str, int]:
        """0 or 1, for each of a column's keys that is one of the pair."""
        letters = {key for key in keys if len(key) == 1 and key.isalpha()}
        numbers = {key for key in keys if _NUMBER.fullmatch(key)}
        doubtful: set[str] = set()
        for short in (letters, numbers):
            if not any(short <= set(allowed) for allowed in self.short_sets):
                doubtful |= short
        return {key: side for side in (0, 1) for key in keys if key in self.sides[side] and key not in doubtful}


BOOLEAN = Pair(
    (
        frozenset(["false", "no", "n", "f", "0", "falsch", "nein", "faux", "non", "falso"]),
        frozenset(["true", "yes", "y", "t", "1", "wahr", "ja", "vrai", "oui", "verdadero", "sí"]),
    ),
    ("ynu", "tf", "01"),
)
SEX = Pair((frozenset(["female", "f", "woman"]), frozenset(["male", "m", "man"])), ("fmoux",))


def without_zero_fraction(text: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a missing cell."""
    found = _WHOLE.fullmatch(text)
    return found[1] if found else text


def category_key(text: str) -> str:
    """What two spellings of one category share. udg itself writes an apostrophe before what looks like a formula."""
    if text.isascii() and text.isalnum():
        # The usual case, which a column of a million ids needs to be quick.
        return text.lower()
    return without_zero_fraction(re.sub(r"^'(?=[=+@-])", "", fold(text)))


def loose_key(text: str) -> str:
    """The same, and without the zeros and the percent sign that a spreadsheet adds to a number or drops from it."""
    key = category_key(text)
    if found := _NUMBER.fullmatch(key):
        sign, whole, fraction = found.groups()
        return f"{sign}{whole}.{fraction}" if fraction else sign + whole
    return unpunctuated(key)


def as_booleans(texts: Collection[str]) -> dict[str, int]:
    """0 or 1 for each text that means false or true."""
    sides = BOOLEAN.sides_of(set(map(loose_key, texts)))
    return {text: sides[loose_key(text)] for text in texts if loose_key(text) in sides}


def match_values(texts: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each of a new column's texts that is certainly one of the `known` values, that value."""
    exact = {category_key(name): name for name in known} | {fold(name): name for name in known}
    keys = Counter(map(loose_key, known))
    # Where training had both 01 and 1, a third spelling could be either.
    loose = {loose_key(name): name for name in known if keys[loose_key(name)] == 1}
    new_keys = set(map(loose_key, texts))
    for pair in (BOOLEAN, SEX):
        trained = pair.sides_of(keys)
        if sorted(trained.values()) == [0, 1]:
            names = {side: loose.get(key) for key, side in trained.items()}
            loose |= {key: name for key, side in pair.sides_of(new_keys).items() if (name := names[side])}
    found = {
        text: exact.get(fold(text)) or exact.get(category_key(text)) or loose.get(loose_key(text)) for text in texts
    }
    return {text: name for text, name in found.items() if name}


def match_classes(labels: Sequence[str], classes: Collection[str], notices: list[str]) -> list[str]:
    """New labels as `classes` spells them. One that is not among them keeps its own name."""
    mapping = match_values(set(labels) - {""}, classes)
    notices += mapping_notice("the labels", mapping)
    return merge_spellings([mapping.get(label, label) for label in labels], "classes", [])


def renamed(texts: Sequence[str], renaming: Mapping[str, str]) -> list[str]:
    """Under one column's `rename_values`."""
    by_key = {category_key(old): new for old, new in renaming.items()}
    names = {text: by_key.get(category_key(text), text) for text in set(texts)}
    return [names[text] for text in texts]


def merge_values(counts: SiteCounts) -> dict[str, str]:
    """For each training value that is certainly the same as another, the spelling of the largest site."""
    sizes: Counter[str] = Counter()
    for (site, _), count in counts.items():
        sizes[site] += count
    keys = {text: loose_key(text) for text in {text for _, text in counts}}
    # A site that writes both 01 and 1 means two things by them.
    at_sites = Counter(
        (site, key) for site, key, _ in {(site, keys[text], category_key(text)) for site, text in counts}
    )
    kept_apart = {key for (_, key), count in at_sites.items() if count > 1}
    meanings = {text: category_key(text) if key in kept_apart else key for text, key in keys.items()}
    for pair in (BOOLEAN, SEX):
        sides = _sides_at_sites(pair, counts, keys)
        if len(set(sides.values())) == 2:
            meanings |= {text: min(pair.sides[sides[key]]) + "\0" for text, key in keys.items() if key in sides}
    chosen: dict[str, str] = {}
    for _, text in sorted(counts, key=lambda pair: (-sizes[pair[0]], pair[0], -counts[pair], pair[1])):
        chosen.setdefault(meanings[text], text)
    return {text: chosen[meaning] for text, meaning in meanings.items() if chosen[meaning] != text}


def _sides_at_sites(pair: Pair, counts: SiteCounts, keys: Mapping[str, str]) -> dict[str, int]:
    """Of the keys that belong to the pair at every site that has them: 1 beside 2 is no boolean."""
    by_site = defaultdict(set)
    for site, text in counts:
        by_site[site].add(keys[text])
    sides: dict[str, int] = {}
    others: set[str] = set()
    for own in by_site.values():
        found = pair.sides_of(own)
        sides |= found
        others |= own - found.keys()
    return {key: side for key, side in sides.items() if key not in others}


def mapping_notice(column: str, mapping: Mapping[str, str]) -> list[str]:
    """One line on the values that were read as others, where they differ by more than case and spaces."""
    changed = [f"'{old}' as '{new}'" for old, new in sorted(mapping.items()) if category_key(old) != category_key(new)]
    return [f"In {column}, read {some(changed)}."] if changed else []


def rename_advice(column: str, found: Iterable[str]) -> str:
    """A `rename_values` option for the user to complete."""
    keys = [text if text.isalnum() else json.dumps(text, ensure_ascii=False) for text in sorted(found)[:3]]
    entries = ", ".join(f"{key}: ..." for key in keys)
    return "-S " + shlex.quote(f"rename_values.{column}={{{entries}}}")


def refuse_two_codings(counts: SiteCounts, column: str, is_label: bool) -> None:
    """Stop where two sites seem to write the same things in ways that cannot be matched, such as F/M and 1/2."""
    present, usual = defaultdict(set), defaultdict(set)
    for (site, text), count in counts.items():
        present[site].add(text)
        if count >= ROWS_OF_A_VALUE:
            usual[site].add(text)
    sites = {frozenset(texts): site for site, texts in sorted(usual.items()) if 2 <= len(texts) <= MOST_CODED_VALUES}
    codings = set(map(frozenset, usual.values()))
    for first, second in combinations(list(sites)[:_CODINGS_COMPARED], 2):
        own, other = first - second, second - first
        if not (own and other) or any(own & texts and other & texts for texts in present.values()):
            continue
        if _are_codings(first, second, codings, is_label):
            raise _two_codings(column, {sites[first]: first, sites[second]: second}, is_label)


def _two_codings(column: str, codings: dict[str, frozenset[str]], is_label: bool) -> InputError:
    # Numbers and short spellings are the likelier codes.
    (site, codes), (_, names) = sorted(
        codings.items(), key=lambda item: (_style(item[1]) != "numbers", sum(map(len, item[1])))
    )
    remedy = f"Say which are the same, with {rename_advice(column, codes - names)}"
    if codes & names and _style(codes | names) == "numbers":
        remedy = "Write them one way in the file"
    keep = "list every class in `classes`" if is_label else "name it in `categorical_columns` or `ignore_columns`"
    return InputError(
        f"The sites code '{column}' differently: '{site}' has {quoted(sorted(codes))}, where another has "
        f"{quoted(sorted(names))}. {remedy}. If the values really differ, {keep}."
    )


def _are_codings(first: frozenset[str], second: frozenset[str], codings: set[frozenset[str]], is_label: bool) -> bool:
    own, other = first - second, second - first
    is_as_large = len(first) == len(second)
    if not first & second:
        # Each site may have wards of its own, but seldom classes.
        is_complete_everywhere = len(codings) <= 3 and all(len(texts) == len(first) for texts in codings)
        return is_label or (is_as_large and (is_complete_everywhere or _style(own) != _style(other)))
    if _style(first | second) == "numbers":
        # One site counts from 0 or -1, and the other from 1 or 0.
        starts = {min(int(loose_key(text)) for text in texts) for texts in (first, second)}
        is_one_of_two = sum(len(texts) > 1 for texts in codings) == 2
        return is_as_large and is_one_of_two and len(own) == 1 and len(starts) == 2 and starts <= {-1, 0, 1}
    return is_as_large and len(own) > 1 and _style(own) != _style(other)


def _style(texts: Collection[str]) -> str:
    if all(re.fullmatch(r"-?\d+", loose_key(text)) for text in texts):
        return "numbers"
    return "letters" if all(len(text) == 1 for text in texts) else "words"
