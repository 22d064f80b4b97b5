"""Each kind of probe in torch, for the ONNX graph. The export is checked against the probes themselves."""

from functools import singledispatch
from itertools import pairwise

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize

from udgcli.evaluation.probes import (
    KNOTS,
    LINE_SCALE,
    AdditiveProbe,
    AverageProbe,
    BoostedProbe,
    CosineProbe,
    KernelProbe,
    LinearProbe,
    Probe,
    TreesProbe,
)


def constant(values: ArrayLike) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def outputs(probe: Probe, features: Tensor) -> Tensor:
    """Log-probabilities (n, classes), or values (n, 1)."""
    found = logits(probe, features)
    return found if found.shape[1] == 1 else found.log_softmax(1)


@singledispatch
def logits(probe: Probe, features: Tensor) -> Tensor:
    """As `Probe.logits`."""
    raise NotImplementedError(probe.kind)


@logits.register
def _linear(probe: LinearProbe, features: Tensor) -> Tensor:
    inputs = features - constant(probe.centre)
    inputs = normalize(inputs) if isinstance(probe, CosineProbe) else inputs
    return inputs @ constant(probe.weight).T + constant(probe.bias)


@logits.register
def _additive(probe: AdditiveProbe, features: Tensor) -> Tensor:
    scores = ((features - constant(probe.centre)) / constant(probe.scale)).clamp(KNOTS[0], KNOTS[-1])
    parts = [LINE_SCALE * scores]
    if len(probe.curved):
        curved = scores.index_select(1, torch.tensor(probe.curved))
        parts += [curved.clamp(low, high) for low, high in pairwise(KNOTS)]
    return torch.cat(parts, 1) @ constant(probe.weight).T + constant(probe.bias)


@logits.register
def _kernel(probe: KernelProbe, features: Tensor) -> Tensor:
    phases = (features - constant(probe.centre)) / constant(probe.scale) @ constant(probe.frequencies)
    waves = torch.cat([phases.cos(), phases.sin()], 1) / probe.frequencies.shape[1] ** 0.5
    return waves @ constant(probe.weight).T + constant(probe.bias)


@logits.register
def _trees(probe: TreesProbe, features: Tensor) -> Tensor:
    means = _leaf_values(probe, features).mean(1)
    return means if means.shape[1] == 1 else means.log()


@logits.register
def _boosted(probe: BoostedProbe, features: Tensor) -> Tensor:
    turns = 1 if len(probe.start) == 2 else len(probe.start)
    sums = _leaf_values(probe, features).reshape(features.shape[0], -1, turns).sum(1)
    return constant(probe.start) + (sums * constant([0, 1]) if len(probe.start) == 2 else sums)


def _leaf_values(probe: TreesProbe, features: Tensor) -> Tensor:
    column, children = torch.tensor(probe.column).long(), torch.tensor(probe.children).long().flatten()
    threshold, nodes = torch.tensor(probe.threshold), torch.tensor(probe.roots).long().expand(features.shape[0], -1)
    for _ in range(int(probe.depth)):
        nodes = children[2 * nodes + (features.gather(1, column[nodes]) > threshold[nodes]).long()]
    return constant(probe.leaves)[nodes]


@logits.register
def _average(probe: AverageProbe, features: Tensor) -> Tensor:
    found = torch.stack([outputs(member, features) for member in probe.members])
    return found.mean(0) if found.shape[2] == 1 else found.logsumexp(0)
