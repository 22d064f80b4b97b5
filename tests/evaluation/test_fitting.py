import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from sklearn.preprocessing import normalize

from udgcli.common.errors import InputError
from udgcli.evaluation import trees
from udgcli.evaluation.fitting import ClassifierFitter, RegressorFitter, Sources
from udgcli.evaluation.knn import knn_mean, nearest_neighbours
from udgcli.evaluation.probes import LinearProbe, Probe, TreesProbe
from udgcli.evaluation.ridge import ridge_path
from udgcli.evaluation.subsets import LabelSubsets
from udgcli.settings.evaluation import ProbeSettings

ROWS, NO_ROWS = np.arange(300), np.arange(0)
LABELS = np.random.default_rng(0).choice(3, 300, p=[0.7, 0.2, 0.1])
FEATURES = (np.eye(8)[LABELS] + np.random.default_rng(1).normal(3, 1, (300, 8))).astype(np.float32)


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(trees, "TREES", 20)


def fit(name, truth=LABELS, features=FEATURES, rows=ROWS, **settings):
    fitter = RegressorFitter if truth.dtype.kind == "f" else ClassifierFitter
    sources = Sources(ROWS, rows, np.zeros(300, int), ROWS, truth, 0)
    return fitter(features, sources, ProbeSettings(**settings)).fit([name], rows, NO_ROWS)[name]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_cosine_probe_matches_scikit_learn(class_weight):
    unit = normalize(FEATURES - FEATURES.mean(0))
    oracle = LogisticRegression(C=10, tol=1e-8, class_weight=class_weight).fit(unit, LABELS)
    probe = fit("cosine", class_weight=class_weight or "none")
    np.testing.assert_allclose(np.exp(probe.outputs(FEATURES)), oracle.predict_proba(unit), atol=5e-3)


def test_spreading_follows_clusters_that_two_labels_would_cut():
    labels, random = ROWS % 2, np.random.default_rng(0)
    angles = np.pi * labels + np.r_[0, 0, random.uniform(0, 2.7, 298)]
    features = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    cosine, spread = (fit(name, labels, features, ROWS[:2]).predict(features, ROWS) for name in ("cosine", "spread"))
    assert (cosine == labels).mean() < 0.7 < 0.95 < (spread == labels).mean()


@pytest.mark.parametrize("count", [5, 100])
def test_ridge_matches_scikit_learn(count):
    inputs, values = FEATURES[:count].astype(float), FEATURES[100 : 100 + count, 0].astype(float)
    for alpha, weight, bias in zip([0.1, 30], *ridge_path(inputs, values, np.array([0.1, 30])), strict=True):
        oracle = Ridge(alpha).fit(inputs, values)
        np.testing.assert_allclose([*weight, bias], [*oracle.coef_, oracle.intercept_], atol=1e-8)


def test_ridge_shrinks_noise_and_keeps_a_signal():
    noise, signal = np.random.default_rng(2).normal(size=300), FEATURES.sum(1, dtype=float)
    assert fit("linear", noise).outputs(FEATURES).std() < 0.1
    np.testing.assert_allclose(fit("linear", signal).outputs(FEATURES), signal, atol=0.01)


def test_the_arrays_of_a_forest_match_scikit_learn():
    forest = RandomForestClassifier(10, min_samples_leaf=2, random_state=0).fit(FEATURES[:200], LABELS[:200])
    probe = TreesProbe(**trees.join_trees([trees.from_sklearn(each.tree_) for each in forest.estimators_]))
    # Rows on the thresholds too, where rounding could take the other branch.
    rows = np.r_[FEATURES, forest.estimators_[0].tree_.threshold[:, None].repeat(8, 1)].astype(np.float32)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(np.exp(probe.outputs(rows)), forest.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_trees_hold_no_value_of_a_single_row(unit):
    values = FEATURES[:, 0].astype(float) * unit
    probe = fit("trees", values)
    assert np.corrcoef(probe.outputs(FEATURES), values)[0, 1] > 0.9
    assert np.isin(probe.leaves, values.astype(np.float32)).mean() < 0.01
    assert np.isin(probe.threshold, FEATURES).mean() < 0.01


def test_balanced_trees_find_more_of_a_rare_class():
    plain, even = (fit("trees", rows=ROWS[:150], class_weight=way) for way in ("none", "balanced"))
    rare = ROWS[150:][LABELS[150:] == 2]
    assert (even.predict(FEATURES, rare) == 2).sum() > (plain.predict(FEATURES, rare) == 2).sum()


def test_an_average_keeps_its_members_in_its_file(tmp_path):
    shares = sum(np.exp(fit(name).outputs(FEATURES)) for name in ("linear", "trees"))
    fit("linear+trees").save(path := tmp_path / "probe")
    np.testing.assert_allclose(np.exp(Probe.load(path, "").outputs(FEATURES)), normalize(shares, "l1"))
    with pytest.raises(InputError):
        LinearProbe.load(path, "")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        Probe.load(path, "")


def test_knn_of_numbers_matches_scikit_learn():
    values, features = ROWS[:200] ** 0.5, FEATURES - 3
    expected = KNeighborsRegressor(3, metric="cosine").fit(features[:200], values).predict(features[200:])
    np.testing.assert_allclose(knn_mean(features, ROWS[:200], values, [ROWS[200:]], 3)[0], expected)


def test_nearest_neighbours_match_scikit_learn_and_leave_out_the_row_itself():
    rows = ROWS[50:]
    distances, expected = NearestNeighbors(metric="cosine").fit(FEATURES[rows] - FEATURES[rows].mean(0)).kneighbors()
    cosines, found = nearest_neighbours(FEATURES, rows, 5)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(cosines, 1 - distances, atol=1e-5)
    assert (nearest_neighbours(FEATURES, rows, 5, exact_rows=10)[1] == expected).mean() > 0.95
    assert [nearest_neighbours(FEATURES, ROWS[:count], 5)[1].tolist() for count in (1, 2)] == [[[0]], [[1], [0]]]


@pytest.mark.parametrize("fold", range(5))
def test_a_fraction_of_numbers_covers_their_range(fold):
    zeros, values = np.zeros(300, int), np.random.default_rng(0).permutation(300).astype(float)
    subsets = LabelSubsets(ROWS, zeros, zeros, ["p"], [], 0, values)
    assert set(values[subsets.rows(0.03, fold)] // 60) == set(range(5))
    assert set(subsets.rows(0.03, fold)) < set(subsets.rows(0.1, fold))
