"""The generated blocks of docs/results-sites.md. As a command, it draws the figure of docs/which-method.md."""

from pathlib import Path
from statistics import mean, stdev

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, machine, table
from scripts.scores import average, by_seed, gain, over_seeds
from udgcli.report.toolkit.blocks import NOTHING

FIGURE = Path(__file__).parents[1] / "docs" / "images" / "many-sites.png"
SCORE = "projection"
LAYERS = {"Projection": SCORE, "Backbone": "backbone"}
NAMES = {
    "domclp": "DomCLP",
    "scl": "SCL",
    "scl-100": "SCL, `lambda2: 100`",
    "simclr": "SimCLR",
    "untrained": "Untrained",
    "simclr-few": "SimCLR, two sites a batch",
    "naive-scl-few": "Naive SCL, two sites a batch",
    "domclp-all": "DomCLP, random batches",
    "scl-all": "SCL, random batches",
}


def by_sites() -> dict[str, list[Row]]:
    cells = grouped(read_rows("many-sites-sites"), "cell")
    return {sites: cells[sites] for sites in sorted(cells, key=int)}


def method_table(columns: dict[str, list[Row]], score: str = SCORE) -> str:
    lines = []
    for method, name in NAMES.items():
        cells = [having(rows, method=method) for rows in columns.values()]
        if any(cells):
            lines.append([name, *(over_seeds(rows, score) if rows else NOTHING for rows in cells)])
    return table(["Method", *columns], lines)


def sites() -> str:
    columns = {f"{count} sites": rows for count, rows in by_sites().items()}
    return method_table(columns) + machine(columns["48 sites"])


def difference(rows: list[Row], method: str, baseline: str) -> str:
    found = gain(rows, method, baseline, SCORE)
    return f"{found.difference:+.1f} ({found.ci_low:+.1f} to {found.ci_high:+.1f})"


def gains() -> str:
    pairs = [(method, baseline) for method in ("domclp", "scl") for baseline in ("simclr", "untrained", "simclr-few")]
    cells = by_sites()
    lines = [
        [NAMES[method], NAMES[baseline], *(difference(cells[count], method, baseline) for count in ("48", "200"))]
        for method, baseline in [*pairs, ("scl", "naive-scl-few")]
    ]
    return table(["Method", "Over", "48 sites", "200 sites"], lines, text_columns=2)


def column_table(rows: list[Row], columns: dict[str, str]) -> str:
    methods = grouped(rows, "method")
    lines = [
        [name, *(over_seeds(methods[method], column) for column in columns.values())]
        for method, name in NAMES.items()
        if method in methods
    ]
    return table(["Method", *columns], lines)


def causes() -> str:
    rows = by_sites()["48"] + having(read_rows("many-sites-changes"), cell="more controls")
    site_probe = f"Site probe (chance {average(rows, 'site_chance'):.1f})"
    return column_table(rows, LAYERS | {site_probe: f"site_from_{SCORE}"})


def views() -> str:
    weak = [row for row in by_sites()["48"] if not row["method"].endswith("-few")]
    return method_table({"`weak`": weak, "`general`": having(read_rows("many-sites-changes"), cell="general views")})


def choice() -> str:
    methods = grouped(read_rows("many-sites-choice"), "method")
    counts = [rows[0]["sites_per_batch"] for rows in methods.values()]
    return table(["Sites in a batch", *counts], [["SCL", *(over_seeds(rows, SCORE) for rows in methods.values())]])


def leak() -> str:
    runs: dict[tuple[str, str], list[Row]] = {}
    for row in read_rows("site-leak"):
        weight = row["lambda2"] if row["sigma"] == "fixed" else f"{row['lambda2']}, free sigma"
        runs.setdefault((row["sites_per_batch"], weight), []).append(row)
    lines = []
    for (batches, weight), rows in sorted(runs.items(), key=lambda item: item[0][0] != "all"):
        steps = list(grouped(rows, "step").values())
        last, cells = steps[-1], []
        for head in ("semantic", "domain"):
            cells.append(", ".join(f"{average(step, f'site_from_{head}'):.0f}" for step in steps[1:]))
        cells += [f"{average(last, column):.4f}" for column in ("hsic", "hsic_shuffled")]
        pull = average(last, "lambda2") * average(last, "hsic_gradient") / average(last, "semantic_gradient")
        cells += [f"{pull:.3f}" if pull < 1 else f"{pull:,.0f}", f"{average(last, 'digit_from_semantic'):.0f}"]
        lines.append([batches, weight, *cells])
    header = ["Site from s", "Site from u", "HSIC", "Shuffled", "Pull", "Digit from s"]
    return table(["Sites in a batch", "`lambda2`", *header], lines, text_columns=2)


def draw() -> None:
    from udgcli.report.figures.style import house_style, method_look, panels

    looks = {method: method_look(method) for method in ("domclp", "scl", "simclr", "untrained")}
    looks["simclr-few"] = looks["simclr"] | {"linestyle": "--", "markerfacecolor": "white"}
    titles = {SCORE: "Accuracy at new sites (%)", f"site_from_{SCORE}": "Site probe (%)"}
    cells = by_sites()
    with house_style():
        figure, axes = panels(2, 3.2, 2.9, margin=2, sharey=True)
        for axis, (column, title) in zip(axes, titles.items(), strict=True):
            for method, look in looks.items():
                runs = {int(count): having(rows, method=method) for count, rows in cells.items()}
                scores = {count: list(by_seed(rows, column).values()) for count, rows in runs.items() if rows}
                means, spreads = ([measure(each) for each in scores.values()] for measure in (mean, stdev))
                axis.errorbar(list(scores), means, spreads, label=NAMES[method], **look)
            axis.set(title=title, xscale="log", xlabel="Training sites", ylim=(0, 103))
            axis.set_xticks([int(count) for count in cells], list(cells))
            axis.minorticks_off()
            axis.grid(axis="y")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
        figure.savefig(FIGURE, dpi=130)


BLOCKS = {
    "many-sites": sites,
    "many-sites-gains": gains,
    "many-sites-causes": causes,
    "many-sites-views": views,
    "many-sites-choice": choice,
    "many-sites-faces": lambda: column_table(read_rows("many-sites-faces"), LAYERS),
    "site-leak": leak,
}

if __name__ == "__main__":
    draw()
