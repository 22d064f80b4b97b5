"""Writing every file of a report."""

from pathlib import Path

from udgcli.report.comparisons import compare
from udgcli.report.data_files import curves, write_csv, write_metrics
from udgcli.report.means import by_seed
from udgcli.report.study import Study
from udgcli.report.summary import PAGE, Summary


def write_report(study: Study, folder: Path) -> Summary:
    write_csv(study.scores, folder / "results.csv")
    write_csv(compare(study), folder / "comparisons.csv")
    write_csv(curves(study), folder / "curves.csv")
    write_metrics(study, folder)
    means = by_seed(study.headline_scores, study).groupby(["target", "method", "role"], sort=False).accuracy.mean()
    rows = [
        [target, method, *(f"{means.get((target, method, role), float('nan')):.1f}" for role in ("id", "ood"))]
        for target, method in dict.fromkeys(key[:2] for key in means.index)
    ]
    warnings = [f"Missing runs: {', '.join(study.missing)}."] if study.missing else []
    summary = Summary([], warnings, "Accuracy in percent.", ["Target", "Method", "ID", "OOD"], rows, 2, [])
    summary.write(folder)
    lines = [summary.header, ["---"] * 4, *rows]
    (folder / "summary.md").write_text("".join(f"| {' | '.join(line)} |\n" for line in lines), encoding="utf-8")
    (folder / "figures").mkdir()
    for name in (PAGE, "table.tex"):
        (folder / name).touch()
    return summary
