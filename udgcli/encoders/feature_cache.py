"""Each sample passes through each frozen backbone once. It is found again by its content, wherever it has moved."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.files import hash_json, project_path, state_folder
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.vector_log import DIGEST, VectorLog
from udgcli.kinds.inputs import Inputs

# Raise it when the same settings come to mean other features. A hash of the code would redo hours of work for less.
VERSION = 3
FEATURES = "features"
ROWS_BETWEEN_SAVES = 64


def cache_folder() -> Path:
    """In the real project, so that queued DVC experiments share it too."""
    return state_folder(project_path("")).absolute() / FEATURES


def open_log(spec: EncoderSpec, weights_hash: str, width: int, precision: str) -> VectorLog:
    """The features of a trunk. Its name and origin play no part, so a run and its bundle share them."""
    origin = {"name", "revision", "licence", "library_version"}
    network = spec.model_dump(mode="json", exclude={"backbone": True, "weights_hash": True, "published": origin})
    return VectorLog(cache_folder() / f"{hash_json([VERSION, network, weights_hash, precision])}.vectors", width)


def digests_of(samples: Any, inputs: Inputs) -> np.ndarray:
    """Of each sample as the network receives it."""
    contents = (inputs.batch(samples[row : row + 1]).numpy().tobytes() for row in range(len(samples)))
    return np.array([hashlib.sha256(content).hexdigest()[:32] for content in contents], DIGEST)


def add_missing(
    log: VectorLog, samples: Any, digests: np.ndarray, is_found: np.ndarray, embed: Callable[[Any], np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and their new vectors, a few at a time, once those are saved. Copies of a sample are embedded once."""
    copies: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(~is_found).tolist():
        copies.setdefault(digests[row], []).append(row)
    groups = list(copies.values())
    for start in range(0, len(groups), ROWS_BETWEEN_SAVES):
        some = groups[start : start + ROWS_BETWEEN_SAVES]
        firsts = np.array([rows[0] for rows in some])
        vectors = embed(samples[firsts])
        log.add(digests[firsts], vectors)
        yield np.concatenate(some), vectors.repeat([len(rows) for rows in some], axis=0)
