"""Projection heads and the other small MLPs that methods own."""

from itertools import pairwise

from pydantic import BaseModel
from torch import nn

EMBEDDING = 128


class HeadSpec(BaseModel, frozen=True):
    widths: tuple[int, ...]
    """From the input to the output."""
    hidden_norm: bool = True
    output_norm: bool = False


class Head(nn.Sequential):
    """An MLP that remembers its shape, so that a stored run can rebuild it without the method's code."""

    def __init__(self, *widths: int, hidden_norm: bool = True, output_norm: bool = False) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise(widths[:-1]):
            layers.append(nn.Linear(before, after, bias=not hidden_norm))
            layers += [nn.BatchNorm1d(after)] if hidden_norm else []
            layers.append(nn.ReLU(inplace=True))
        layers.append(nn.Linear(widths[-2], widths[-1], bias=not output_norm))
        super().__init__(*layers, *([nn.BatchNorm1d(widths[-1])] if output_norm else []))
        self.spec = HeadSpec(widths=widths, hidden_norm=hidden_norm, output_norm=output_norm)

    @classmethod
    def from_spec(cls, spec: HeadSpec) -> "Head":
        return cls(*spec.widths, hidden_norm=spec.hidden_norm, output_norm=spec.output_norm)


def critic(*widths: int, dropout: float = 0) -> nn.Sequential:
    """An MLP with LeakyReLU and no norm layers, so that each row's score depends on that row alone."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [nn.Dropout(dropout)] if dropout and layers else []
        layers += [nn.Linear(before, after), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))
