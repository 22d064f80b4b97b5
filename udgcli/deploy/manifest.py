"""bundle.json: what a bundle reads and predicts, where it came from, and how it did at sites that it never saw."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, NonNegativeFloat, model_validator

from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.common.files import read_record
from udgcli.common.records import SEAL, read_typed
from udgcli.datasets.store import Schema
from udgcli.encoders.spec import EncoderSpec
from udgcli.evaluation.metrics import METRICS
from udgcli.evaluation.tasks import TASKS
from udgcli.kinds import KINDS

FORMAT_VERSION = 3
MANIFEST = "bundle.json"
REMEDY = "A bundle is a folder that `udg fit`, `udg adapt` or `udg export` wrote: copy it whole, or make it again."
EXPORT_AGAIN = "Make it again: `udg export RUN_DIR --to BUNDLE` in the project that it came from, or `udg fit`."
# Whatever a bundle keeps of its samples sums up at least this many.
FEWEST_SAMPLES = 10

Mode = Literal["labels", "same-mix"]
"""The two kinds of adaptation."""
Origin = Literal["held-out sites", "cross-validation", "the validation split"]


def _among(table: dict[str, Any]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(name)
        return name

    return AfterValidator(check)


class Calibrated(BaseModel):
    """What the confidence or the interval rests on."""

    origin: Origin
    temperature: float = 1.0
    """For the record: the probe already applies it."""
    margin: NonNegativeFloat | None = None
    """A value's 90% interval reaches this far on each side."""


class Expectation(BaseModel):
    """What the model card expects at a new site."""

    metric: Annotated[str, _among(METRICS)]
    score: float | None
    is_nested: bool
    """Whether the score is from an outer hold-out. Otherwise it also chose the winner, and flatters it."""
    sites: dict[str, dict[str, float | None]] = {}
    """By held-out site, its scores by metric: none with under ten labels. Empty where one site was cross-validated."""

    def range(self, metric: str) -> tuple[float, float] | None:
        """The lowest and the highest score at a held-out site."""
        found = [score for scores in self.sites.values() if (score := scores.get(metric)) is not None]
        return (min(found), max(found)) if found else None


class Trial(BaseModel):
    """One kind of adaptation, made on half of each held-out site and scored on the other half."""

    metric: Annotated[str, _among(METRICS)]
    sites: dict[str, tuple[float, float]] = {}
    """The score before and after. Empty where no site had enough labels to tell."""
    labels: int = 0
    is_harmful: bool = False

    @property
    def means(self) -> tuple[float, float]:
        """Before and after, over the sites."""
        before, after = (sum(scores) / len(scores) for scores in zip(*self.sites.values(), strict=True))
        return before, after

    def sentence(self) -> str:
        """The result, for the card and for `udg adapt`."""
        if not self.sites:
            return "Whether this helps is not known: no held-out site had enough labels to try it."
        metric, count = METRICS[self.metric], len(self.sites)
        worse = sum(metric.sign * (after - before) < 0 for before, after in self.sites.values())
        before, after = map(metric.format, self.means)
        labels = f" with {self.labels} labels" * bool(self.labels)
        return (
            f"Tried at {count} held-out site{'s' * (count > 1)}{labels}, this took the {metric.title} from {before} "
            f"to {after}, and made it worse at {worse or 'none'} of them."
        )


class Adaptation(BaseModel):
    """One `udg adapt` that a bundle has been through."""

    mode: Mode
    parent: str
    """The hash of the manifest of the bundle that it was made from."""
    parent_name: str
    site: str
    samples: int
    labels: int
    was_forced: bool = False


class Manifest(Schema):
    """All of a bundle that is not an array."""

    format_version: int = FORMAT_VERSION
    kind: Annotated[str, _among(KINDS)]
    task: Annotated[str, _among(TASKS)] = "classification"
    encoder: EncoderSpec
    features: str
    """The layer that the probe reads, and that `embed` gives by default."""
    classes: list[str] = []
    """In the order of the probe's outputs. Empty for numbers, and where there is no probe."""
    origin: dict[str, Any]
    calibration: Calibrated | None = None
    expected: Expectation | None = None
    trials: dict[Mode, Trial] = {}
    adaptations: list[Adaptation] = []
    disclosures: list[str] = []
    """Where the probe sums up fewer than ten samples, and so says something of each."""
    hashes: dict[str, str] = {}
    """Of the files that the model needs. Format 1 has none."""
    extras: dict[str, str] = {}
    """The hashes of the card's files, which their reader may change or delete."""

    @property
    def layers(self) -> list[str]:
        """The names of the encoder's outputs."""
        has_domain = bool(self.encoder.domain_head or self.encoder.domain_prefix)
        return ["backbone", "projection", *["domain"] * has_domain, *["joined"] * (self.features == "joined")]

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        # Format 1 has no seal to show an edit.
        is_sound = self.features in self.layers
        if self.format_version == 1 and not is_sound:
            raise ValueError("Its parts describe different models.")
        return self


def read_manifest(folder: Path) -> Manifest:
    """Typed and, beyond format 1, as it was written."""
    path = folder / MANIFEST
    manifest = read_typed(Manifest, path, FORMAT_VERSION, REMEDY, upgrades.bundle)
    if (manifest.format_version > 1 or manifest.hashes) and SEAL not in read_record(path, FORMAT_VERSION, REMEDY):
        raise InputError(f"{path} is damaged, or was changed after udg wrote it. {REMEDY}")
    return manifest
