"""The JSON record that each stage of a run writes beside its files."""

from pathlib import Path
from typing import Any, ClassVar, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, with_config
from typing_extensions import TypedDict

from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.common.files import write_json
from udgcli.common.records import Upgrade, check_hashes, read_typed, sealed
from udgcli.datasets.hash_cache import cached_hashes
from udgcli.datasets.store import Schema

FORMAT_VERSION = 3
RunStage = Literal["pretrain", "extract", "probe"]
# A record also keeps the values that only people read.
_KEEPS_OTHERS = ConfigDict(extra="allow")


class Inputs(BaseModel):
    """All that a stage's output depends on."""

    settings: dict[str, Any]
    """By dotted key. They must match for the output to be used."""
    machine: dict[str, Any]
    """A change of these or of `code` only asks for a rerun."""
    code: str | None
    upstream: str
    """The fingerprint of the output that it read. For pretraining, that of the training rows."""
    data: str | None = None
    """For the later stages, the fingerprint of their part of the store."""


class RunRecord(BaseModel):
    model_config = _KEEPS_OTHERS
    stage: ClassVar[RunStage]
    file: ClassVar[str]
    upgrade: ClassVar[Upgrade]

    format_version: int = FORMAT_VERSION
    method: str
    """A built-in method's name, or a variant's."""
    target: str
    seed: int
    model: str
    """A hash of the encoder."""
    inputs: Inputs
    files: dict[str, int]
    """Their sizes, by name."""
    hashes: dict[str, str] = {}
    fingerprint: str

    @classmethod
    def read(cls, folder: Path, remedy: str) -> Self:
        """Read the record in this folder, and check that it and its files are as they were written."""
        record = read_typed(cls, folder / cls.file, FORMAT_VERSION, remedy, cls.upgrade)
        for name, size in record.files.items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise InputError(f"{folder / name} is missing or damaged. {remedy}")
        check_hashes(folder, record.hashes, remedy, cached_hashes)
        return record

    def write(self, folder: Path) -> None:
        write_json(folder / self.file, sealed(self.model_dump(mode="json") | {"format_version": FORMAT_VERSION}))


class Recipe(BaseModel):
    """The settings as they ran, with `auto` resolved."""

    model_config = _KEEPS_OTHERS

    backbone: str
    pretrained: bool | str
    input_size: int | Literal["auto"] = "auto"
    augment: str
    max_rotation: float
    learning_rate: float
    steps: int
    batch_size: int
    precision: str
    features: str


class Discovery(BaseModel):
    """How the found domains compare with the data's own, which the method never saw."""

    sizes: list[int]
    outlier_share: float
    adjusted_rand_index: float | None
    normalized_mutual_information: float | None


class Trained(RunRecord):
    stage, file, upgrade = "pretrain", "run.json", upgrades.run

    base_method: str
    """The built-in method or FILE.py:NAME that ran."""
    settings: Recipe
    versions: dict[str, str]
    hardware: str
    samples_per_second: float
    seconds: float
    sources: list[str]
    held_out: list[str]
    operations: list[str]
    discovery: Discovery | None
    encoder: dict[str, Any]
    """An `EncoderSpec`, which is checked where it is used, since that needs torch."""
    data: Schema


class Extracted(RunRecord):
    stage, file, upgrade = "extract", "features.json", upgrades.features

    layers: list[Literal["backbone", "projection", "domain", "joined"]]


class Headline(TypedDict):
    """The columns of results.csv that pick a run's main score."""

    features: str
    probe: str
    label_fraction: float
    labels_per_class: NotRequired[int]


@with_config(_KEEPS_OTHERS)
class Score(Headline):
    """A row of results.csv. It also has a value for each metric of the task."""

    fold: int
    domain: str
    role: str
    n: int


class Diagnostics(BaseModel):
    """Of one layer, on the sources."""

    model_config = _KEEPS_OTHERS

    collapsed: bool
    effective_rank: float
    condition_number: float | None
    spectrum: list[float]
    domain_accuracy: float | None
    domain_chance: float | None


class Probed(RunRecord):
    stage, file, upgrade = "probe", "scores.json", upgrades.scores

    task: Literal["classification", "regression"]
    metric: str
    headline: Headline
    scores: list[Score]
    floor: list[dict[str, Any]]
    """The scores of giving every row one answer, as rows of results.csv."""
    calibration: dict[str, Any] | None
    diagnostics: dict[str, Diagnostics]
    notes: list[str]
    probe_classes: list[str]
    data: Schema | None = None
    """The store's schema again, since new labels leave the encoder and its record as they were."""
