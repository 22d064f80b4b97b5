"""Whether a model relies on some part of its input, judged by how its outputs respond when that part changes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from udgcli.deploy.saved import SavedModel

# The mean change of the probabilities, where 1 is what a part that alone decides the class would give.
LEAST_CLASS_CHANGE = 0.3
# The mean change of a value, in half-widths of its 90% interval. Without the part, errors would grow by a fifth.
LEAST_VALUE_CHANGE = 0.5


def relies_on(bundle: SavedModel, alternatives: Sequence[Any]) -> bool:
    """`alternatives` are the same stored samples, several times over, with that part changed."""
    model = bundle.model
    if not alternatives or not model.members:
        return True
    encoded = [model.encode(samples) for samples in alternatives]
    outputs = [model.outputs(each) for each in encoded]
    if model.classes:
        shares = np.exp(outputs)
        mix = bundle.summary.mix if bundle.summary else shares.mean(axis=(0, 1))
        change = max(np.abs(first - second).sum(1).mean() / 2 for first, second in combinations(shares, 2))
        return bool(change >= LEAST_CLASS_CHANGE * max(1 - np.square(mix).sum(), 0.05))
    half_width = np.std(outputs[-1])
    if model.calibration.margin is not None:
        low, high = model.calibration.interval(outputs[-1], model.features(encoded[-1]))
        half_width = np.mean(high - low) / 2
    change = max(np.abs(first - second).mean() for first, second in combinations(outputs, 2))
    return bool(change > LEAST_VALUE_CHANGE * half_width)
