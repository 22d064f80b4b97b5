import csv
import json

import numpy as np
import pytest

from udgcli.common.errors import InputError
from udgcli.common.records import folder_hashes
from udgcli.datasets.store import INDEX_COLUMNS, Store, StoreMeta
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.fitting import ProbeFitter
from udgcli.evaluation.probes import Probe
from udgcli.evaluation.results import HeldOut, probe_file
from udgcli.evaluation.tasks import TASKS
from udgcli.settings import load_settings
from udgcli.settings.evaluation import ProbeSettings

EVERY_PROBE = ["linear", "knn", "cosine", "spread", "trees", "linear+trees", "cosine+spread"]
SIGNAL = np.arange(180) % 3
FEATURES = (4 * np.eye(6)[SIGNAL] + np.random.default_rng(0).normal(0, 0.5, (180, 6))).astype(np.float32)
WORDS = np.array(["a", "b", "c"])[SIGNAL]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr("udgcli.evaluation.trees.TREES", 10)


def store_of(folder, labels, splits=True, groups=None):
    """Three sites of 60 rows. An empty label is none, and floats make a regression."""
    folder.mkdir(exist_ok=True)
    is_numbers, sites = isinstance(labels[0], float), ["p", "q", "r"]
    names = ["train"] * 8 + ["validation", "test"] if splits else ["train"] * 10
    with (folder / "index.csv").open("w", newline="") as file:
        rows = [(row, sites[row // 60], label, names[row % 10]) for row, label in enumerate(labels)]
        csv.writer(file).writerows([INDEX_COLUMNS, *rows])
    np.save(folder / "groups.npy", np.arange(180) if groups is None else groups)
    meta = StoreMeta(
        kind="table",
        dataset="table",
        shape=[6],
        domains=sites,
        slugs={name: name for name in sites},
        classes=[] if is_numbers else sorted(set(labels) - {""}),
        task="regression" if is_numbers else "classification",
        settings={"splits": splits},
        hashes=folder_hashes(folder),
    )
    return Store(folder, meta)


def evaluate(store, target="r", layers=None, **settings):
    settings = ProbeSettings(**{"label_fractions": [1], "folds": 1} | settings)
    result = Evaluator(store, target, 0, settings).evaluate(layers or {"projection": FEATURES}, "")
    json.dumps(result.content(), allow_nan=False)
    return result


@pytest.fixture
def fitted_rows(monkeypatch):
    seen, fit = [], ProbeFitter.fit
    monkeypatch.setattr(ProbeFitter, "fit", lambda self, *given: seen.append(given[1]) or fit(self, *given))
    return seen


@pytest.mark.parametrize("labels", [WORDS, 10.0 * SIGNAL + 1000], ids=["classes", "numbers"])
def test_every_probe_learns_and_its_file_gives_the_scored_outputs(labels, tmp_path):
    store = store_of(tmp_path, labels)
    result = evaluate(store, probes=EVERY_PROBE, label_fractions=[0.5], leaf_rows=2)
    task, (floor,) = TASKS[store.meta.task], [row for row in result.floor if row["role"] == "ood"]
    metric, scores = task.metric(), {row["probe"]: row for row in result.scores if row["role"] == "ood"}
    assert floor[metric.name] == pytest.approx({"accuracy": 100 / 3, "mae": 20 / 3}[metric.name], abs=0.1)
    assert list(scores) == EVERY_PROBE
    assert all(row.get("accuracy", 100) > 95 and row.get("mae", 0) < 3.5 for row in scores.values())

    result.write_files(tmp_path)
    held = HeldOut.load(tmp_path, "")
    assert (held.role, held.rows.tolist()) == ("ood", list(range(120, 180)))
    assert set(held.outputs) == set(EVERY_PROBE) - {"knn"}
    for name, outputs in held.outputs.items():
        np.testing.assert_allclose(Probe.load(tmp_path / probe_file(name), "").outputs(FEATURES[120:]), outputs)
        assert task.scores(held.truth, outputs).items() <= scores[name].items()
    assert (result.calibration["role"], result.calibration["n"]) == ("validation", 12)


def test_a_forest_with_too_few_labels_to_split_does_not_spoil_the_linear_probe(tmp_path):
    result = evaluate(store_of(tmp_path, 10.0 * SIGNAL), probes=["linear", "linear+trees"], label_fractions=[0.2])
    errors = {row["probe"]: row["mae"] for row in result.scores if row["role"] == "ood"}
    assert errors["linear+trees"] == errors["linear"]


@pytest.mark.parametrize("labels", [WORDS, 10.0 * SIGNAL], ids=["classes", "numbers"])
def test_no_probe_changes_with_the_target(labels, tmp_path):
    other, moved = np.r_[labels[:120], labels[120:][::-1]], np.r_[FEATURES[:120], 9 - FEATURES[120:]]
    first, second = (
        evaluate(store_of(tmp_path / name, own), layers={"projection": x}, probes=EVERY_PROBE, labels_per_class=[4])
        for name, own, x in (("a", labels, FEATURES), ("b", other, moved))
    )
    for name, probe in first.probes.items():
        np.testing.assert_array_equal(probe.outputs(FEATURES), second.probes[name].outputs(FEATURES))


def test_counts_of_labels_are_nested_and_marked_alike_for_every_target(tmp_path, fitted_rows):
    store = store_of(tmp_path, WORDS)
    result = evaluate(store, labels_per_class=[5, 1], probe="cosine")
    assert [np.bincount(SIGNAL[rows]).tolist() for rows in fitted_rows] == [[2] * 3, [10] * 3]
    assert set(fitted_rows[0]) < set(fitted_rows[1])
    marks = {"label_fraction": 45 / 144, "labels_per_class": 5}
    assert result.headline == {"features": "projection", "probe": "cosine", **marks}
    assert evaluate(store, "p+q", labels_per_class=[1, 5]).budgets == result.budgets


def test_renaming_the_classes_draws_the_same_rows(tmp_path, fitted_rows):
    for folder, names in (("a", ["a", "b", "c"]), ("b", ["7", "10", "0"])):
        evaluate(store_of(tmp_path / folder, np.array(names)[SIGNAL]), "none", label_fractions=[0.2])
    assert len(fitted_rows) == 2 * (5 + 1)
    assert [rows.tolist() for rows in fitted_rows[:6]] == [rows.tolist() for rows in fitted_rows[6:]]


def test_cross_validation_never_splits_a_group(tmp_path):
    # Each group has a random class and features of its own, so only a leak beats chance.
    random, groups = np.random.default_rng(0), np.arange(180) % 60
    labels, layers = random.choice(["a", "b"], 60)[groups], {"projection": random.random((60, 30), np.float32)[groups]}
    for name, own, (low, high) in (("apart", None, (90, 100)), ("grouped", groups, (30, 70))):
        result = evaluate(store_of(tmp_path / name, labels, False, own), "none", layers, probes=["knn"])
        assert [(row["role"], row["n"]) for row in result.scores] == [("cv", 60)] * 3
        assert low <= np.mean([row["accuracy"] for row in result.scores]) <= high


def test_out_of_fold_outputs_belong_to_their_rows(tmp_path):
    held = evaluate(store_of(tmp_path, WORDS, splits=False), "none").held_out
    assert (held.role, held.rows.tolist()) == ("cv", list(range(180)))
    np.testing.assert_array_equal(held.outputs["linear"].argmax(1), SIGNAL)


def test_enough_test_rows_need_no_cross_validation(tmp_path, monkeypatch):
    monkeypatch.setattr("udgcli.evaluation.evaluator.FEWEST_TEST_ROWS", 18)
    assert {row["role"] for row in evaluate(store_of(tmp_path, WORDS), "none").scores} == {"validation", "id"}


def test_one_label_for_each_class_still_gives_a_probe(tmp_path):
    store = store_of(tmp_path, [*WORDS[:3], *[""] * 177], splits=False)
    result = evaluate(store, "none", probes=EVERY_PROBE, probe="spread")
    assert (result.scores, result.held_out) == ([], None)
    assert "cannot score 3 labelled rows" in result.notes[0]
    assert (result.probe.outputs(FEATURES).argmax(1) == SIGNAL).mean() > 0.95


def test_without_splits_a_group_of_the_target_is_not_fitted(tmp_path, fitted_rows):
    result = evaluate(store_of(tmp_path, WORDS, False, np.arange(180) % 150))
    assert fitted_rows[0].tolist() == list(range(30, 120))
    assert "30 source rows" in result.notes[0]


def test_undefined_scores_are_left_empty(tmp_path):
    result = evaluate(store_of(tmp_path / "a", [*WORDS[:120], *["new"] * 60]))
    assert [(row["accuracy"], row["auroc"]) for row in result.scores if row["role"] == "ood"] == [(0, None)] * 2
    assert {row["calibration_error"] for row in result.scores if row["probe"] == "knn"} == {None}
    result = evaluate(store_of(tmp_path / "b", [2.5] * 180), probes=EVERY_PROBE)
    assert {(round(row["mae"], 9), row["r2"]) for row in result.scores} == {(0, None)}
    assert "is 2.5" in result.notes[0]


def test_layers_are_fitted_once_and_only_when_wanted(tmp_path, fitted_rows):
    store = store_of(tmp_path, WORDS)
    layers = {"backbone": FEATURES, "projection": FEATURES.copy(), "domain": -FEATURES, "joined": FEATURES[:, 1:]}
    result = evaluate(store, layers=layers)
    assert list(dict.fromkeys(row["features"] for row in result.scores)) == ["backbone", "projection", "joined"]
    assert (len(fitted_rows), list(result.diagnostics)) == (2, list(layers))
    alone = evaluate(store, layers=layers, features="joined", score_all_layers=False)
    assert (alone.scores, alone.diagnostics) == ([row for row in result.scores if row["features"] == "joined"], {})


@pytest.mark.parametrize("change", ["folds=1000000000", "probe=knn", "cv_folds=1", "labels_per_class=[0]"])
def test_a_wrong_setting_is_refused(change):
    with pytest.raises(InputError, match=change.partition("=")[0]):
        load_settings(None, [change])


def test_a_metric_of_the_other_task_is_refused(tmp_path):
    with pytest.raises(InputError, match="auto, accuracy"):
        evaluate(store_of(tmp_path, WORDS), metric="mae")
