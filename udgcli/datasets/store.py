"""The prepared store: samples.npy, index.csv and meta.json. It holds nothing fitted, so it serves every target."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from udgcli import upgrades
from udgcli.common.errors import InputError, unknown
from udgcli.common.files import hash_file, hash_json
from udgcli.common.records import check_hashes, read_typed
from udgcli.datasets.hash_cache import cached_hashes
from udgcli.settings.schema import NO_TARGET

FORMAT_VERSION = 3
SAMPLES, INDEX, GROUPS, META = "samples.npy", "index.csv", "groups.npy", "meta.json"
# What pretraining depends on, as a file of its own so that DVC can watch it alone.
TRAINING = "training.json"
STORE_FILES = (SAMPLES, INDEX, GROUPS, TRAINING, META)
INDEX_COLUMNS = ("id", "domain", "label", "split")
TRAIN, VALIDATION, TEST = "train", "validation", "test"
REMEDY = "Run `udg prepare-data`."


class Column(BaseModel):
    """How a column of a table, or its label, was read in training. New rows are read the same way, and compared.

    A store holds a category as its position in `categories`, and a missing cell as NaN.
    """

    name: str
    kind: Literal["number", "category"]
    categories: list[str] = []
    notation: str = "plain"
    """How its numbers were written: plain, percent (45% is 45), or m:ss or h:mm:ss (read as seconds)."""
    missing_codes: list[float] = []
    """Numbers such as -9999 that stood for a missing cell."""
    offset: float = 0
    """Taken from each number before it is stored, where float32 would otherwise lose its last digits."""
    usual: list[float] = []
    """The 5th and 95th percentile, rounded."""
    bounds: list[float] = []
    """Round numbers between which all its values lay."""
    is_binary: bool = False
    """Whether the `bounds` were its only values."""
    varies_by_site: bool = True
    """False where every training site had much the same range."""
    unknown_share: float = 1
    """The largest share of one site's cells that were missing, or of categories that the other sites lacked."""

    def meaning(self) -> dict[str, Any]:
        """What its stored numbers stand for. Unlike the rest, that does not change with every row."""
        return self.model_dump(include={"name", "kind", "categories"})


class Schema(BaseModel):
    """The form of a store's samples, and how they were read. New samples are read into the same form."""

    kind: str
    shape: list[int]
    """Of one stored sample."""
    columns: list[Column] = []
    reading: dict[str, Any] = {}
    """What the reader settled, and needs again to read new samples the same way."""


class StoreMeta(Schema):
    format_version: int = FORMAT_VERSION
    dataset: str
    domains: list[str]
    slugs: dict[str, str]
    """By domain name."""
    classes: list[str]
    """Empty where the labels are numbers."""
    task: Literal["classification", "regression"] = "classification"
    notices: list[str] = []
    warnings: list[str] = []
    """Leakage that the report must repeat."""
    settings: dict[str, Any] = {}
    source_fingerprint: str | None = None
    code: str | None = None
    fingerprint: str = ""
    """Of samples.npy and index.csv."""
    hashes: dict[str, str] = {}
    """By file name."""
    training_hashes: dict[str, str] = {}
    """Of each domain's training samples, whatever their order and labels."""
    source_name: str | None = None
    """A hash of the `source` setting, by which an absent source is told from a mistyped one. None if unknown."""
    earlier_defaults: dict[str, Any] | None = None
    """Where the project began under other defaults: the values that stand for the settings that it leaves out.

    They take the place of the kind's defaults and of detection, and pass to the next store of the same source.
    """


@dataclass(frozen=True)
class Index:
    """One entry for each sample. `domain` and `label` are positions in the sorted names; no label is -1.

    Where the labels are numbers, `value` holds them (NaN for none), and every labelled sample has the `label` 0.
    """

    ids: list[str]
    domain: np.ndarray
    label: np.ndarray
    split: np.ndarray
    value: np.ndarray | None = None

    @classmethod
    def of(
        cls, meta: StoreMeta, ids: Sequence[str], domains: Sequence[str], labels: Sequence[str], splits: Sequence[str]
    ) -> "Index":
        """From the columns of index.csv."""
        domain_codes = {name: code for code, name in enumerate(meta.domains)}
        label_codes = {name: code for code, name in enumerate(meta.classes)}
        value = None
        if meta.task == "regression":
            value, label_codes = np.array([float(text or "nan") for text in labels]), dict.fromkeys(labels, 0)
        label_codes[""] = -1
        return cls(
            list(ids),
            np.array([domain_codes[name] for name in domains], dtype=np.int64),
            np.array([label_codes[name] for name in labels], dtype=np.int64),
            np.array(splits),
            value,
        )


@dataclass(frozen=True)
class Store:
    path: Path
    meta: StoreMeta
    load_samples: Callable[[Path], Any] = np.load
    in_memory: tuple[Index, np.ndarray] | None = None
    """The index and the groups of a store that has no files."""

    def with_samples(self, samples: Any) -> "Store":
        """The same rows with other samples, such as their features."""
        return replace(self, load_samples=lambda _: samples)

    @cached_property
    def samples(self) -> Any:
        """Memory-mapped, in the form that the kind of data gives them."""
        try:
            samples = self.load_samples(self.path / SAMPLES)
        except (OSError, ValueError, EOFError):
            raise InputError(f"{self.path / SAMPLES} is missing or cut off. {REMEDY}") from None
        if len(samples) != len(self.index.ids):
            raise InputError(f"{SAMPLES} and {INDEX} in {self.path} differ in length. {REMEDY}")
        return samples

    @cached_property
    def index(self) -> Index:
        if self.in_memory:
            return self.in_memory[0]
        try:
            with (self.path / INDEX).open(encoding="utf-8", newline="") as file:
                ids, domains, labels, splits = zip(*list(csv.reader(file))[1:], strict=True)
            return Index.of(self.meta, ids, domains, labels, splits)
        except (OSError, ValueError, KeyError):
            raise InputError(f"{self.path / INDEX} is missing or damaged. {REMEDY}") from None

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each sample, shared by the samples of one person and by the copies of one sample."""
        if self.in_memory:
            return self.in_memory[1]
        return np.load(self.path / GROUPS) if self._has_groups else np.arange(len(self.index.ids))

    @property
    def _has_groups(self) -> bool:
        return GROUPS in self.meta.hashes

    def target_domains(self, target: str) -> list[str]:
        """The real names of the domains that `target` holds out."""
        return resolve_target(target, self.meta.slugs)

    def source_domains(self, target: str) -> list[str]:
        held_out = self.target_domains(target)
        return [name for name in self.meta.domains if name not in held_out]

    @property
    def samples_fingerprint(self) -> str:
        return self.meta.hashes.get(SAMPLES) or self.meta.fingerprint or hash_file(self.path / SAMPLES)

    @property
    def labels_fingerprint(self) -> str:
        """Of all that a probe sees besides the features."""
        return hash_json([self.meta.fingerprint, self.meta.task, self.meta.hashes.get(GROUPS)])

    def training_fingerprint(self, target: str) -> str:
        """Of all that pretraining sees with this target held out."""
        if not self.meta.training_hashes:
            return self.meta.fingerprint
        hashes = {name: self.meta.training_hashes[name] for name in self.source_domains(target)}
        left_out = []
        if self._has_groups:
            related = ~np.isin(self.rows(list(hashes), TRAIN), self.source_rows(target, TRAIN))
            left_out = [np.flatnonzero(related).tolist()] if related.any() else []
        return hash_json([hashes, self.meta.shape, [column.meaning() for column in self.meta.columns], *left_out])

    def rows(self, domains: list[str], split: str | None = None) -> np.ndarray:
        chosen = np.isin(self.index.domain, [self.meta.domains.index(name) for name in domains])
        return np.flatnonzero(chosen if split is None else chosen & (self.index.split == split))

    def source_rows(self, target: str, split: str | None = None, domains: list[str] | None = None) -> np.ndarray:
        """The rows of all the sources, or of these, but for people and copies that also occur in the target."""
        rows = self.rows(domains or self.source_domains(target), split)
        return rows[~np.isin(self.groups[rows], self.groups[self.rows(self.target_domains(target))])]


def read_meta(path: Path, remedy: str) -> StoreMeta:
    """The record of the store in this folder, after checking that its files are those that were written."""
    meta = read_meta_alone(path, remedy)
    check_hashes(path, meta.hashes, remedy, cached_hashes)
    return meta


def read_meta_alone(path: Path, remedy: str) -> StoreMeta:
    return read_typed(StoreMeta, path / META, FORMAT_VERSION, remedy, upgrades.store)


def resolve_target(target: str, slugs: dict[str, str]) -> list[str]:
    if target == NO_TARGET:
        return []
    names = {slug: name for name, slug in slugs.items()}
    for slug in target.split("+"):
        if slug not in names:
            raise unknown("target", slug, [*names, NO_TARGET])
    held_out = [names[slug] for slug in target.split("+")]
    if len(held_out) == len(names):
        raise InputError(f"The target '{target}' leaves no domain to train on. Hold out fewer, or use the target none.")
    return held_out
