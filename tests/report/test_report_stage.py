import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from tests.helpers import ROOT, read_csv, read_json, shell, udg, write_images, write_table

RESULTS = "dataset,method,target,seed,features,probe,label_fraction,fold,domain,role,accuracy,balanced_accuracy,n"
RESULTS += ",auroc,f1,calibration_error"
COMPARISONS = "method,baseline,target,role,seeds,difference,ci_low,ci_high,t_test_p,wilcoxon_p"
FIGURES = {"label-fractions", "id-against-ood", "tsne", "group-similarity", "confusion", "spectrum", "loss-terms"}
FIGURES |= {"roc", "reliability"}


def missing_outputs(report):
    stage = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]["report"]
    return {Path(path).name for path in stage["outs"] + stage["metrics"]} ^ {path.name for path in report.glob("[!.]*")}


def figures(report):
    return {path.stem for path in (report / "figures").iterdir()}


@pytest.fixture
def copied(table_grid):
    shutil.copytree(table_grid.out, "runs")
    return table_grid.settings


def test_a_report_holds_what_dvc_expects_and_the_figures_that_fit_its_data(table_grid, image_grid):
    assert not missing_outputs(table_grid.report)
    assert not missing_outputs(image_grid.report)
    assert figures(table_grid.report) == FIGURES | {"validation-knn", "paired-differences"}
    assert figures(image_grid.report) == FIGURES | {"validation-knn", "samples", "grad-cam"}


def test_the_data_files_agree_with_the_probes_scores(table_grid):
    report = table_grid.report
    assert (report / "results.csv").read_text().splitlines()[0] == RESULTS
    assert (report / "comparisons.csv").read_text().startswith(COMPARISONS + ",")
    scores = {path.parent.name: read_json(path)["scores"] for path in table_grid.out.glob("probe/*/scores.json")}
    assert len(read_csv(report / "results.csv")) == sum(map(len, scores.values()))

    def mean(method, role):
        wanted = {"features": "projection", "probe": "linear+trees", "label_fraction": 1, "role": role}.items()
        return np.mean(
            [row["accuracy"] for seed in "01" for row in scores[f"{method}-b_x_b-{seed}"] if wanted <= row.items()]
        )

    expected = {role: mean("scl", role) for role in ("validation", "id", "ood")}
    assert read_json(report / "metrics.json")["scl"] == pytest.approx(expected, abs=1e-4)
    (pair,) = [row for row in read_csv(report / "comparisons.csv") if row["role"] == "ood"]
    assert float(pair["difference"]) == pytest.approx(mean("scl", "ood") - mean("raw", "ood"))
    assert {row["run"] for row in read_csv(report / "curves.csv")} == {"scl-b_x_b-0", "scl-b_x_b-1"}


def test_names_stay_text(table_grid):
    assert "'=1+1" in {row["domain"] for row in read_csv(table_grid.report / "results.csv")}
    assert "<b>x</b>" in table_grid.output
    for name in ("index.html", "summary.md", "table.tex"):
        assert "<b>" not in (table_grid.report / name).read_text(encoding="utf-8")


def test_the_stored_report_is_shown_again_without_heavy_libraries(table_grid):
    code = (
        "import sys, pathlib; from udgcli.cli.results import show_stored; show_stored(pathlib.Path(sys.argv[1])); "
        "assert not {'torch', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    shown = shell(sys.executable, "-c", code, table_grid.out)
    assert "OOD" in shown
    assert shown in table_grid.output
    assert "Run `udg report`" in udg("report", "--show", status=2)


def test_missing_and_stale_runs_are_named_and_the_old_report_stays(copied):
    shutil.rmtree("runs/probe/raw-b_x_b-1")
    before = Path("runs/report/index.html").read_bytes()
    message = udg("report", status=2, **copied, lambda2=3)
    for expected in ("scl-b_x_b-0, scl-b_x_b-1, raw-b_x_b-1", "lambda2 was", "udg run", "--partial"):
        assert expected in message
    assert Path("runs/report/index.html").read_bytes() == before


def test_a_partial_report_names_what_it_lacks_everywhere(copied):
    shutil.rmtree("runs/probe/raw-b_x_b-1")
    output = udg("report", "--partial", **copied)
    assert "raw-b_x_b-1" in output
    assert "(1 of 2 seeds)" in output
    assert "raw-b_x_b-1" in Path("runs/report/index.html").read_text(encoding="utf-8")
    assert "raw-b_x_b-1" in Path("runs/report/summary.md").read_text(encoding="utf-8")


def test_runs_outside_the_grid_are_ignored_and_a_control_alone_is_enough(copied):
    udg("report", **copied | {"methods": "[raw]", "seeds": "[1]"})
    assert {(row["method"], row["seed"]) for row in read_csv("runs/report/results.csv")} == {("raw", "1")}
    assert not missing_outputs(Path("runs/report"))


def test_unlabelled_data_gets_diagnostics_instead_of_scores():
    pd.read_csv(write_table("rows.csv")).drop(columns="label").to_csv("rows.csv", index=False)
    output = udg("run", source="rows.csv", label_column="", methods="[simclr]", targets="[none]", steps=2)
    assert "No accuracy could be measured" in output
    assert "Effective rank" in output
    assert not missing_outputs(Path("runs/report"))
    assert figures(Path("runs/report")) == {"tsne", "spectrum", "loss-terms"}


def test_nearly_identical_images_are_reported_as_a_collapse():
    pictures = sorted(write_images("pictures", count=6).rglob("*.png"))
    first = np.array(Image.open(pictures[0]))
    for number, path in enumerate(pictures):
        # True copies would be left out of training, so each differs by one shade of one pixel.
        pixels = first.copy()
        pixels.flat[number] += 1
        Image.fromarray(pixels).save(path)
    output = udg("run", dataset="images", source="pictures", methods="[untrained]", targets="[west]")
    assert "collapsed to a point or a line in untrained-west-0" in output


def test_a_target_without_labels_leaves_the_id_scores():
    table = pd.read_csv(write_table("rows.csv"))
    table.assign(label=table.label.mask(table.site == "west")).to_csv("rows.csv", index=False)
    output = udg("run", dataset="table", source="rows.csv", methods="[raw]", targets="[west]", probes="[knn]")
    assert "No OOD score: no labels in west" in output
    assert set(read_json("runs/report/metrics.json")["raw"]) == {"validation", "id"}
