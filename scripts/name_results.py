"""The generated block on class names, in docs/results-fit.md."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import having, table
from scripts.scores import over_seeds
from udgcli.report.toolkit.blocks import NOTHING

# Labels for each class and site, and the mix of classes.
CASES = {
    "No labels": ("0", "even"),
    "No labels, one class absent": ("0", "absent"),
    "No labels, skewed classes": ("0", "skewed"),
    "One label for each class and site": ("1", "even"),
}


def class_names() -> str:
    stored, rows = read_rows("class-names"), []
    for title, (labels, mix) in CASES.items():
        bare, headed = (having(stored, labels=labels, mix=mix, heads=heads) for heads in ("False", "True"))
        if bare:
            with_heads = over_seeds(headed, "fit") if headed else "not run"
            script = over_seeds(bare, "script") if bare[0]["script"] else NOTHING
            rows.append([title, with_heads, over_seeds(bare, "fit"), over_seeds(bare, "zero-shot"), script])
    return table(["Accuracy (%)", "`udg fit`", "Without heads", "Zero-shot SigLIP", "SigLIP script"], rows)


BLOCKS: dict[str, Callable[[], str]] = {"class-names": class_names}
