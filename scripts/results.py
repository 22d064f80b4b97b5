"""The generated blocks on digits, in docs/results.md. Verdicts are computed like the figures."""

from collections.abc import Callable, Sequence
from statistics import mean

from benchmarks.ablations import SWEEPS, SWEPT
from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, table
from scripts.scores import TEST_COLUMNS, average, conditions, gain, gain_cells, over_seeds, published_cells
from udgcli.evaluation.statistics import ALPHA, Paired
from udgcli.report.pages.grid.published import MNIST_C, ROTATED_MNIST, Benchmark

PAPER_NAMES = {"scl": "SCL", "naive-scl": "Naive SCL", "simclr": "SimCLR"}
# Section 6.5 of the SCL paper: SCL minus Naive SCL over ten runs.
PUBLISHED_GAINS = {
    "ood": Paired(10, 2.59, 0.97, 4.22, 0.0063, 0.0195),
    "id": Paired(10, 2.16, 0.82, 3.5, 0.0059, 0.0039),
}
LEFT_OUT = "`scl`, without the target's operation"


def by_method(stored: list[Row]) -> dict[str, list[Row]]:
    """Best mean first."""
    ranked = sorted(grouped(stored, "method").items(), key=lambda item: -average(item[1]))
    return {f"`{method}`": own for method, own in ranked}


def by_domain(lines: dict[str, list[Row]], paper: Benchmark | None = None, timed: bool = False) -> str:
    """OOD accuracy for each line and held-out domain, above what the paper prints for the same methods."""
    domains = list(grouped(next(iter(lines.values())), "domain"))
    rows = [
        [
            name,
            *(over_seeds(having(own, domain=domain)) for domain in domains),
            over_seeds(own),
            over_seeds(own, "id"),
            *([f"{mean(float(row['seconds']) for row in own):.0f} s"] * timed),
        ]
        for name, own in lines.items()
    ]
    for method, name in PAPER_NAMES.items():
        if paper and f"`{method}`" in lines:
            rows.append([f"*{name}, published*", *published_cells(paper, name, domains), *[""] * timed])
    return table(["Method", *domains, "Mean OOD", "ID", *(["Training"] * timed)], rows)


def study(name: str, paper: Benchmark | None = None, timed: bool = False) -> str:
    stored = read_rows(name)
    return by_domain(by_method(stored), paper, timed) + conditions(stored)


def left_out_runs() -> list[Row]:
    """SCL's runs without the target's operation, with its usual ones for the other targets."""
    rerun = read_rows("left-out")
    domains = grouped(rerun, "domain")
    return [row for row in having(read_rows("mnist-c"), method="scl") if row["domain"] not in domains] + rerun


def mnist_c() -> str:
    stored, lines = read_rows("mnist-c"), {}
    for name, own in by_method(stored).items():
        lines[name] = own
        if name == "`scl`":
            lines[LEFT_OUT] = left_out_runs()
    return by_domain(lines, MNIST_C, timed=True) + conditions(stored)


def paper_gain() -> str:
    stored, rows = read_rows("scl-paper"), []
    for column, title in (("ood", "Mean OOD"), ("id", "ID")):
        rows.append([title, *gain_cells(gain(stored, "scl", "naive-scl", column))])
        rows.append([f"*{title}, published*", *gain_cells(PUBLISHED_GAINS[column])])
    verdict = claim_verdict(gain(stored, "scl", "naive-scl"), PUBLISHED_GAINS["ood"])
    return f"{table(['SCL minus Naive SCL', *TEST_COLUMNS], rows)}\n\n{verdict}"


def claim_verdict(found: Paired, claimed: Paired) -> str:
    assert found.ci_low is not None and found.ci_high is not None and claimed.difference is not None
    is_clear = all(p is not None and p < ALPHA for p in (found.t_test_p, found.wilcoxon_p))
    if is_clear and found.ci_low > 0:
        verdict = "holds" if found.ci_high >= claimed.difference else "holds in sign, but not in size"
    else:
        verdict = "does not hold" if found.ci_high < claimed.difference else "is neither confirmed nor ruled out"
    return (
        f"With the SCL paper's network and views, its gain of {claimed.difference:.1f} points over Naive SCL "
        f"**{verdict}** here: {found.difference:+.1f} points over {found.seeds} seeds (95% interval "
        f"{found.ci_low:+.1f} to {found.ci_high:+.1f})."
    )


def all_methods() -> str:
    stored = read_rows("all-methods")
    ranking = ", ".join(f"{name} {over_seeds(own)}" for name, own in by_method(stored).items())
    return f"Mean OOD: {ranking}.{conditions(stored)}"


def rotation_range(stored: list[Row]) -> str:
    return f" The views rotate by up to {max(float(row['max_rotation']) for row in stored):g}° either way."


def rotated_mnist() -> str:
    name = "rotated-mnist"
    return study(name, ROTATED_MNIST) + rotation_range(read_rows(name))


def rotation_steps() -> str:
    stored = read_rows("rotation-steps")
    steps = list(grouped(stored, "variant"))
    rows = [
        [f"`{method}`", *(f"{over_seeds(run)} / {over_seeds(run, 'id')}" for run in grouped(own, "variant").values())]
        for method, own in grouped(stored, "method").items()
    ]
    return table(["OOD / ID", *(f"a = {step}°" for step in steps)], rows)


def ablations() -> str:
    """The control and the spread over seeds, above the range of each sweep."""
    stored, roles = read_rows("ablations"), ("validation", "id", "ood")
    defaults = having(stored, kind="default")
    rows = [
        [f"`{method}`, default settings", *(over_seeds(own, role) for role in roles)]
        for method, own in grouped(defaults, "method").items()
    ]
    for sweep in SWEEPS:
        fixed = {key: defaults[0][key] for key in SWEPT if key not in sweep}
        members = having(stored, kind="experiment", **fixed)
        rows.append([f"Sweep of `{'` and `'.join(sweep)}`, seed 0", *(extremes(members, role) for role in roles)])
    return table(["Runs", "Source validation", "ID", "OOD"], rows) + conditions(defaults)


def extremes(rows: Sequence[Row], column: str) -> str:
    values = [float(row[column]) for row in rows]
    return f"{min(values):.1f} to {max(values):.1f}"


BLOCKS: dict[str, Callable[[], str]] = {
    "mnist-c": mnist_c,
    "scl-paper": lambda: study("scl-paper", MNIST_C),
    "paper-gain": paper_gain,
    "all-methods": all_methods,
    "rotated-mnist": rotated_mnist,
    "rotation-steps": rotation_steps,
    "ablations": ablations,
    "new-styles": lambda: study("new-styles"),
}
