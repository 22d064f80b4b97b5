"""What scoring a run gives, and its files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from udgcli.common.errors import InputError
from udgcli.evaluation.probes import PROBE_WEIGHTS, Probe

CONFUSION, HELD_OUT = "confusion.npy", "held-out.safetensors"
TUNED, TUNED_ENCODER = "finetune-", "finetune-model.safetensors"
"""The finetune probe has its own encoder, whose layers lie beside it under this prefix."""
CONFUSION_ROLES = ("id", "ood")


def probe_file(name: str) -> str:
    """Where a probe folder keeps the probe of this name. The headline's is also in PROBE_WEIGHTS."""
    return f"probe-{name}.safetensors"


@dataclass(frozen=True)
class HeldOut:
    """Each storable probe's outputs, on labelled rows that it was not fitted on. Very many rows are sampled."""

    role: str
    """ood where a domain was held out. Otherwise cv where that was scored, or else id."""
    rows: np.ndarray
    """(n,) positions in the store."""
    domain: np.ndarray
    truth: np.ndarray
    outputs: dict[str, np.ndarray]
    """By probe: log-probabilities (n, the store's classes), with -inf for a class that it lacks, or values (n,)."""

    def save(self, folder: Path) -> None:
        """Write HELD_OUT in the folder."""
        arrays = {"rows": self.rows, "domain": self.domain, "truth": self.truth, **self.outputs}
        (folder / HELD_OUT).write_bytes(save(arrays, {"role": self.role}))

    @classmethod
    def load(cls, folder: Path, remedy: str) -> "HeldOut | None":
        """None where a probe folder has no such rows, as in format 1."""
        if not (path := folder / HELD_OUT).exists():
            return None
        try:
            with safe_open(path, "numpy") as file:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                return cls(
                    file.metadata()["role"], arrays.pop("rows"), arrays.pop("domain"), arrays.pop("truth"), arrays
                )
        except (OSError, SafetensorError, TypeError, KeyError):
            raise InputError(f"{path} is damaged. {remedy}") from None


@dataclass
class Evaluation:
    """The scores of a run, and the probes on its `features` layer from the first draw of the most labels."""

    headline: dict[str, Any]
    scores: list[dict[str, Any]] = field(default_factory=list)
    regularisation: list[dict[str, Any]] = field(default_factory=list)
    diagnostics: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    probe: Probe | None = None
    probe_classes: list[str] = field(default_factory=list)
    confusion: np.ndarray | None = None
    """Of the headline probe's first fold: (CONFUSION_ROLES, true, predicted), over the store's classes."""
    task: str = "classification"
    metric: str = "accuracy"
    budgets: list[dict[str, Any]] = field(default_factory=list)
    """Each amount of labels, from the least, as the keys and values that mark its scores."""
    floor: list[dict[str, Any]] = field(default_factory=list)
    """The scores of giving every row the sources' mean, or their commonest class."""
    calibration: dict[str, Any] | None = None
    """The headline probe's `temperature`, which is not applied, and `margin`, from `n` rows of the `role`."""
    probes: dict[str, Probe] = field(default_factory=dict)
    held_out: HeldOut | None = None

    def content(self) -> dict[str, Any]:
        """What scores.json holds."""
        in_files = ("probe", "confusion", "probes", "held_out")
        plain = {name: value for name, value in vars(self).items() if name not in in_files}
        return plain | {"stored_probes": list(self.probes)}

    def write_files(self, folder: Path) -> None:
        """Everything but scores.json."""
        if self.probe is not None:
            self.probe.save(folder / PROBE_WEIGHTS)
        for name, probe in self.probes.items():
            probe.save(folder / probe_file(name))
        if self.confusion is not None:
            np.save(folder / CONFUSION, self.confusion)
        if self.held_out is not None:
            self.held_out.save(folder)
