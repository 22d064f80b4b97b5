"""Texts as a store holds them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from udgcli.common.arrays import save_array

CONTENT, CELLS = "texts.npy", "cells.npy"


@dataclass(frozen=True, eq=False)
class PackedTexts:
    """Texts with the other cells of their rows, which can be sliced and indexed like the rows of an array."""

    texts: np.ndarray
    """Strings, as objects."""
    cells: np.ndarray
    """float32 (texts, table columns)."""

    @classmethod
    def of(cls, texts: Sequence[str], cells: np.ndarray | None = None) -> Self:
        return cls(np.array(texts, object), np.zeros((len(texts), 0), np.float32) if cells is None else cells)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.texts for part in parts]), np.concatenate([part.cells for part in parts]))

    @classmethod
    def open(cls, samples_path: Path) -> Self:
        """What `save` wrote."""
        content = np.load(samples_path.with_name(CONTENT), mmap_mode="r").data
        ends = np.load(samples_path)[:, 0].cumsum().tolist()
        texts = [str(content[start:end], "utf-8") for start, end in pairwise([0, *ends])]
        return cls.of(texts, np.load(samples_path.with_name(CELLS)))

    def save(self, samples_path: Path) -> None:
        """Each text's row in `samples_path` is its length and its digest, so that file's hash covers the others."""
        contents = [text.encode() for text in self.texts]
        save_array(samples_path, np.column_stack([list(map(len, contents)), self.digests()]))
        save_array(samples_path.with_name(CONTENT), np.frombuffer(b"".join(contents), np.uint8))
        save_array(samples_path.with_name(CELLS), self.cells)

    def digests(self) -> np.ndarray:
        """int64 (texts,): a hash of each text with its cells."""
        contents = (text.encode() + cells.tobytes() for text, cells in zip(self.texts, self.cells, strict=True))
        return np.frombuffer(b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents), "<i8")

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.texts[rows], self.cells[rows])
