"""The generated blocks on PACS, the real tables and the cost of the papers' own recipes."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, machine, table
from scripts.results import GOALS, by_domain, by_method, goal
from scripts.scores import TEST_COLUMNS, conditions, gain, gain_cells, over_seeds
from udgcli.methods.registry import METHODS
from udgcli.report.blocks import NOTHING
from udgcli.report.published import PACS_DOMCLP, PACS_SCL
from udgcli.report.study import percent

TABLE_NAMES = {"abide": "ABIDE", "heart": "Heart disease", "gas": "Gas drift"}
# Table 3 of the DomCLP paper: sketch held out, and the mean over the four targets.
PUBLISHED_TERMS = {
    "dcon": (64.95, 60.56),
    "dcon+pcl": (65.96, 61.10),
    "dcon+pmix": (64.24, 61.62),
    "dcon+pcl+pmix": (67.34, 63.95),
}
ASSUMED_GPU_FLOPS = 20e12


def pacs_by_labels(stored: list[Row]) -> str:
    """Mean OOD for each method and share of the labels, in the order of the scores with all labels."""
    fractions = list(grouped(stored, "labels"))
    rows = [
        [name, *(over_seeds(having(stored, method=own[0]["method"], labels=share)) for share in fractions)]
        for name, own in by_method(having(stored, labels="1")).items()
    ]
    header = ["Mean OOD", *(f"{percent(float(share))} of labels" for share in fractions)]
    return table(header, [*rows, *published_pacs()])


def published_pacs() -> list[list[str]]:
    domclp = [PACS_DOMCLP.figures["ood", "linear", share]["DomCLP"][-1] for share in (0.01, 0.05, 0.1)]
    scl = PACS_SCL.figures["ood", "linear", None]["SCL"][-1]
    return [
        ["*SCL, published*", *[NOTHING] * 3, f"{scl:.2f}"],
        ["*DomCLP, published: 1,000 epochs of ResNet-18*", *(f"{figure:.2f}" for figure in domclp), NOTHING],
    ]


def pacs_headline() -> str:
    stored = read_rows("pacs")
    return pacs_by_labels(stored) + conditions(stored)


def pacs() -> str:
    stored = read_rows("pacs")
    lines = by_method(having(stored, labels="1"))
    name, best = next(iter(lines.items()))
    verdict = (
        f"The goal, a best mean OOD of {GOALS['pacs']}% with all labels, is {goal('pacs', best)}: "
        f"{name} has {over_seeds(best)}."
    )
    targets = by_domain(lines, timed=True) + conditions(stored)
    return f"{pacs_by_labels(stored)}\n\nWith all labels:\n\n{targets}\n\n{verdict}"


def pacs_terms() -> str:
    # Each variant stands in as a method, so that two of them can be paired by seed.
    stored = [row | {"method": row["variant"]} for row in read_rows("pacs-terms")]
    rows = [
        [
            f"`{terms}`",
            over_seeds(own),
            *(gain_cells(gain(stored, terms, "dcon"))[:2] if "+" in terms else [NOTHING] * 2),
            over_seeds(own, "id"),
            *([f"*{figure:.2f}*" for figure in PUBLISHED_TERMS.get(terms, ())] or [NOTHING] * 2),
        ]
        for terms, own in grouped(stored, "method").items()
    ]
    header = ["Terms", "OOD", "Over `dcon`", "95% interval", "ID", "*Published*", "*Published, all targets*"]
    return table(header, rows) + conditions(stored)


def pacs_imagenet() -> str:
    stored, rows, few = read_rows("pacs-imagenet"), [], []
    domains = list(grouped(stored, "domain"))
    for share, runs in grouped(stored, "labels").items():
        for method, name in (("untrained", "Frozen"), ("domclp", "Trained further")):
            own = having(runs, method=method)
            cells = [over_seeds(having(own, domain=domain)) for domain in domains]
            rows.append([percent(float(share)), name, *cells, over_seeds(own), over_seeds(own, "id")])
        if share != "1":
            few.append((share, gain(runs, "domclp", "untrained").difference or 0))
    verdict = "**met**" if all(lead > 0 for _, lead in few) else "**missed**"
    leads = ", ".join(f"{lead:+.1f} points at {percent(float(share))}" for share, lead in few)
    return (
        table(["Labels", "ResNet-18", *domains, "Mean OOD", "ID"], rows, text_columns=2)
        + conditions(stored)
        + f"\n\nThe goal, that further training beats the frozen network with few labels, is {verdict}: {leads}."
    )


def site_means(shares: tuple[str, ...]) -> str:
    stored = read_rows("tables")
    cells = [(name, share) for share in shares for name in TABLE_NAMES]
    rows = [
        [f"`{method}`", *(over_seeds(having(own, variant=name, labels=share)) for name, share in cells)]
        for method, own in grouped(stored, "method").items()
    ]
    header = ["Mean OOD", *(f"{TABLE_NAMES[name]}, {percent(float(share))} of labels" for name, share in cells)]
    return table(header, rows) + conditions(stored)


def against_raw() -> str:
    stored = having(read_rows("tables"), labels="0.1")
    rows, wins = [], {}
    for method in (name for name in grouped(stored, "method") if METHODS[name].trains):
        found = [gain(having(stored, variant=name), method, "raw") for name in TABLE_NAMES]
        rows.append([f"`{method}`", *("{} ({})".format(*gain_cells(each)) for each in found)])
        wins[method] = sum((each.difference or 0) > 0 for each in found), sum((each.ci_low or 0) > 0 for each in found)
    header = [f"Minus `raw` at 10%, with its {TEST_COLUMNS[1]}", *TABLE_NAMES.values()]
    return f"{table(header, rows)}\n\n{tables_verdict(wins)}"


def tables_verdict(wins: dict[str, tuple[int, int]]) -> str:
    """`wins` counts each method's tables with a higher mean, and those whose whole interval is above zero."""
    ahead, clear = (", ".join(f"`{name}`" for name, counts in wins.items() if counts[kind] >= 2) for kind in (0, 1))
    opening = "The goal, to beat `raw` on two of the three tables at 10% of labels, is"
    if clear:
        return f"{opening} **met** by {clear}."
    caution = f" Two of the means are higher for {ahead}, but not both by more than the noise." if ahead else ""
    return f"{opening} **missed**.{caution}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):g} {unit}"
    return "under 2 minutes"


def paper_scale() -> str:
    stored, rows = read_rows("paper-scale"), []
    for row in stored:
        samples, each = int(row["samples_in_all_runs"]), int(row["flop_per_sample"])
        times = samples * float(row["seconds_per_sample"]), samples * each / ASSUMED_GPU_FLOPS
        amounts = row["steps_taken"], row["runs"], f"{samples / 1e6:.2g} million", f"{each / 1e9:.1f}"
        rows.append([f"`{row['preset']}`", *amounts, *map(duration, times)])
    header = ["Preset", "Steps taken", "Runs", "Samples in all runs", "GFLOP a sample", "On this CPU"]
    return table([*header, f"At {ASSUMED_GPU_FLOPS / 1e12:g} TFLOP/s"], rows) + machine(stored)


BLOCKS: dict[str, Callable[[], str]] = {
    "headline-pacs": pacs_headline,
    "headline-tables": lambda: site_means(("0.1",)),
    "pacs": pacs,
    "pacs-terms": pacs_terms,
    "pacs-imagenet": pacs_imagenet,
    "tables": lambda: site_means(("0.1", "1")),
    "against-raw": against_raw,
    "paper-scale": paper_scale,
}
