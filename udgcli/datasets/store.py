"""The prepared store: samples.npy, index.csv and meta.json. It holds nothing fitted, so it serves every target."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from udgcli.common.errors import InputError, unknown
from udgcli.common.files import read_record
from udgcli.settings.schema import NO_TARGET

FORMAT_VERSION = 1
SAMPLES, INDEX, META = "samples.npy", "index.csv", "meta.json"
INDEX_COLUMNS = ("id", "domain", "label", "split")
TRAIN, VALIDATION, TEST = "train", "validation", "test"
REMEDY = "Run `udg prepare-data`."


class Column(BaseModel):
    """A table's feature. A category is stored as its position in `categories`, and a missing cell as NaN."""

    name: str
    kind: Literal["number", "category"]
    categories: list[str] = []


class StoreMeta(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["images", "table"]
    dataset: str
    shape: list[int]
    """Of one sample: (channels, height, width) or (columns,)."""
    domains: list[str]
    slugs: dict[str, str]
    """By domain name."""
    classes: list[str]
    columns: list[Column] = []
    reading: dict[str, Any] = {}
    """What the reader settled, and needs again to read new samples the same way."""
    notices: list[str] = []
    warnings: list[str] = []
    """Leakage that the report must repeat."""
    settings: dict[str, Any] = {}
    source_fingerprint: str | None = None
    code: str | None = None
    fingerprint: str = ""
    """Of samples.npy and index.csv."""


@dataclass(frozen=True)
class Index:
    """One entry for each sample. `domain` and `label` are positions in the sorted names; no label is -1."""

    ids: list[str]
    domain: np.ndarray
    label: np.ndarray
    split: np.ndarray


@dataclass(frozen=True)
class Store:
    path: Path
    meta: StoreMeta

    @classmethod
    def open(cls, path: Path, remedy: str = REMEDY) -> "Store":
        try:
            return cls(path, StoreMeta.model_validate(read_record(path / META, FORMAT_VERSION, remedy)))
        except ValidationError:
            raise InputError(f"{path / META} is damaged. {remedy}") from None

    @cached_property
    def samples(self) -> np.ndarray:
        """uint8 (n, channels, height, width) or float32 (n, columns), memory-mapped."""
        try:
            samples = np.load(self.path / SAMPLES, mmap_mode="r")
        except (OSError, ValueError, EOFError):
            raise InputError(f"{self.path / SAMPLES} is missing or cut off. {REMEDY}") from None
        if len(samples) != len(self.index.ids):
            raise InputError(f"{SAMPLES} and {INDEX} in {self.path} differ in length. {REMEDY}")
        return samples

    @cached_property
    def index(self) -> Index:
        domains = {name: code for code, name in enumerate(self.meta.domains)}
        labels = {"": -1} | {name: code for code, name in enumerate(self.meta.classes)}
        try:
            with (self.path / INDEX).open(encoding="utf-8", newline="") as file:
                ids, domain, label, split = zip(*list(csv.reader(file))[1:], strict=True)
            return Index(
                list(ids),
                np.array([domains[name] for name in domain], dtype=np.int64),
                np.array([labels[name] for name in label], dtype=np.int64),
                np.array(split),
            )
        except (OSError, ValueError, KeyError):
            raise InputError(f"{self.path / INDEX} is missing or damaged. {REMEDY}") from None

    def target_domains(self, target: str) -> list[str]:
        """The real names of the domains that `target` holds out."""
        return resolve_target(target, self.meta.slugs)

    def source_domains(self, target: str) -> list[str]:
        held_out = self.target_domains(target)
        return [name for name in self.meta.domains if name not in held_out]

    def rows(self, domains: list[str], split: str | None = None) -> np.ndarray:
        chosen = np.isin(self.index.domain, [self.meta.domains.index(name) for name in domains])
        return np.flatnonzero(chosen if split is None else chosen & (self.index.split == split))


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
