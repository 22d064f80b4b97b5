"""The generated blocks on `udg fit` and what follows it, in docs/results-fit.md and the README."""

from collections.abc import Callable
from statistics import mean, stdev

from benchmarks.shared import read_rows
from scripts.ensemble_results import FIT, overall_error
from scripts.markdown import Row, grouped, having, table
from scripts.scores import average, by_seed, gain, gain_cells, over_seeds
from udgcli.report.pages.grid.study import percent
from udgcli.report.toolkit.blocks import NOTHING

GRAPHS = {
    "bace": "BACE, AUROC",
    "bbbp": "BBBP, AUROC",
    "esol": "ESOL, MAE",
    "proteins": "PROTEINS, accuracy",
    "connectomes": "ABIDE networks, accuracy",
}


def fine(rows: list[Row], column: str, decimals: int = 2) -> str:
    """For scores that one decimal would blur."""
    values = list(by_seed(rows, column).values())
    return f"{mean(values):.{decimals}f} ± {stdev(values):.{decimals}f}"


def frozen_study() -> str:
    stored = read_rows("pacs-dinov2")
    usual, fractions = having(stored, probe="cosine+spread"), list(grouped(stored, "labels"))
    lines = {f"`{method}` head": own for method, own in grouped(usual, "method").items() if method != "untrained"}
    lines |= {f"No head, `{probe}`": own for probe, own in grouped(having(stored, method="untrained"), "probe").items()}
    rows = [[name, *(over_seeds(having(own, labels=each)) for each in fractions)] for name, own in lines.items()]
    for method in ("domclp", "scl"):
        gains = (gain_cells(gain(having(usual, labels=each), method, "simclr")) for each in fractions)
        rows.append([f"`{method}` minus `simclr`", *(f"{cells[0]} ({cells[1]})" for cells in gains)])
    return table(["Labels", *(percent(float(each)) for each in fractions)], rows)


def graphs_fit() -> str:
    rows = []
    for name, own in grouped(read_rows("graphs-fit"), "data").items():
        scores = [fine(own, column, _decimals(GRAPHS[name])) for column in ("fit", "script")]
        rows.append([GRAPHS[name], *scores, f"{average(own, 'fit_seconds'):.0f}"])
    return table(["Data", FIT, "Script", "Processor seconds of `fit`"], rows)


def graphs() -> str:
    methods, rows = ("raw", "untrained", "scl", "domclp"), []
    for name, title in GRAPHS.items():
        rows.append([title, *(fine(read_rows(f"graphs-{name}"), method, _decimals(title)) for method in methods)])
    return table(["Data", *(f"`{method}`" for method in methods)], rows)


def _decimals(title: str) -> int:
    return 1 if title.endswith("accuracy") else 3


def headline() -> str:
    tables = "Ten tasks on tables, {} labels: error over the better script's (lower is better)"
    rows = [[tables.format(labels), f"{overall_error(labels):.2f}", "1"] for labels in ("all", "150")]
    pictures = having(read_rows("class-names"), mix="even", vague="False", heads="True")
    cases = {"0": ("no labels", "zero-shot"), "1": ("one label for each class and site", "script")}
    for labels, (amount, script) in cases.items():
        own = having(pictures, labels=labels)
        title = f"A quarter of PACS, pretrained SigLIP, class names and {amount}: accuracy"
        rows.append([title, over_seeds(own, "fit"), over_seeds(own, script)])
    for name, title in {"har_phone": "Phone sensors", "emg_gestures": "Muscle signals"}.items():
        own = having(read_rows("series-fit"), data=name, labels="all")
        scores = [over_seeds(having(own, method=method), "accuracy") for method in ("fit", "script")]
        rows.append([f"{title}, time series, all labels: accuracy", *scores])
    reviews = having(read_rows("texts-reviews"), labels="4")
    title = "Review texts, pretrained E5, four labels for each class and site: balanced accuracy"
    rows.append([title, over_seeds(reviews, "fit"), over_seeds(reviews, "script")])
    molecules = having(read_rows("graphs-fit"), data="bbbp")
    rows.append(["BBBP molecules, all labels: AUROC", fine(molecules, "fit", 3), fine(molecules, "script", 3)])
    return table(["At held-out sites", FIT, "A plain script"], rows)


def adapted_pacs() -> str:
    columns = {"before": "Before", "suggested": "20 suggested", "random": "20 random", "same_mix": "`--same-mix`"}
    rows = [
        [classes.capitalize(), *(over_seeds(own, column) for column in columns)]
        for classes, own in grouped(read_rows("new-site-pacs"), "classes").items()
    ]
    return table(["PACS's classes", *columns.values()], rows)


def adapted_tables() -> str:
    rows = []
    for name, own in grouped(read_rows("new-site-tables"), "table").items():
        cells = [f"{average(own, 'before'):.1f}"]
        for mode in ("suggested", "same_mix"):
            accepted = having(own, **{f"{mode}_declined": "0"})
            changes = [average(part, mode) - average(part, "before") if part else None for part in (own, accepted)]
            cells.append(" / ".join(NOTHING if change is None else f"{change:+.1f}" for change in changes))
        rows.append([f"`{name}`, {own[0]['metric'].replace('_', ' ')}", *cells])
    return table(["Table", "Before", "20 suggested: forced / where accepted", "`--same-mix`: the same"], rows)


def verdicts() -> str:
    kinds = ("familiar", "shifted", "foreign")
    stored = [row | {"data": "Tables"} for row in read_rows("new-site-check-tables")]
    stored += [row | {"data": "PACS"} for row in read_rows("new-site-check-pacs")]
    rows = [
        [f"{data}: {case[0].lower()}{case[1:]}", *(sum(int(row[kind]) for row in own) for kind in kinds)]
        for data, cases in grouped(stored, "data").items()
        for case, own in grouped(cases, "case").items()
    ]
    return table(["Draws", *(f"`{kind}`" for kind in kinds)], rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "headline": headline,
    "frozen-study": frozen_study,
    "graphs-fit": graphs_fit,
    "graphs": graphs,
    "adapted-pacs": adapted_pacs,
    "adapted-tables": adapted_tables,
    "verdicts": verdicts,
}
