"""The rows that belong to one person, as a patient's visits do."""

import re
from collections.abc import Collection

import numpy as np

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import tidy, words
from udgcli.datasets.spellings import without_zero_fraction
from udgcli.datasets.tables.categories import Categories
from udgcli.datasets.tables.column_types import FEW_VALUES, IDENTIFIER_WORDS, is_date_or_number
from udgcli.datasets.tables.table import Cells, Table

_PERSON = re.compile(
    r"(u?subj(ect)?|pat(ient)?(en)?|participant|person|individual|proband|respondent|donor|animal|mouse|user|customer"
    r"|client|record|case)(id|identifier|no|nr|num|number|code|key|name)?|(p|pt|r|e|s|u|sub|study)id|mrn|fullname"
)
# These number something that many people share.
_SHARED_WORDS = {
    "site", "center", "centre", "hospital", "clinic", "scanner", "device", "batch", "cohort", "domain", "arm", "visit",
    "event", "wave", "class", "label", "category", "type", "region", "country", "slice", "frame", "trial",
}  # fmt: skip
_FULL_NAME = re.compile(r"[^\W\d_][^\s\d]+,?( [^\W\d_][^\s\d]*){1,2}|\S+@\S+")
_NUMBERED = re.compile(r"\D*(\d{1,15})([.,]0+)?")
PERSON, IDENTIFIER, NAMELESS = range(3)
# In standard errors.
_AGREEMENT = 3


def repeating_identifier(table: Table, catalogue: Catalogue, taken: Collection[str]) -> str | None:
    """The column that says whose each row is, a person's before any other. `taken` columns have other roles."""
    found, sites = [], catalogue.domain_codes()[1]
    for name, cells in table.columns.items():
        rank = _rank(name)
        if name in taken or (rank == NAMELESS and is_date_or_number(name, cells)):
            continue
        if len(cells.text.unique()) == len(table):
            continue
        values = Categories.of(cells, set())
        count, is_filled = len(values.names), values.codes >= 0
        if not (FEW_VALUES // 2 if rank == PERSON else FEW_VALUES) <= count < is_filled.sum():
            continue
        if rank == NAMELESS and not _stands_for_people(values, sites):
            continue
        # A few products or drugs that every site knows are no people.
        is_shared = _pairs(values.codes[is_filled], sites[is_filled]) > 1.5 * count
        if rank == IDENTIFIER and is_shared and is_filled.sum() > FEW_VALUES * count:
            continue
        # A code for the class or the site is no one's identifier.
        codes = values.codes[is_filled]
        labels = np.unique(np.array(catalogue.strata())[is_filled], return_inverse=True)[1]
        if any(_pairs(codes, other) == len(np.unique(other)) for other in (labels, sites[is_filled])):
            continue
        if _pairs(codes, sites[is_filled]) < len(codes) or not _restarts(values, catalogue):
            found.append((rank, count, name))
    return min(found)[-1] if found else None


def read_groups(cells: Cells, own_missing: set[str], catalogue: Catalogue, column: str) -> list[str]:
    """Each row's group, or an empty string."""
    values = Categories.of(cells, own_missing)
    values = values.renamed([without_zero_fraction(tidy(name)).casefold() for name in values.names])
    groups = list(np.array([*values.names, ""], object)[values.codes])
    if not _restarts(values, catalogue):
        return groups
    catalogue.notices.append(
        f"Each site counts '{column}' from the start, so equal values at two sites are two people."
    )
    return [group and f"{domain}\0{group}" for group, domain in zip(groups, catalogue.domains, strict=True)]


def _rank(name: str) -> int:
    named = words(name) or [""]
    if _PERSON.fullmatch("".join(named)):
        return PERSON
    is_identifier = (
        named[-1] in IDENTIFIER_WORDS or named[0] == "id" or named == ["name"]
    ) and _SHARED_WORDS.isdisjoint(named)
    return IDENTIFIER if is_identifier else NAMELESS


def _pairs(first: np.ndarray, second: np.ndarray) -> int:
    """The number of distinct pairs."""
    return len(np.unique(first * (second.max() + 1) + second))


def _stands_for_people(values: Categories, sites: np.ndarray) -> bool:
    """Whether a column's many values show two signs of three: few rows each, one site each, and the form of a name."""
    is_filled = values.codes >= 0
    codes = values.codes[is_filled]
    counts = np.bincount(codes)
    if len(counts) < 2 * FEW_VALUES or 2 * counts[counts > 1].sum() < len(codes):
        return False
    has_few_rows = counts[counts < FEW_VALUES].sum() >= 0.9 * len(codes)
    has_one_site = _pairs(codes, sites[is_filled]) <= 1.2 * len(counts) and (has_few_rows or sites.max() > 0)
    is_name = sum(bool(_FULL_NAME.fullmatch(text)) for text in values.names) >= 0.9 * len(counts)
    return sum(map(bool, (has_few_rows, has_one_site, is_name))) >= 2


def _restarts(values: Categories, catalogue: Catalogue) -> bool:
    """Whether each site numbers its own people from the same start, so that equal numbers are different people."""
    sites, is_filled = catalogue.domain_codes()[1], values.codes >= 0
    digits = [_NUMBERED.fullmatch(name) for name in values.names]
    if not digits or not all(digits):
        return False
    numbers = np.array([int(found[1]) for found in digits if found])[values.codes[is_filled]]
    sites_of_rows = sites[is_filled]
    order = np.argsort(sites_of_rows, kind="stable")
    own = [np.unique(each) for each in np.split(numbers[order], np.flatnonzero(np.diff(sites_of_rows[order])) + 1)]
    lowest = numbers.min()
    counting = [each for each in own if each[0] <= lowest + 1 and each[-1] - each[0] < 1.1 * len(each)]
    if len(counting) < max(2, len(own) / 2) or len(np.unique(numbers)) == sum(map(len, own)):
        return False
    return not _labels_agree(values.codes, sites, catalogue)


def _labels_agree(codes: np.ndarray, sites: np.ndarray, catalogue: Catalogue) -> bool:
    """Whether one value's labels at two sites are more alike than chance makes them, as one person's would be."""
    rows = np.flatnonzero((codes >= 0) & np.array([bool(label) for label in catalogue.labels]))
    rows = rows[np.unique(codes[rows] * (sites.max() + 1) + sites[rows], return_index=True)[1]]
    is_pair = codes[rows[1:]] == codes[rows[:-1]]
    if not is_pair.any():
        return False
    texts = np.array(catalogue.labels)[rows]
    if catalogue.has_numbers:
        numbers = texts.astype(float)
        texts = numbers > np.median(numbers)
    labels = np.unique(texts, return_inverse=True)[1]
    chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    agreement = (labels[1:] == labels[:-1])[is_pair]
    return bool(agreement.mean() - chance > _AGREEMENT * np.sqrt(chance * (1 - chance) / len(agreement)))
