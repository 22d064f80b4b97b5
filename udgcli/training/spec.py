"""Everything that decides a run."""

from dataclasses import dataclass
from typing import Any

from udgcli.methods.base import Method
from udgcli.settings.base import Group
from udgcli.settings.resolved import Network, Training


@dataclass(frozen=True)
class RunSpec:
    """Fully resolved, once, from the settings and the store."""

    name: str
    """The method's, or the variant's."""
    method: type[Method]
    options: Group
    task: str
    network: Network
    training: Training
    target: str
    seed: int
    section: str
    """The name under which `settings` holds the `options`."""
    settings: Any
    """The same values under the keys of params.yaml, for run.json and `context.settings`."""
