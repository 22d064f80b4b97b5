"""Means, spreads and paired tests of stored runs, as table cells. The seed is the unit of every spread and test."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev

from scripts.markdown import Row, grouped, having, machine
from udgcli.evaluation.statistics import Paired, paired
from udgcli.report.pages.grid.published import Benchmark
from udgcli.report.pages.grid.tables.cells import mean_and_spread
from udgcli.report.toolkit.blocks import NOTHING

STORED_STEP = 0.01
TEST_COLUMNS = ("Difference", "95% interval", "t-test p", "Wilcoxon p")


def by_seed(rows: Iterable[Row], column: str = "ood") -> dict[str, float]:
    """Each seed's mean over domains."""
    return {seed: mean(float(row[column]) for row in own) for seed, own in grouped(rows, "seed").items()}


def average(rows: Iterable[Row], column: str = "ood") -> float:
    return mean(by_seed(rows, column).values())


def over_seeds(rows: Iterable[Row], column: str = "ood") -> str:
    values = list(by_seed(rows, column).values())
    # Stored scores are rounded, so seeds that look equal still have a spread.
    return mean_and_spread(mean(values), max(stdev(values), STORED_STEP) if len(values) > 1 else 0)


def gain(rows: list[Row], method: str, baseline: str, column: str = "ood") -> Paired:
    ours, theirs = (by_seed(having(rows, method=name), column) for name in (method, baseline))
    return paired([ours[seed] - theirs[seed] for seed in ours])


def gain_cells(found: Paired) -> list[str]:
    interval = NOTHING if found.ci_low is None else f"{found.ci_low:+.2f} to {found.ci_high:+.2f}"
    tests = [NOTHING if p is None else f"{p:.3g}" for p in (found.t_test_p, found.wilcoxon_p)]
    return [f"{found.difference:+.2f}", interval, *tests]


def published_cells(benchmark: Benchmark, method: str, domains: Sequence[str]) -> list[str]:
    """OOD for each domain, their mean, and the mean ID, as the paper prints them."""
    ood, within = (benchmark.figures[role, "linear", None].get(method, (None,)) for role in ("ood", "id"))
    figures = [*(ood[benchmark.domains.index(domain)] for domain in domains), ood[-1], within[-1]]
    return [NOTHING if figure is None else f"{figure:.2f}" for figure in figures]


def conditions(rows: list[Row]) -> str:
    """The machine, budget and seeds of a table."""
    longest, seeds = max(rows, key=lambda row: int(row["steps"])), len(grouped(rows, "seed"))
    budget = f"`{longest['backbone']}`, {int(longest['steps']):,} steps of {longest['batch_size']} samples."
    spread = "One seed." if seeds == 1 else f"{seeds} seeds."
    return f"{machine(rows)} {budget} {spread}"
