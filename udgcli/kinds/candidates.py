"""What a kind of data is asked by `udg fit`, and what it answers."""

from dataclasses import dataclass
from typing import Any, Literal

from udgcli.settings import Settings
from udgcli.settings.loading import build_settings
from udgcli.settings.schema import flatten

Effort = Literal["quick", "normal", "full"]


@dataclass(frozen=True)
class Candidate:
    """One way to turn samples into features. Each of its `settings.probes` is tried on them."""

    name: str
    settings: Settings
    method: str = ""
    """The method that trains its encoder. Empty where it has no encoder."""
    features: str = ""
    """Without an encoder, the name of the kind's `Features` that it reads."""


@dataclass(frozen=True)
class Request:
    """What the user asked of `udg fit`, and how much data there is."""

    settings: Settings
    given: frozenset[str]
    """The names of the settings that the user chose."""
    samples: int
    labels: int
    effort: Effort = "normal"
    is_offline: bool = False

    def recipe(self, **advice: Any) -> Settings:
        """The settings with these values, except where the user chose otherwise. A section is a dictionary."""
        changes = {key: value for key, value in flatten(advice).items() if key not in self.given}
        return build_settings(flatten(self.settings.as_dict()) | changes)

    def methods(self, *usual: str) -> list[str]:
        """The methods that the user listed, or else the `usual` ones."""
        return list(self.settings.methods if "methods" in self.given else usual)
