"""Each kind of probe in torch, for the ONNX graph. The export is checked against the probes themselves."""

from functools import singledispatch

import torch
from torch import Tensor
from torch.nn.functional import normalize

from udgcli.deploy.correction import CorrectedProbe
from udgcli.evaluation.probes import AverageProbe, CosineProbe, LinearProbe, Probe, TreesProbe


def outputs(probe: Probe, features: Tensor) -> Tensor:
    """Log-probabilities (n, classes), or values (n, 1)."""
    found = logits(probe, features)
    return found if found.shape[1] == 1 else (found / probe.temperature).log_softmax(1)


@singledispatch
def logits(probe: Probe, features: Tensor) -> Tensor:
    """As `Probe.logits`."""
    raise NotImplementedError(probe.kind)


@logits.register
def _linear(probe: LinearProbe, features: Tensor) -> Tensor:
    inputs = features - torch.tensor(probe.centre)
    inputs = normalize(inputs) if isinstance(probe, CosineProbe) else inputs
    return inputs @ torch.tensor(probe.weight).T + torch.tensor(probe.bias)


@logits.register
def _trees(probe: TreesProbe, features: Tensor) -> Tensor:
    column, children = torch.tensor(probe.column).long(), torch.tensor(probe.children).long().flatten()
    threshold, nodes = torch.tensor(probe.threshold), torch.tensor(probe.roots).long().expand(features.shape[0], -1)
    for _ in range(int(probe.depth)):
        nodes = children[2 * nodes + (features.gather(1, column[nodes]) > threshold[nodes]).long()]
    means = torch.tensor(probe.leaves)[nodes].mean(1)
    return means if means.shape[1] == 1 else means.log()


@logits.register
def _corrected(probe: CorrectedProbe, features: Tensor) -> Tensor:
    return logits(probe.base, features) + logits(probe.correction, features)


@logits.register
def _average(probe: AverageProbe, features: Tensor) -> Tensor:
    found = torch.stack([outputs(member, features) for member in probe.members])
    return found.mean(0) if found.shape[2] == 1 else found.logsumexp(0)
