"""The generated blocks on `udg fit` with tables, in docs/results-fit.md."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean, mean, stdev

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, machine, table
from scripts.scores import over_seeds

FIT = "`udg fit`"
SCRIPTS = ("linear script", "boosting script")
LABELS = ("all", "150")
TITLES = {
    "heart_disease": "Heart disease",
    "stroke_trial": "Stroke trial",
    "gas_drift": "Gas drift",
    "vowel": "Vowels",
    "abide_age_group": "ABIDE age group",
    "abide_age": "ABIDE age",
    "beijing_air": "Beijing air",
    "star_maths": "STAR maths",
    "dev_salary": "Salaries",
    "parkinsons": "Parkinson's",
}


def mean_of(rows: Iterable[Row], column: str) -> float:
    return mean(float(row[column]) for row in rows)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def better_script(rows: list[Row]) -> str:
    return min(SCRIPTS, key=lambda script: mean_of(rows, script))


def relative_error(rows: list[Row], column: str = "fit") -> float:
    return mean_of(rows, column) / mean_of(rows, better_script(rows))


def overall_error(labels: str) -> float:
    """The geometric mean over the tables."""
    return geometric_mean(
        map(relative_error, grouped(having(read_rows("ensemble-tables"), labels=labels), "table").values())
    )


def errors() -> str:
    rows = []
    for name, both in grouped(read_rows("ensemble-tables"), "table").items():
        cells = [TITLES[name]]
        for labels in LABELS:
            own = having(both, labels=labels)
            script = better_script(own)
            spread = stdev(float(row["fit"]) / float(row[script]) for row in own)
            cells += [figure(mean_of(own, "fit")), figure(mean_of(own, script))]
            cells.append(f"{relative_error(own):.2f} ± {spread:.2f}")
        rows.append(cells)
    rows.append(
        ["Geometric mean", "", "", f"**{overall_error('all'):.3f}**", "", "", f"**{overall_error('150'):.3f}**"]
    )
    return table(["Error", f"All labels: {FIT}", "Script", "Ratio", f"150 labels: {FIT}", "Script", "Ratio"], rows)


def autogluon() -> str:
    ours, rows = read_rows("ensemble-tables"), []
    for labels, theirs in grouped(read_rows("ensemble-autogluon"), "labels").items():
        pairs = [having(ours, table=row["table"], labels=labels, part=row["part"])[0] | row for row in theirs]
        ratios = [geometric_mean(relative_error([row], column) for row in pairs) for column in ("fit", "autogluon")]
        wins = sum(float(row["fit"]) < float(row["autogluon"]) for row in pairs)
        seconds = [f"{mean_of(pairs, column):.0f}" for column in ("fit_seconds", "seconds")]
        rows.append([labels.capitalize(), *(f"{ratio:.3f}" for ratio in ratios), f"{wins} of {len(pairs)}", *seconds])
    header = ["Labels", f"Ratio: {FIT}", "AutoGluon", "`fit` is ahead on", f"Processor seconds: {FIT}", "AutoGluon"]
    return table(header, rows)


def few_labels() -> str:
    stored = read_rows("ensemble-few-labels")
    columns = {"fit": FIT, "without encoder": "`-S methods=raw`"} | {name: name.capitalize() for name in SCRIPTS}
    return table(list(columns.values()), [[over_seeds(stored, column) for column in columns]], text_columns=0)


def intervals() -> str:
    stored, rows = read_rows("ensemble-tables"), []
    for unusual in read_rows("ensemble-unusual"):
        cases = [having(stored, table=unusual["table"], labels=labels) for labels in LABELS] + [[unusual]]
        cells = [f"{mean_of(own, 'coverage'):.0f}% ({figure(mean_of(own, 'width'))})" for own in cases]
        rows.append([TITLES[unusual["table"]], *cells])
    return table(["Coverage (mean width)", "All labels", "150 labels", "The most unusual sites"], rows)


def speed() -> str:
    stored = read_rows("ensemble-speed")
    rows = [
        [f"{int(row['rows']):,}", row["effort"], row["fit_seconds"], row["script_seconds"], row["megabytes"]]
        for row in stored
    ]
    return table(["Rows", "Effort", f"{FIT} (s)", "Both scripts (s)", "Peak memory (MB)"], rows, 2) + machine(stored)


def costs() -> str:
    stored, rows = read_rows("ensemble-tables"), []
    for labels in LABELS:
        tables = grouped(having(stored, labels=labels), "table").values()
        seconds = [mean_of(own, "fit_seconds") for own in tables]
        ratios = [mean_of(own, "fit_seconds") / mean_of(own, "script_seconds") for own in tables]
        rows.append([labels.capitalize(), *(f"{min(each):.0f} to {max(each):.0f}" for each in (seconds, ratios))])
    return table(["Labels", "Processor seconds", "Times the cost of both scripts"], rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "ensemble-errors": errors,
    "ensemble-autogluon": autogluon,
    "ensemble-few-labels": few_labels,
    "ensemble-intervals": intervals,
    "ensemble-costs": costs,
    "ensemble-speed": speed,
}
