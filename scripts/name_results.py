"""The generated blocks on class names and on the speed of embedding."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import having, machine, table
from scripts.scores import over_seeds
from udgcli.report.toolkit.blocks import NOTHING

# Labels for each class and site, the mix of classes, and whether the names are vague.
CASES = {
    "No labels": ("0", "even", "False"),
    "No labels, one class absent": ("0", "absent", "False"),
    "No labels, skewed classes": ("0", "skewed", "False"),
    "No labels, vague names": ("0", "even", "True"),
    "One label for each class and site": ("1", "even", "False"),
}


def class_names() -> str:
    stored, rows = read_rows("class-names"), []
    for title, (labels, mix, vague) in CASES.items():
        own = having(stored, labels=labels, mix=mix, vague=vague)
        bare, headed = (having(own, heads=heads) for heads in ("False", "True"))
        script = over_seeds(bare, "script") if bare[0]["script"] else NOTHING
        rows.append([title, over_seeds(headed, "fit"), over_seeds(bare, "fit"), over_seeds(bare, "zero-shot"), script])
    return table(["Accuracy (%)", "`udg fit`", "Without heads", "Zero-shot SigLIP", "SigLIP script"], rows)


def embedding() -> str:
    stored = read_rows("embedding")
    rows = [
        [f"`{row['backbone']}`", row["udg"], row["script"], f"{float(row['udg']) / float(row['script']):.2f}"]
        for row in stored
    ]
    return table(["Images a second", "udg", "Script", "Ratio"], rows) + machine(stored)


BLOCKS: dict[str, Callable[[], str]] = {"class-names": class_names, "embedding": embedding}
