"""The generated blocks of docs/results-series.md."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import grouped, having, machine, table
from scripts.scores import over_seeds

LABELS = {"1 each": "One for each class and person", "all": "All"}
FORMS = {"npz": "`.npz`", "csv": "A long CSV table"}


def accuracies() -> str:
    rows = []
    for name, own in grouped(read_rows("series-fit"), "data").items():
        for labels, title in LABELS.items():
            scores = [over_seeds(having(own, labels=labels, method=method), "accuracy") for method in ("script", "fit")]
            rows.append([f"`{name}`", title, *scores])
    return table(["Data", "Labels", "Script", "`udg fit`"], rows, 2)


def costs() -> str:
    stored = read_rows("series-cost")
    header = ["Data", "Form", "Effort", "Recordings", "Processor seconds", "Peak memory (MB)"]
    rows = []
    for row in stored:
        numbers = [f"{int(row[key]):,}" for key in ("recordings", "processor_seconds", "megabytes")]
        rows.append([f"`{row['data']}`", FORMS[row["form"]], row["effort"], *numbers])
    return table(header, rows, 3) + machine(stored)


BLOCKS: dict[str, Callable[[], str]] = {"series": accuracies, "series-cost": costs}
