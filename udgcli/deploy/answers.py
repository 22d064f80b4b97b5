"""What `check` and `evaluate` have in common."""

from dataclasses import asdict, dataclass
from typing import Any

# With fewer samples, chance alone could explain almost any finding.
ENOUGH_SAMPLES = 20
TOO_FEW = "too few to tell"
MOST_LISTED = 12
NO_RECORD = "This bundle has no record of held-out sites, which only `udg fit` makes"


@dataclass(frozen=True)
class Answer:
    """Its fields can also be read as keys: `answer["n"]`."""

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self)

    def sentences(self) -> list[str]:
        """The short answer, which its first sentence sums up."""
        raise NotImplementedError

    def __getitem__(self, key: str) -> Any:
        return self.as_dict()[key]

    def __str__(self) -> str:
        return "\n".join(self.sentences())
