from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import read_json, udg, write_table
from tests.report.invented import cells, invent
from tests.report.test_finding import words
from tests.report.test_report_stage import RESULTS, figures
from udgcli.evaluation.metrics import METRICS
from udgcli.report.pages.grid.tables.accuracy import main_table
from udgcli.report.toolkit.blocks import Section
from udgcli.report.toolkit.measure import Measure
from udgcli.report.toolkit.page import Page


def scored_by(metric, ood):
    study = invent(ood)
    for run in study.runs:
        run.probed.metric = metric
        run.scores[metric] = run.scores.accuracy.where(run.scores.role == "ood", 0.5)
    return study


def markdown_rows(path):
    return [
        line.strip("| ").split(" | ")
        for line in Path(path).read_text(encoding="utf-8").splitlines()
        if line.startswith("|")
    ][2:]


def test_the_worst_site_stands_beside_the_mean_with_wilsons_interval():
    study = invent({"scl": {"x": [90], "y": [50]}}, dict.fromkeys("xyz", 100))
    assert "worst site for scl is y, with 50.0% (100 samples; 95% interval 40.4 to 59.6)" in words(study)
    assert cells(main_table(study))["Mean of 2", "scl"]["Worst site"] == "50.0 (y)"


def test_an_error_ranks_lowest_first_and_its_worst_site_is_the_highest():
    errors = {"raw": {"x": [0.5] * 3, "y": [0.3] * 3}, "scl": {"x": [0.1, 0.11, 0.12], "y": [0.2, 0.21, 0.22]}}
    study = scored_by("calibration_error", errors)
    text, table = words(study), main_table(study)
    assert text.startswith("scl leads with calibration error 0.160 on average")
    assert "worst site for scl is y, with 0.210" in text
    assert "gains 0.240 over the raw control, which is larger than the noise (95% interval 0.215 to 0.265" in text
    assert [table.header.index("OOD") in row.best for row in table.rows[-2:]] == [False, True]


def test_a_site_without_a_score_is_named_and_left_out_of_the_mean():
    study = scored_by("auroc", {"scl": {"x": [0.9], "y": [np.nan], "z": [0.7]}})
    assert "AUROC 0.800 on average over 2 held-out targets" in words(study)
    assert "AUROC is undefined in y (OOD)" in words(study)
    assert "nan" not in str(main_table(study))


@pytest.mark.parametrize(("scores", "text"), [([4.126], "4.13"), ([123456.7], "123457"), ([0.000123], "0.000123")])
def test_an_error_is_written_in_full_at_any_scale(scores, text):
    assert Measure.of(METRICS["mae"], scores).text(scores[0]) == text


def test_a_page_can_stand_alone_under_its_own_name():
    section = Section.of("scores", "Scores", main_table(invent({"scl": {"x": [90]}})))
    page = Page(
        "heart", [], ["Fine."], [], [section], kind="Model card", footer="<last words>", stands_alone=True
    ).html()
    assert "<title>Model card: heart" in page
    assert "&lt;last words&gt;" in page
    assert "tables/" not in page


def test_the_recalls_average_to_the_balanced_accuracy(table_grid):
    scores = pd.read_csv(table_grid.report / "results.csv").query(
        "role == 'ood' and seed == 0 and features == 'projection' and probe == 'linear+trees' and label_fraction == 1"
    )
    recalls = np.array([row[3:] for row in markdown_rows(table_grid.report / "tables/recall.md")], float)
    assert sorted(recalls.mean(0)) == pytest.approx(sorted(scores.balanced_accuracy), abs=0.05)


def test_numbers_are_reported_beside_the_floor():
    table = pd.read_csv(write_table("rows.csv"))
    table["label"] = (50 + 10 * table.height + 5 * table.index.to_numpy() // 40).round(2)
    table.to_csv("rows.csv", index=False)
    settings = {"dataset": "table", "source": "rows.csv", "task": "regression", "splits": False, "label_fractions": 1}
    output, report = udg("run", methods="[raw]", targets="[west,north]", **settings), Path("runs/report")
    floors = [
        (table.label[table.site == site] - table.label[table.site != site].mean()).abs().mean()
        for site in ("west", "north")
    ]
    assert f"always answering the sources' mean, is {np.mean(floors):.2f}" in output
    results = pd.read_csv(report / "results.csv")
    assert list(results) == [*RESULTS.split(",")[:13], "mae", "rmse", "r2"]
    assert results.accuracy.isna().all()
    errors = results.query("features == 'projection' and probe == 'linear+trees'").set_index("domain").mae
    assert read_json(report / "metrics.json")["raw"] == {"ood": pytest.approx(errors.mean(), abs=1e-4)}
    assert f"worst site for raw is {errors.idxmax()}" in output
    for site, _, _, interval, _ in markdown_rows(report / "tables/sampling-error.md"):
        low, high = map(float, interval.split(" to "))
        assert low < errors[site] < high
    assert figures(report) == {"predicted-against-true", "tsne", "group-similarity", "spectrum"}
    assert "accuracy" not in (report / "summary.md").read_text(encoding="utf-8").lower()


def test_a_metric_that_no_probe_can_give_is_explained():
    settings = {"dataset": "table", "source": write_table("rows.csv"), "score_all_layers": False, "label_fractions": 1}
    output = udg("run", methods="[raw]", targets="[west]", probes="[knn]", metric="auroc", **settings)
    assert "No AUROC could be measured" in output
