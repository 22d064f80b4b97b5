"""Vectors for the names of classes, in the space of a trunk's features."""

import hashlib
from collections.abc import Sequence

import numpy as np

from udgcli.encoders.feature_cache import open_log
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.vector_log import DIGEST


def name_vectors(trunk: EncoderSpec, width: int, names: Sequence[str]) -> np.ndarray | None:
    """What its inputs' `name_vectors` gives, computed once for each name."""
    if trunk.published is None:
        return None
    log = open_log(trunk, f"names at {trunk.published.revision}", width, "float32")
    digests = np.array([hashlib.sha256(name.encode()).hexdigest()[:32] for name in names], DIGEST)
    vectors, is_found = log.find(digests)
    if len(missing := np.flatnonzero(~is_found)):
        computed = trunk.inputs.name_vectors(trunk.published, [names[row] for row in missing.tolist()])
        if computed is None:
            return None
        log.add(digests[missing], computed)
        vectors[missing] = computed
    return vectors
