"""What a kind of data is asked by `udg fit`, and what it answers."""

from dataclasses import dataclass
from typing import Any

from udgcli.settings import Settings
from udgcli.settings.loading import build_settings
from udgcli.settings.methods import RAW
from udgcli.settings.schema import flatten

MANY_UNLABELLED = 500
FEW_SITES = 10
"""With more, a random batch holds too few rows of each site for a loss that compares them."""


@dataclass(frozen=True)
class Candidate:
    """One way to turn samples into features. Each of its `settings.probes` is tried on them."""

    name: str
    settings: Settings
    method: str = ""
    """The method that trains its encoder. Empty where it has no encoder."""
    reads: str = ""
    """Without an encoder, the name of the kind's `Features` that it reads."""
    takes_names: bool = False
    """Whether its features are a frozen trunk's own, among which the inputs' `name_vectors` lie."""


@dataclass(frozen=True)
class Request:
    """What the user asked of `udg fit`, and how much data there is."""

    settings: Settings
    given: frozenset[str]
    """The names of the settings that the user chose."""
    samples: int
    labels: int
    effort: str = "normal"
    """quick, normal or full."""
    is_offline: bool = False
    has_names: bool = False
    """Whether the user named the classes."""
    has_cells: bool = False
    """Whether the samples come with a table's other columns."""
    sites: int = 1

    def candidate(self, name: str, method: str = "", reads: str = "", **advice: Any) -> Candidate:
        """Its settings take the `advice`, except where the user chose otherwise. A section is a dictionary."""
        if "probe" in self.given:
            advice["probes"] = [self.settings.probe]
        changes = {key: value for key, value in flatten(advice | {"probe": "auto"}).items() if key not in self.given}
        settings = build_settings(flatten(self.settings.as_dict()) | changes).of(name)
        return Candidate(name, settings, method, reads)

    def methods(self, *usual: str) -> list[str]:
        """The methods and variants that the user listed, or else the `usual` ones."""
        return list(self.settings.methods if "methods" in self.given else usual)

    @property
    def row_probes(self) -> list[str]:
        """The members for features that are like a table's columns, from the most preferred."""
        if self.effort == "quick":
            return ["linear", "boosting", "additive"]
        probes = ["linear", "boosting", "additive", "kernel", "cosine", "within-site"]
        if self.settings.task == "classification":
            probes.append("discriminant")
        return [*probes, "weighted-kernel", "shallow-boosting", "trees"]

    def is_raw(self, name: str) -> bool:
        """Whether this name in `methods` stands for the samples themselves, with no encoder."""
        return self.settings.method_of(name) == RAW

    @property
    def has_unlabelled_samples(self) -> bool:
        """Whether so many samples lack a label that an encoder can learn from them what the labels cannot teach."""
        return self.samples - self.labels >= max(MANY_UNLABELLED, 2 * self.labels)
