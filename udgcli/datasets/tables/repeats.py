"""An identifier that several rows share, as a patient's visits do."""

import re
from collections.abc import Collection

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import words
from udgcli.datasets.tables.categories import without_missing
from udgcli.datasets.tables.column_types import FEW_VALUES, IDENTIFIER_WORDS
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.table import Table

_PERSON = re.compile(
    r"(u?subj(ect)?|pat(ient)?(en)?|participant|person|individual|proband|respondent|donor|animal|mouse|user|customer"
    r"|client|record|case)(id|identifier|no|nr|num|number|code|key|name)?|(p|pt|r|e|s|u|sub|study)id|mrn"
)
# These number something that many people share.
_SHARED_WORDS = {
    "site", "center", "centre", "hospital", "clinic", "scanner", "device", "batch", "cohort", "domain", "arm", "visit",
    "event", "wave", "class", "label", "category", "type", "region", "country", "slice", "frame", "trial",
}  # fmt: skip


def repeating_identifier(table: Table, catalogue: Catalogue, taken: Collection[str]) -> str | None:
    """The column whose rows the splits would part, a person's before any other. `taken` columns have other roles."""
    found = []
    for name, cells in table.columns.items():
        named = words(name) or [""]
        is_person = bool(_PERSON.fullmatch("".join(named)))
        is_identifier = (named[-1] in IDENTIFIER_WORDS or named[0] == "id") and _SHARED_WORDS.isdisjoint(named)
        if name in taken or not (is_person or is_identifier):
            continue
        values = without_missing(cells, MISSING)
        count = len(set(values) - {""})
        if count >= (FEW_VALUES // 2 if is_person else FEW_VALUES) and _is_parted(values, catalogue):
            found.append((not is_person, count, name))
    return min(found)[-1] if found else None


def _is_parted(values: list[str], catalogue: Catalogue) -> bool:
    lists = zip(values, catalogue.domains, catalogue.labels, catalogue.splits, strict=True)
    rows = [row for row in lists if row[0]]
    # A code for the class or the site is no one's identifier.
    if any(len({(row[0], row[place]) for row in rows}) == len({row[place] for row in rows}) for place in (1, 2)):
        return False
    # Where each site counts from 1, equal numbers at two sites are two people.
    restarts = len({domain for value, domain, _, _ in rows if re.fullmatch(r"\D*0*1", value)}) > 1
    first: dict[tuple[str, str], str] = {}
    for value, domain, _, split in rows:
        key = (value, domain if restarts else "")
        if key in first and (not split or first[key] != split):
            return True
        first[key] = split
    return False
