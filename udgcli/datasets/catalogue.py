"""What a source says about each sample, apart from its pixels or features."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some, unknown
from udgcli.datasets.names import fold, merge_spellings, quoted
from udgcli.datasets.spellings import mapping_notice, merge_values, refuse_two_codings

SINGLE_DOMAIN = "all"


@dataclass
class Catalogue:
    """The lists hold one entry for each sample. An empty label, split or group means that the source gives none."""

    ids: list[str]
    domains: list[str]
    labels: list[str]
    splits: list[str]
    groups: list[str]
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    """What a table or manifest settled, for the store's `reading`."""
    has_numbers: bool = False
    """Whether the labels are numbers to predict, and not classes."""

    @classmethod
    def of(cls, ids: list[str], labels: list[str] | None = None, domains: list[str] | None = None) -> "Catalogue":
        """Samples without given splits or groups."""
        nothing = [""] * len(ids)
        return cls(ids, domains or [SINGLE_DOMAIN] * len(ids), labels or nothing, nothing, nothing)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Catalogue":
        if len(rows) == len(self.ids):
            return self
        lists = (self.ids, self.domains, self.labels, self.splits, self.groups)
        ids, domains, labels, splits, groups = ([values[row] for row in rows] for values in lists)
        return replace(self, ids=ids, domains=domains, labels=labels, splits=splits, groups=groups)

    def with_merged_names(self) -> "Catalogue":
        """With one spelling for each domain and each class."""
        domains = merge_spellings(self.domains, "domains", self.notices)
        if self.has_numbers:
            return replace(self, domains=domains)
        merged = replace(self, domains=domains, labels=merge_spellings(self.labels, "classes", self.notices))
        if mapping := merge_values(merged._site_counts()):
            self.notices += mapping_notice("the labels", mapping)
            merged.labels = [mapping.get(label, label) for label in merged.labels]
        return merged

    def check_codings(self, classes: list[str]) -> None:
        """Refuse classes that the sites name in different ways, unless the `classes` setting lists them."""
        if not self.has_numbers and not classes:
            refuse_two_codings(self._site_counts(), self.reading.get("label_column") or "label", is_label=True)

    def _site_counts(self) -> Counter[tuple[str, str]]:
        return Counter(pair for pair in zip(self.domains, self.labels, strict=True) if pair[1])

    def domain_codes(self) -> tuple[list[str], np.ndarray]:
        """The sorted domains, and each sample's position among them."""
        positions = {name: position for position, name in enumerate(sorted(set(self.domains)))}
        return list(positions), np.array([positions[name] for name in self.domains], np.int64)

    def group_codes(self) -> np.ndarray:
        return group_codes(self.groups)

    def strata(self) -> list[str]:
        """What the splits share out evenly: the class or, among numbers, only whether there is a label."""
        return [label and "labelled" for label in self.labels] if self.has_numbers else self.labels

    def rows_of_classes(self, classes: list[str]) -> Sequence[int]:
        """The rows that the `classes` setting keeps. Unlabelled rows stay, since pretraining can use them."""
        if not classes:
            return range(len(self.ids))
        if self.has_numbers:
            raise InputError("`classes` cannot choose among numbers. Empty it, or set `task: classification`.")
        present = {fold(label): label for label in sorted(set(self.labels)) if label}
        for name in classes:
            if fold(name) not in present:
                raise unknown("class", name, present.values(), "" if present else "The data has no labels.")
        kept = {"", *(present[fold(name)] for name in classes)}
        rows = [row for row, label in enumerate(self.labels) if label in kept]
        self.notices.append(
            f"`classes` keeps {len(kept) - 1} of {len(present)} classes"
            f"{', and the samples without a label' if '' in self.labels else ''}: "
            f"{len(rows):,} of {len(self.ids):,} samples."
        )
        if emptied := sorted(set(self.domains) - {self.domains[row] for row in rows}):
            self.notices.append(f"`classes` leaves no sample of the domains {quoted(emptied)}.")
        return rows

    def gaps(self) -> list[str]:
        """Notices of missing labels, and of classes that some domains lack."""
        strata = self.strata()
        classes = set(strata) - {""}
        if not classes:
            labels = "labels" if self.has_numbers else "class labels"
            return [f"The data has no {labels} of its own. udg can learn without any, but needs some to give a score."]
        by_domain = defaultdict(set)
        for domain, label in zip(self.domains, strata, strict=True):
            by_domain[domain].add(label)
        lacking = [
            f"'{domain}' lacks {quoted(sorted(classes - labels), 4) if labels != {''} else 'labels'}"
            for domain, labels in sorted(by_domain.items())
            if classes - labels
        ]
        wanted = "labels" if self.has_numbers else "every class"
        notices = [f"Not every domain has {wanted}: {some(lacking)}."] if lacking else []
        if unlabelled := self.labels.count(""):
            notices.append(f"{unlabelled:,} of {len(self.ids):,} samples have no label, and are used without one.")
        return notices


def group_codes(groups: Sequence[str]) -> np.ndarray:
    """For each sample, the row of the first in its group."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(group, row) if group else row for row, group in enumerate(groups)], np.int64)
