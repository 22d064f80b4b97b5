"""The options that several methods share, and all that a method's own `Options` class may name."""

from typing import Annotated, Literal

from pydantic import Field

from udgcli.settings.base import Count, Group, Positive, Share, SomeItems, Weight, Width

__all__ = [
    "AdversarialBankSettings", "Annotated", "Contrastive", "Count", "Field", "Group", "KeyedContrast", "Literal",
    "Memory", "Momentum", "Positive", "Share", "SomeItems", "StyleWindow", "SwavBase", "Weight", "Width",
]  # fmt: skip

Memory = Annotated[float, Field(gt=0, le=1)]


class Contrastive(Group):
    temperature: Positive = 0.2
    """Temperature of the contrastive loss."""


class Momentum(Group):
    momentum_span: Memory = 0.05
    """Fraction of the run that the momentum encoder averages over: momentum = 1 - 1 / (span * steps)."""


class KeyedContrast(Momentum, Contrastive):
    head_norm: bool = True
    """BatchNorm in the head. The paper's has none, but without it a short run at the shared rate collapses."""


class SwavBase(Group):
    temperature: Positive = 0.1
    """Temperature of the predicted assignment."""
    prototypes: Annotated[int, Field(ge=2, le=100_000)] = 100
    """Learned prototypes, capped at a quarter of the training rows."""
    epsilon: Positive = 0.02
    """Sinkhorn's smoothing."""
    freeze: Share = 0.05
    """Fraction of the run for which the prototypes stay fixed."""


class AdversarialBankSettings(KeyedContrast):
    bank: Count = 1024
    """Adversarial negatives in a bank, capped at half the rows that fill it."""
    bank_temperature: Positive = 0.02
    """The temperature at which a bank ascends the loss."""
    bank_learning_rate: Positive = 3.0
    """A bank's step size."""


class StyleWindow(Group):
    min_ratio: Share = 0.02
    """The smallest side of the swapped frequency window, as a fraction of the image's."""
    max_ratio: Share = 1.0
    """The largest side of the swapped frequency window."""
