"""The studies' commands, their stored results, and the page made from them."""

from itertools import product
from pathlib import Path

import pytest
from scipy import stats

from benchmarks import finetune_tables, real_tables, recipes
from benchmarks.ablations import SWEEPS
from benchmarks.shared import read_rows, settings_for
from benchmarks.studies import STUDIES, score_rows, study_grids
from scripts.real_data import duration
from scripts.results import PUBLISHED_GAINS, claim_verdict
from scripts.scores import gain, over_seeds
from tests.helpers import near, read_json, write_table
from udgcli.evaluation.statistics import paired
from udgcli.records import Probed, Trained


@pytest.mark.parametrize("name", [*STUDIES, "finetune-tables"])
def test_stored_results_are_the_whole_grid_of_todays_study(name):
    folders = finetune_tables.study_grids() if name == "finetune-tables" else study_grids(name)
    grids, stored = {folder.partition("/")[2]: grid for folder, grid in folders.items()}, read_rows(name)
    wanted = [
        (variant, method, domain, str(seed))
        for variant, grid in grids.items()
        for method, target, seed in product(grid.methods, grid.targets, grid.seeds)
        for _ in product(grid.probes, grid.label_fractions)
        for domain in target.split("+")
    ]
    assert [(row["variant"], row["method"], row["domain"], row["seed"]) for row in stored] == wanted
    for row in (row for row in stored if row["method"] not in ("untrained", "raw")):
        for key in row.keys() & {"backbone", "steps", "batch_size", "max_rotation"}:
            value = getattr(grids[row["variant"]], key)
            assert value == "auto" or str(value) == row[key], f"{key} has changed: run the study again"


def test_every_point_of_the_ablations_is_stored():
    stored = [row for row in read_rows("ablations") if row["kind"] == "experiment"]
    for sweep in SWEEPS:
        axes = [[value.removesuffix(".0") for value in values.split(",")] for values in sweep.values()]
        assert set(product(*axes)) <= {tuple(row[key] for key in sweep) for row in stored}


def test_a_study_averages_folds_and_carries_on_without_training_again():
    changes = [
        "dataset=table",
        f"source={write_table('table.csv')}",
        "methods=scl",
        "steps=3",
        "targets=[north]",
        "probes=linear",
    ]
    grids = {"study/only": settings_for([*changes, "label_fractions=[0.2,1]"])}
    few, _ = rows = list(score_rows(grids, 1))
    folder = Path("runs/benchmarks/study/only")
    folds = [
        score["accuracy"]
        for score in read_json(folder / "probe/scl-north-0/scores.json")["scores"]
        if (score["role"], score["probe"], score["features"], score["label_fraction"])
        == ("ood", "linear", "projection", 0.2)
    ]
    assert len(folds) == 3
    assert (few["labels"], few["ood"]) == ("0.2", f"{sum(folds) / 3:.2f}")
    written = (folder / "pretrain/scl-north-0/run.json").stat().st_mtime_ns
    assert list(score_rows(grids, 1)) == rows
    assert (folder / "pretrain/scl-north-0/run.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(("role", "expected"), [("validation", {"a": 50, "b": 50}), ("ood", {"a": 20, "b": 10})])
def test_a_search_never_reads_the_target_that_it_chooses_for(monkeypatch, role, expected):
    scores = [
        {"role": kind, "domain": domain, "accuracy": accuracy, "features": "projection", "label_fraction": 1}
        for kind, domain, accuracy in (("ood", "a", 10), ("ood", "b", 20), ("validation", "c", 50), ("id", "c", 99))
    ]
    trained = Trained.model_construct(method="simclr", held_out=["a", "b"], seconds=1)
    monkeypatch.setitem(recipes.SEARCHES, "test", recipes.Search("mnist-c", "", ("steps=1",), role))
    monkeypatch.setattr(
        recipes, "finished_runs", lambda grids, _: [(*grids, trained, Probed.model_construct(scores=scores))]
    )
    assert {row["for_target"]: float(row["accuracy"]) for row in recipes.search_rows("test", 1, "")} == expected


@pytest.mark.parametrize("name", [*recipes.SEARCHES, "tables"])
def test_a_stored_search_has_todays_candidates(name):
    candidates = real_tables.CANDIDATES if name == "tables" else recipes.SEARCHES[name].candidates
    assert {row["candidate"] for row in read_rows(f"recipe-{name}")} == set(candidates)


def test_the_search_on_tables_scores_each_group_of_sites_by_the_others(monkeypatch):
    sites = real_tables.TABLES["gas"].sites.split()

    def finished_runs(grids, _):
        key = next(key for key in grids if key.endswith("gas"))
        for held_out in (target.split("+") for target in grids[key].targets):
            scores = [
                {"role": "ood", "domain": site, "accuracy": 100 * (site == sites[0]), "features": layer}
                | {"label_fraction": 0.1}
                for site, layer in product(held_out, recipes.BOTH_LAYERS)
            ]
            yield key, Trained.model_construct(held_out=held_out, seconds=1), Probed.model_construct(scores=scores)

    monkeypatch.setattr(real_tables, "finished_runs", finished_runs)
    rows = list(real_tables.search_rows("", 1))
    assert {row["for_target"] for row in rows} == {1, 2, 3, 4}
    assert {row["for_target"] for row in rows if float(row["accuracy"])} == {2, 3, 4}


def test_a_cost_is_rounded_to_two_figures_in_a_fitting_unit():
    assert [duration(seconds) for seconds in (30, 5000, 90_000, 3e7)] == [
        "under 2 minutes", "83 minutes", "25 hours", "350 days",
    ]  # fmt: skip


def test_spreads_and_tests_are_over_seeds_and_not_over_domains():
    scores = {"ours": {"0": (10, 90), "1": (14, 90), "2": (18, 90)}, "base": {"2": (8, 90), "1": (8, 92), "0": (8, 90)}}
    rows = [
        {"method": method, "seed": seed, "ood": str(value)}
        for method, seeds in scores.items()
        for seed, values in seeds.items()
        for value in values
    ]
    assert over_seeds(rows[:6]) == "52.0 ± 2.0"
    assert gain(rows, "ours", "base").t_test_p == near(stats.ttest_rel([50, 52, 54], [49, 50, 49]).pvalue)


@pytest.mark.parametrize(
    ("centre", "step", "verdict"),
    [
        (2.5, 0.1, "holds"),
        (0.8, 0.1, "holds in sign, but not in size"),
        (0, 0.1, "does not hold"),
        (-2, 0.1, "does not hold"),
        (1, 2, "is neither confirmed nor ruled out"),
    ],
)
def test_the_verdict_on_the_papers_gain_follows_the_interval(centre, step, verdict):
    found = paired([centre + step * (seed - 4.5) for seed in range(10)])
    assert f"**{verdict}**" in claim_verdict(found, PUBLISHED_GAINS["ood"])
