"""The generated blocks on PACS, fine-tuning and the cost of the papers' own recipes."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, having, machine, table
from scripts.results import by_method
from scripts.scores import conditions, gain, gain_cells, over_seeds
from udgcli.report.pages.grid.published import PACS_DOMCLP, PACS_SCL
from udgcli.report.pages.grid.study import percent
from udgcli.report.toolkit.blocks import NOTHING

TABLE_NAMES = {"abide": "ABIDE", "heart": "Heart disease", "gas": "Gas drift"}
# Table 3 of the DomCLP paper, with sketch held out.
PUBLISHED_TERMS = {"dcon": 64.95, "dcon+pcl": 65.96, "dcon+pmix": 64.24, "dcon+pcl+pmix": 67.34}
ASSUMED_GPU_FLOPS = 20e12


def pacs_by_labels(stored: list[Row]) -> str:
    """Mean OOD for each method and fraction of the labels, in the order of the scores with all labels."""
    fractions = list(grouped(stored, "labels"))
    rows = [
        [name, *(over_seeds(having(stored, method=own[0]["method"], labels=fraction)) for fraction in fractions)]
        for name, own in by_method(having(stored, labels="1")).items()
    ]
    header = ["Mean OOD, by labels", *(percent(float(fraction)) for fraction in fractions)]
    return table(header, [*rows, *published_pacs()])


def published_pacs() -> list[list[str]]:
    domclp = [PACS_DOMCLP.figures["ood", "linear", fraction]["DomCLP"][-1] for fraction in (0.01, 0.05, 0.1)]
    scl = PACS_SCL.figures["ood", "linear", None]["SCL"][-1]
    return [
        ["*SCL, published*", *[NOTHING] * 3, f"{scl:.2f}"],
        ["*DomCLP, published: 1,000 epochs of ResNet-18*", *(f"{figure:.2f}" for figure in domclp), NOTHING],
    ]


def pacs() -> str:
    stored = read_rows("pacs")
    return pacs_by_labels(stored) + conditions(stored)


def pacs_terms() -> str:
    # Each variant stands in as a method, so that two of them can be paired by seed.
    stored = [row | {"method": row["variant"]} for row in read_rows("pacs-terms")]
    rows = [
        [
            f"`{terms}`",
            over_seeds(own),
            *(gain_cells(gain(stored, terms, "dcon"))[:2] if "+" in terms else [NOTHING] * 2),
            f"*{PUBLISHED_TERMS[terms]:.2f}*" if terms in PUBLISHED_TERMS else NOTHING,
        ]
        for terms, own in grouped(stored, "method").items()
    ]
    header = ["Terms", "OOD", "Over `dcon`", "95% interval", "*Published*"]
    return table(header, rows) + conditions(stored)


def pacs_imagenet() -> str:
    stored = read_rows("pacs-imagenet")
    fractions = grouped(stored, "labels")
    rows = [
        [name, *(over_seeds(having(own, method=method)) for own in fractions.values())]
        for method, name in (("untrained", "Frozen"), ("domclp", "Trained further with `domclp`"))
    ]
    return table(["Mean OOD, by labels", *(percent(float(each)) for each in fractions)], rows) + conditions(stored)


def finetuning() -> str:
    """With all labels."""
    studies = {"PACS": read_rows("pacs-finetune")}
    studies |= {
        TABLE_NAMES[name]: having(own, labels="1")
        for name, own in grouped(read_rows("finetune-tables"), "variant").items()
    }
    cells = [(method, probe) for method in ("untrained", "simclr") for probe in ("linear", "finetune")]
    rows = [
        [name, *(over_seeds(having(own, method=method, probe=probe)) for method, probe in cells)]
        for name, own in studies.items()
    ]
    return table(["Mean OOD", *(f"`{method}`, `{probe}`" for method, probe in cells)], rows)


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
        rows.append([f"`{row['preset']}`", f"{samples / 1e6:.2g} million", *map(duration, times)])
    header = ["Preset", "Samples seen", "On this CPU"]
    return table([*header, f"At {ASSUMED_GPU_FLOPS / 1e12:g} TFLOP/s"], rows) + machine(stored)


BLOCKS: dict[str, Callable[[], str]] = {
    "pacs": pacs,
    "pacs-terms": pacs_terms,
    "pacs-imagenet": pacs_imagenet,
    "finetuning": finetuning,
    "paper-scale": paper_scale,
}
