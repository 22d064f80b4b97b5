"""Words and pairs of words as hashed features."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.kinds.features import Features
from udgcli.kinds.tables.scaling import TableScaling, fit_other_columns, fit_scaling
from udgcli.kinds.texts.packed import PackedTexts
from udgcli.kinds.texts.words import words_of
from udgcli.settings import Settings
from udgcli.settings.evaluation import ScalingSettings

# Few enough that every bucket stands for many possible words, and a list of buckets is no list of words.
BUCKET_BITS = 18
MOST_BUCKETS = 4096
TEXTS_REMEMBERED = 2**16
# An odd number near 2 ** 64 over the golden ratio, which spreads a key's bits over the product's first ones.
_SPREADER = np.uint64(0x9E3779B97F4A7C15)


class HashedNgrams(Features):
    """TF-IDF vectors of unit length, followed by the table's other columns.

    Only an n-gram that many people used gets a bucket. A rare one, such as a name, therefore plays no part in which
    buckets there are, in their weights, or in the length of a vector.
    """

    buckets: list[int]
    """In rising order."""
    rarity: list[float]
    """Each bucket's inverse document frequency."""
    scaling: TableScaling | None = None

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> "HashedNgrams":
        return fit_ngrams(store, rows, settings)

    @property
    def width(self) -> int:
        return len(self.buckets) + (len(self.scaling.column) if self.scaling else 0)

    def __call__(self, samples: PackedTexts) -> np.ndarray:
        places = np.full(2**BUCKET_BITS, -1, np.int32)
        places[self.buckets] = np.arange(len(self.buckets))
        vectors = np.zeros((len(samples), len(self.buckets)), np.float32)
        for vector, text in zip(vectors, samples.texts, strict=True):
            found = places[_bucket_of(_keys_of(text))]
            own, counts = np.unique(found[found >= 0], return_counts=True)
            vector[own] = 1 + np.log(counts)
        vectors *= np.array(self.rarity, np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        if self.scaling is None:
            return vectors
        return np.hstack([vectors, self.scaling(samples.cells) * self.scaling.beside_unit_vector], dtype=np.float32)


class OtherColumns(Features):
    """The table's other columns alone."""

    scaling: TableScaling

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> "OtherColumns":
        return cls(scaling=fit_scaling(store.samples.cells, rows, store.meta.columns, settings))

    def __call__(self, samples: PackedTexts) -> np.ndarray:
        return self.scaling(samples.cells)


def fit_ngrams(store: Store, rows: np.ndarray, settings: ScalingSettings) -> HashedNgrams:
    """The commonest n-grams among those that enough of the rows' groups used."""
    fewest_people = store.meta.reading["smallest_category"]
    keys, people = _count_people(store.samples.texts[rows], store.groups[rows])
    keys, people = keys[people >= fewest_people], people[people >= fewest_people]
    if not len(keys):
        raise InputError(
            f"No word occurs in {fewest_people} different training texts, and rarer words could give people away. "
            "Add texts, or lower `smallest_category`."
        )
    commonest = np.argsort(-people, kind="stable")[:MOST_BUCKETS]
    buckets, firsts = np.unique(_bucket_of(keys[commonest]), return_index=True)
    rarity = 1 + np.log(len(np.unique(store.groups[rows])) / people[commonest][firsts])
    scaling = fit_other_columns(store.samples.cells, rows, store.meta.columns, settings)
    return HashedNgrams(buckets=buckets.tolist(), rarity=rarity.round(1).tolist(), scaling=scaling)


def _count_people(texts: Sequence[str], groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The key of each n-gram, and the number of groups that used it."""
    by_group: dict[int, list[str]] = {}
    for text, group in zip(texts, groups.tolist(), strict=True):
        by_group.setdefault(group, []).append(text)
    used = [np.unique(np.concatenate([_keys_of(text) for text in own])) for own in by_group.values()]
    return np.unique(np.concatenate(used), return_counts=True)


def _keys_of(text: str) -> np.ndarray:
    """A uint64 for each word, and for each pair of neighbours."""
    words = _hashed_words(text).astype(np.uint64)
    return np.concatenate([words, words[:-1] << np.uint64(32) | words[1:]])


@lru_cache(TEXTS_REMEMBERED)
def _hashed_words(text: str) -> np.ndarray:
    """Every fold reads each text twice, and this is most of the work."""
    return np.array([zlib.crc32(word.encode()) for word in words_of(text)], np.uint32)


def _bucket_of(keys: np.ndarray) -> np.ndarray:
    return (keys * _SPREADER) >> np.uint64(64 - BUCKET_BITS)
