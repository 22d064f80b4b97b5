"""What a reader hands over after it has written samples.npy."""

from dataclasses import dataclass, field
from typing import Any

from udgcli.datasets.store import Column


@dataclass
class Draft:
    """The lists hold one entry for each sample. An empty label means none."""

    kind: str
    ids: list[str]
    domains: list[str]
    labels: list[str]
    splits: list[str]
    columns: list[Column] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """Empty, or each sample's group: its person, joined with its copies."""
    shape: tuple[int, ...] = ()
    """Of one sample, where that is not a row of samples.npy."""
