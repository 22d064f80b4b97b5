"""Vectors on disk, found by the digests of their samples. What is damaged counts as absent, and is computed again."""

import os
import zlib
from pathlib import Path

import numpy as np

from udgcli.common.files import exclusive

DIGEST = "S32"
RECORDS_IN_MEMORY = 4096


class VectorLog:
    """One file that only grows. Each record holds a digest, a vector, and a checksum of both and of the file's name."""

    def __init__(self, path: Path, width: int) -> None:
        self.path = path
        self._record = np.dtype([("digest", DIGEST), ("vector", "<f4", (width,)), ("checksum", "<u4")])
        self._places: dict[bytes, int] = {}
        self._indexed = 0

    def find(self, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float32 (n, width), and which of its rows were found."""
        vectors = np.zeros((len(digests), *self._record["vector"].shape), np.float32)
        is_found = np.zeros(len(digests), bool)
        if not self.path.is_file():
            return vectors, is_found
        self._index_new_records()
        with self.path.open("rb") as file:
            for row, digest in enumerate(digests.tolist()):
                if digest in self._places:
                    file.seek(self._places[digest] * self._record.itemsize)
                    content = file.read(self._record.itemsize)
                    if content.startswith(digest) and self._is_intact(content):
                        vectors[row], is_found[row] = np.frombuffer(content, self._record)["vector"], True
        return vectors, is_found

    def add(self, digests: np.ndarray, vectors: np.ndarray) -> None:
        records = np.zeros(len(digests), self._record)
        records["digest"], records["vector"] = digests, vectors
        records["checksum"] = [self._checksum(record.tobytes()) for record in records]
        with exclusive(self.path.with_suffix(".lock"), "features", wait=True), self.path.open("ab") as file:
            # A full disk may have left part of a record, which would shift all the later ones.
            file.truncate(file.tell() - file.tell() % self._record.itemsize)
            file.write(records.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def _index_new_records(self) -> None:
        """A later record takes the place of an earlier one, which must have been damaged."""
        size = self._record.itemsize
        if self.path.stat().st_size < self._indexed * size:
            self._places, self._indexed = {}, 0
        with self.path.open("rb") as file:
            file.seek(self._indexed * size)
            while content := file.read(RECORDS_IN_MEMORY * size):
                for digest in np.frombuffer(content, self._record, len(content) // size)["digest"].tolist():
                    self._places[digest] = self._indexed
                    self._indexed += 1

    def _checksum(self, content: bytes) -> int:
        return zlib.crc32(self.path.name.encode() + content[:-4])

    def _is_intact(self, content: bytes) -> bool:
        return len(content) == self._record.itemsize and content[-4:] == self._checksum(content).to_bytes(4, "little")
