"""Simple charts that the page draws itself. They cost no time, and their names stay text in any script."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

MOST_STEPS, STEPS_OF_LONG_NUMBERS, LONG_NUMBER = 5, 3, 10_000


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def around(cls, title: str, values: Iterable[float], unit: str = "") -> "Axis":
        """From a round number below all the values to one above them."""
        values = list(values)
        low, high = min(values), max(values)
        if math.isclose(low, high):
            low, high = low - 1, high + 1
        steps = STEPS_OF_LONG_NUMBERS if max(-low, high) >= LONG_NUMBER else MOST_STEPS
        power = 10.0 ** math.floor(math.log10((high - low) / steps))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * steps >= high - low)
        if high - low >= 2 and all(value == round(value) for value in values):
            step = max(step, 1)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        places = [count * step for count in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
        return cls(title, places[0], places[-1], {place: f"{place:,.{decimals}f}{unit}" for place in places})

    @classmethod
    def of_names(cls, title: str, names: list[str]) -> "Axis":
        """The names stand at 0, 1, 2 and so on."""
        return cls(title, -0.5, len(names) - 0.5, dict(enumerate(names)))

    def place(self, value: float) -> float:
        """In percent of its length."""
        return round(100 * (value - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Estimate:
    """One row of a forest plot."""

    name: str
    value: float
    text: str
    interval: tuple[float, float] | None = None
    others: list[float] = field(default_factory=list)
    """Values to compare it with, drawn as rings."""
    is_summary: bool = False


@dataclass(frozen=True)
class Forest:
    title: str
    caption: str
    axis: Axis
    rows: list[Estimate]
    value_name: str
    others_name: str


@dataclass(frozen=True)
class Line:
    name: str
    points: list[tuple[float, float]]
    intervals: list[tuple[float, float]] = field(default_factory=list)
    """One for each point, or none."""
    is_joined: bool = True


@dataclass(frozen=True)
class Panel:
    across: Axis
    up: Axis
    lines: list[Line]
    has_diagonal: bool = False


@dataclass(frozen=True)
class Plots:
    title: str
    caption: str
    panels: list[Panel]
