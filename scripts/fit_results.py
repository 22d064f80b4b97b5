"""The generated blocks on `udg fit` and what follows it, in docs/results-fit.md and the README."""

from collections.abc import Callable
from statistics import mean, stdev

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, table
from scripts.scores import average, by_seed, gain, gain_cells, over_seeds
from udgcli.report.pages.grid.study import percent
from udgcli.report.toolkit.blocks import NOTHING

TABLES = {"heart": "Heart disease", "gas": "Gas drift", "age_group": "ABIDE age group", "age": "ABIDE age"}
GRAPHS = {
    "bace": "BACE, AUROC",
    "bbbp": "BBBP, AUROC",
    "esol": "ESOL, MAE",
    "proteins": "PROTEINS, accuracy",
    "connectomes": "ABIDE networks, accuracy",
}
FIT = "`udg fit`"


def fine(rows: list[Row], column: str, decimals: int = 2) -> str:
    """For scores that one decimal would blur."""
    values = list(by_seed(rows, column).values())
    return f"{mean(values):.{decimals}f} ± {stdev(values):.{decimals}f}"


def labels_title(labels: str) -> str:
    return labels if labels.endswith("each") else percent(float(labels))


def frozen_study() -> str:
    stored = read_rows("pacs-dinov2")
    usual, fractions = having(stored, probe="cosine+spread"), list(grouped(stored, "labels"))
    lines = {f"`{method}` head": own for method, own in grouped(usual, "method").items() if method != "untrained"}
    lines |= {f"No head, `{probe}`": own for probe, own in grouped(having(stored, method="untrained"), "probe").items()}
    rows = [[name, *(over_seeds(having(own, labels=each)) for each in fractions)] for name, own in lines.items()]
    for method in ("domclp", "scl"):
        gains = (gain_cells(gain(having(usual, labels=each), method, "simclr")) for each in fractions)
        rows.append([f"`{method}` minus `simclr`", *(f"{cells[0]} ({cells[1]})" for cells in gains)])
    return table(["Labels", *map(labels_title, fractions)], rows)


def frozen_choice() -> str:
    by_labels = grouped(read_rows("choice-pacs"), "labels")

    def best(own: list[Row]) -> str:
        return over_seeds(own, max((name for name in own[0] if ", " in name), key=lambda name: average(own, name)))

    lines: dict[str, Callable[[list[Row]], str]] = {
        FIT: lambda own: over_seeds(own, "fit"),
        "Script": lambda own: over_seeds(own, "linear script"),
        "Best candidate, in hindsight": best,
        "`fit`'s calibration error": lambda own: f"{average(own, 'calibration_error'):.3f}",
    }
    rows = [[name, *map(cell, by_labels.values())] for name, cell in lines.items()]
    return table(["Labels", *map(labels_title, by_labels)], rows)


def table_choice() -> str:
    columns = (
        "fit",
        "linear script",
        "forest script",
        "raw, linear+trees",
        "scl, linear+trees",
        "domclp, linear+trees",
    )
    rows = []
    for name, title in TABLES.items():
        for labels, own in grouped(read_rows(f"choice-{name}"), "labels").items():
            cells = [fine(own, column) if name == "age" else over_seeds(own, column) for column in columns]
            honesty = (
                f"{average(own, 'coverage'):.0f}%" if name == "age" else f"{average(own, 'calibration_error'):.2f}"
            )
            rows.append([f"{title}, {labels_title(labels)}", *cells, honesty])
    header = [
        "Table, labels",
        FIT,
        "Linear script",
        "Forest script",
        "`raw`",
        "With `scl`",
        "With `domclp`",
        "Calibration",
    ]
    return table(header, rows)


def graphs() -> str:
    columns = {"fit": FIT, "script": "Script"} | {name: f"`{name}`" for name in ("raw", "untrained", "scl", "domclp")}
    rows = []
    for name, title in GRAPHS.items():
        stored, decimals = read_rows(f"graphs-{name}"), 1 if title.endswith("accuracy") else 3
        rows.append([title, *(fine(stored, column, decimals) for column in columns)])
    return table(["Data", *columns.values()], rows)


def headline() -> str:
    """The script is the better of the two, where a benchmark has two."""
    cases = {
        "PACS, pretrained DINOv2, one label for each class and site": ("choice-pacs", "1 each"),
        "PACS, pretrained DINOv2, 1% of labels": ("choice-pacs", "0.01"),
        "PACS, pretrained DINOv2, 10% of labels": ("choice-pacs", "0.1"),
        **{f"{TABLES[name]}, all labels": (f"choice-{name}", "1") for name in ("heart", "gas", "age_group")},
    }
    rows = []
    for title, (name, labels) in cases.items():
        own = having(read_rows(name), labels=labels)
        script = max((key for key in own[0] if key.endswith("script")), key=lambda key, own=own: average(own, key))
        rows.append([title, over_seeds(own, "fit"), over_seeds(own, script)])
    stored = read_rows("graphs-proteins")
    rows.append(["PROTEINS graphs, all labels", over_seeds(stored, "fit"), over_seeds(stored, "script")])
    return table(["Accuracy (%) at held-out sites", FIT, "A scikit-learn script"], rows)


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
    "frozen-choice": frozen_choice,
    "table-choice": table_choice,
    "graphs": graphs,
    "adapted-pacs": adapted_pacs,
    "adapted-tables": adapted_tables,
    "verdicts": verdicts,
}
