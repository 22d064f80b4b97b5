"""bundle.json: what a bundle reads and predicts, where it came from, and how it did at sites that it never saw."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, StringConstraints

from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.common.files import read_record
from udgcli.common.records import SEAL, read_typed
from udgcli.common.text import counted
from udgcli.datasets.store import Schema
from udgcli.evaluation.metrics import METRICS
from udgcli.evaluation.tasks import TASKS
from udgcli.kinds import KINDS
from udgcli.model.calibration import Calibration
from udgcli.model.expectation import Expectation, MetricName
from udgcli.model.model import LogScale

FORMAT_VERSION = 3
MANIFEST = "bundle.json"
REMEDY = "A bundle is a folder that `udg fit`, `udg adapt` or `udg export` wrote: copy it whole, or make it again."
EXPORT_AGAIN = "Make it again: `udg export RUN_DIR --to BUNDLE` in the project that it came from, or `udg fit`."
Mode = Literal["labels", "same-mix"]
"""The two kinds of adaptation."""
FileName = Annotated[str, StringConstraints(pattern=r"^[\w-]+\.safetensors$")]


def _among(table: dict[str, Any]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(name)
        return name

    return AfterValidator(check)


class Trial(BaseModel):
    """One kind of adaptation, made on half of each held-out site and scored on the other half."""

    metric: MetricName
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
        labels = f" with {self.labels} labels" if self.labels else ""
        return (
            f"Tried at {counted(count, 'held-out site')}{labels}, this took the {metric.title} from {before} "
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


class Provenance(BaseModel):
    """Where a model came from."""

    sources: list[str]
    """The training sites. Those of under ten samples are not named."""
    seed: int
    versions: dict[str, str]
    method: str | None = None
    """Of the run that was exported. None for a model from `udg fit`."""
    held_out: list[str] = []


class Description(Schema):
    """What a bundle knows besides its model: how to read samples, where it came from, and how well it did."""

    kind: Annotated[str, _among(KINDS)]
    task: Annotated[str, _among(TASKS)]
    origin: Provenance
    expected: Expectation | None = None
    trials: dict[Mode, Trial] = {}
    adaptations: list[Adaptation] = []
    disclosures: list[str] = []
    """Where the model sums up fewer than ten samples, and so says something of each."""


class FeaturesRecord(BaseModel):
    """An extractor without a network."""

    features: str
    fitted: dict[str, Any]
    """The fields of the kind's `Features` of that name."""


class EncoderRecord(BaseModel):
    encoder: dict[str, Any]
    """The fields of an `EncoderSpec`, which takes torch to read."""
    file: FileName
    is_joined: bool = False
    reads: str | None = None


class MemberRecord(BaseModel):
    name: str
    weight: float
    extractor: str
    layer: str
    file: FileName
    log_scale: LogScale | None = None


class Manifest(Description):
    """All of a bundle that is not an array. The fields that `Model` has too are explained there."""

    format_version: int = FORMAT_VERSION
    classes: list[str]
    calibration: Calibration
    main: tuple[str, str]
    members: list[MemberRecord]
    names: MemberRecord | None = None
    extractors: dict[str, FeaturesRecord | EncoderRecord]
    hashes: dict[str, str] = {}
    """Of the files that the model needs."""
    extras: dict[str, str] = {}
    """The hashes of the card's files, which their reader may change or delete."""


def read_manifest(folder: Path) -> Manifest:
    """Typed, and as it was written."""
    path = folder / MANIFEST
    manifest = read_typed(Manifest, path, FORMAT_VERSION, REMEDY, partial(upgrades.bundle, folder=folder))
    if manifest.hashes and SEAL not in read_record(path, FORMAT_VERSION, REMEDY):
        raise InputError(f"{path} is damaged, or was changed after udg wrote it. {REMEDY}")
    return manifest
