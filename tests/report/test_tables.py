import numpy as np
import pytest
from scipy import stats

from tests.report.invented import cells, invent
from udgcli.report.pages.grid import published
from udgcli.report.pages.grid.comparisons import compare
from udgcli.report.pages.grid.tables.accuracy import main_table, overview_table
from udgcli.report.pages.grid.tables.beside_published import published_tables
from udgcli.report.pages.grid.tables.cells import mean_and_spread
from udgcli.report.toolkit.blocks import Row, Table
from udgcli.report.toolkit.markup import latex_table, markdown_table

SCORES = {"scl": {"x": [80, 82, 87], "y": [50, 54, 52]}, "raw": {"x": [70, 70, 70], "y": [60, 60, 60]}}
PACS = dict.fromkeys(["Photo", "art_painting", "cartoon", "sketch"], 700)
DOMAINNET = {"clipart": 3904, "infograph": 5348, "quickdraw": 10000, "painting": 5905, "real": 11007, "sketch": 4345}


def test_the_spread_is_the_sample_deviation_of_each_seeds_mean():
    table = cells(main_table(invent(SCORES)))
    assert table["x", "scl"]["OOD"] == "83.0 ± 3.6"
    assert table["Mean of 2", "scl"]["OOD"] == f"67.5 ± {np.std([65, 68, 69.5], ddof=1):.1f}"
    assert table["x", "raw"]["OOD"] == "70.0"


def test_a_spread_is_never_zero():
    assert [mean_and_spread(5, spread) for spread in (float("nan"), 0, 0.04)] == ["5.0", "5.0", "5.0 ± <0.1"]


def test_overall_weighs_by_size_and_the_worst_domain_is_named():
    row = cells(overview_table(invent(SCORES, {"x": 300, "y": 100, "z": 50}), ["scl", "raw"]))["raw",]
    assert (row["OOD"], row["OOD, Overall"], row["Worst domain"]) == ("65.0", "67.5", "60.0 (y)")


def test_a_mean_with_fewer_seeds_says_so_and_is_not_ranked():
    table = main_table(invent(SCORES, missing=["scl-y-2"]))
    assert cells(table)["Mean of 2", "scl"]["OOD"] == "66.5 ± 2.1 (2 of 3 seeds)"
    assert not table.rows[-2].best


def test_there_is_no_mean_over_some_of_the_targets():
    table = cells(main_table(invent(SCORES, missing=["scl-y-0", "scl-y-1", "scl-y-2"])))
    assert ("Mean of 2", "scl") not in table
    assert ("Mean of 2", "raw") in table


def test_the_mark_of_a_matching_augmentation_stands_beside_the_score():
    scores = {"scl": {"warped": [90]}, "untrained": {"warped": [40]}}
    table = main_table(invent(scores, {"original": 9, "warped": 9}, "mnist-c", operations=["shear"]))
    assert [row.cells[2:] for row in table.rows] == [["90.0", "90.0*"], ["90.0", "40.0"]]
    assert "shear" in table.notes[0]


def test_comparisons_pair_by_seed_for_each_target_and_their_mean():
    found = compare(invent(SCORES, missing=["raw-x-0"])).set_index(["target", "role"])
    assert found.loc["x", "ood"][["method", "baseline", "seeds", "difference"]].tolist() == ["scl", "raw", 2, 14.5]
    assert found.loc["y", "ood"].t_test_p == pytest.approx(stats.ttest_rel([50, 54, 52], [60, 60, 60]).pvalue)
    assert found.loc["mean", "ood"][["seeds", "difference"]].tolist() == [2, 3.75]


def test_a_domain_called_mean_is_not_confused_with_the_mean():
    study = invent({"scl": {"mean": [9], "y": [5]}, "raw": {"mean": [1], "y": [1]}}, {"mean": 9, "y": 9, "z": 9})
    assert compare(study).query("role == 'ood'").set_index("target").difference.to_dict() == {
        "mean": 8,
        "y": 4,
        "(mean)": 6,
    }


def test_names_stay_text_in_markdown_and_latex():
    table = Table("t", "T", "c", ["a_b%", "_n_"], [Row(["[x]|<b>$y$\\\n&", "1.0 ± 2.0"], frozenset({1}))])
    assert r"| \[x\]\|&lt;b&gt;\$y\$\\ &amp; | **1.0 ± 2.0** |" in markdown_table(table)
    assert r"a\_b\% & \_n\_ \\" in latex_table(table)
    assert r"| a_b% | \_n\_ |" in markdown_table(table)
    expected = r"{[}x{]}\textbar{}\textless{}b\textgreater{}\$y\$\textbackslash{} \& & \textbf{1.0 $\pm$ 2.0} \\"
    assert expected in latex_table(table)


@pytest.mark.parametrize("benchmark", [published.MNIST_C, published.PACS_DOMCLP, published.DOMAINNET_DOMCLP])
def test_published_means_follow_from_their_cells(benchmark):
    count = len(benchmark.domains)
    # SCL's printed mean is over ten further runs.
    rows = [
        row for group in benchmark.figures.values() for name, row in group.items() if None not in row and name != "SCL"
    ]
    assert [np.mean(row[:count]) for row in rows] == pytest.approx([row[count] for row in rows], abs=0.013)


@pytest.mark.parametrize(
    ("dataset", "domains", "classes", "papers"),
    [
        ("images", PACS, published.PACS_CLASSES, ["DomCLP", "SCL"]),
        ("images", PACS, ["dog", "horse"], []),
        ("table", PACS, published.PACS_CLASSES, []),
        ("images", DOMAINNET, published.DOMAINNET_CLASSES, ["DomCLP"]),
        ("images", DOMAINNET, [*published.DOMAINNET_CLASSES, *map(str, range(325))], ["SCL"]),
        ("rotated-mnist", ["0", "30", "60", "90"], "0123456789", ["SCL"]),
        ("rotated-mnist", ["0", "15", "30", "45"], "0123456789", []),
        ("mnist-c", published.MNIST_C.domains, "01", []),
    ],
)
def test_published_figures_belong_to_their_own_data_set(dataset, domains, classes, papers):
    assert [found.paper for found in published.benchmarks_for(dataset, domains, classes)] == papers


def test_only_the_papers_own_tasks_stand_beside_its_figures():
    study = invent({"scl": {"Photo": [61], "cartoon+sketch": [33]}}, PACS, classes=sorted(published.PACS_CLASSES))
    table = cells(list(published_tables(study))[1])
    assert list(table["OOD, linear", "scl", "measured"].values())[3:] == ["61.0", "-", "-", "-", "-"]
    assert table["OOD, linear", "SCL", "published"]["Mean"] == "24.80"


def test_domainnets_overall_matches_the_papers_worked_example():
    study = invent(
        {"domclp": {"clipart+infograph+quickdraw": [0], "painting+real+sketch": [0]}},
        DOMAINNET,
        classes=sorted(published.DOMAINNET_CLASSES),
    )
    accuracies = dict(zip(DOMAINNET, [70.31, 28.49, 38.10, 38.37, 43.29, 54.81], strict=True))
    for run in study.runs:
        run.scores["accuracy"], run.scores["label_fraction"] = run.scores.domain.map(accuracies), 0.01
    row = cells(next(published_tables(study)))["OOD, linear, 1%", "domclp", "measured"]
    assert (row["Mean"], row["Overall"]) == ("45.6", "43.2")


def test_the_site_probe_of_the_scored_layer_stands_beside_the_score():
    study = invent({"scl": {"x": [60, 62], "y": [50, 52]}})
    for run, accuracy in zip(study.runs, (10, 20, 70, 80), strict=True):
        projection, backbone = run.probed.diagnostics["projection"], run.probed.diagnostics["backbone"]
        projection.domain_accuracy, projection.domain_chance = accuracy, 50
        backbone.domain_accuracy, backbone.domain_chance = 100, 50
    assert [row["Site probe"] for row in cells(main_table(study)).values()] == ["15.0", "75.0", "45.0"]
    assert cells(overview_table(study, ["scl"]))["scl",]["Site probe"] == "45.0"
