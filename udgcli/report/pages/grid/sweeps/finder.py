"""Finding the sweeps in a heap of experiments."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from udgcli.evaluation.metrics import METRICS
from udgcli.report.pages.grid.study import ROLES
from udgcli.report.toolkit.measure import Measure


@dataclass(frozen=True)
class Experiment:
    name: str
    settings: dict[str, str]
    scores: dict[str, dict[str, float]]
    """By method, then role."""
    metric: str = "accuracy"


@dataclass(frozen=True)
class Experiments:
    finished: list[Experiment]
    unfinished: list[str]
    """The names of those that are queued, running or failed."""


@dataclass(frozen=True)
class Sweep:
    """Experiments that differ in the `keys` alone."""

    keys: tuple[str, ...]
    members: list[Experiment]
    fixed: dict[str, str]
    """The settings that it holds still while other experiments vary them."""

    @property
    def measure(self) -> Measure:
        """What the members were scored by."""
        scores = [score for member in self.members for own in member.scores.values() for score in own.values()]
        return Measure.of(METRICS[self.members[0].metric], scores)

    @property
    def roles(self) -> list[str]:
        """Those that any member has a score in."""
        return [role for role in ROLES if any(role in own for each in self.members for own in each.scores.values())]

    def place(self, member: Experiment) -> tuple[str, ...]:
        return tuple(member.settings.get(key, "") for key in self.keys)

    def values(self, key: str) -> list[str]:
        return sorted({member.settings.get(key, "") for member in self.members}, key=_natural_order)

    @property
    def methods(self) -> list[str]:
        """Those whose scores the sweep moves, or all where it moves none."""
        methods = list(dict.fromkeys(method for member in self.members for method in member.scores))
        first = self.members[0].scores
        moved = [name for name in methods if any(each.scores.get(name) != first.get(name) for each in self.members)]
        return moved or methods


def varying(experiments: list[Experiment]) -> list[str]:
    keys = dict.fromkeys(key for experiment in experiments for key in experiment.settings)
    return [key for key in keys if len({experiment.settings.get(key, "") for experiment in experiments}) > 1]


def find_sweeps(experiments: list[Experiment]) -> list[Sweep]:
    """Grids of two settings, and then the lines of one that no grid holds. Of repeats, the first counts."""
    keys = varying(experiments)
    distinct: dict[tuple[str, ...], Experiment] = {}
    for experiment in experiments:
        distinct.setdefault(tuple(experiment.settings.get(key, "") for key in keys), experiment)

    def slices(free: tuple[str, ...]) -> list[Sweep]:
        groups = defaultdict(list)
        for values, experiment in distinct.items():
            groups[tuple(pair for pair in zip(keys, values, strict=True) if pair[0] not in free)].append(experiment)
        return [Sweep(free, members, dict(fixed)) for fixed, members in groups.items() if len(members) > 1]

    grids = [sweep for pair in combinations(keys, 2) for sweep in slices(pair) if _is_grid(sweep)]
    drawn = [{member.name for member in grid.members} for grid in grids]
    lines = [sweep for key in keys for sweep in slices((key,))]
    return grids + [line for line in lines if not any({each.name for each in line.members} <= names for names in drawn)]


def _is_grid(sweep: Sweep) -> bool:
    """Whether it holds a full two-by-two square. Two lines that merely cross do not."""
    rows = defaultdict(set)
    for down, across in map(sweep.place, sweep.members):
        rows[down].add(across)
    return any(len(first & second) > 1 for first, second in combinations(rows.values(), 2))


def _natural_order(value: str) -> list[str | float]:
    """Numbers count by their size, inside lists too."""
    parts = re.split(r"(\d+\.?\d*(?:e[+-]?\d+)?)", value)
    return [float(part) if position % 2 else part for position, part in enumerate(parts)]
