import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from tests.helpers import make_store
from udgcli.evaluation import chunks, knn, linear
from udgcli.evaluation.diagnostics import spectrum
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.knn import knn_predict
from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.scores import balanced_accuracy
from udgcli.evaluation.subsets import LabelSubsets
from udgcli.settings import load_settings


def blobs(classes=4, count=400):
    random, labels = np.random.default_rng(0), np.arange(count) % classes
    features = (random.normal(size=(classes, 12))[labels] + random.normal(size=(count, 12)) * 2) * np.arange(1, 13) + 50
    return features.astype(np.float32), labels


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("strength", [0.01, 1.0])
def test_the_linear_probe_matches_scikit_learn(strength, streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(chunks, "VALUES_IN_A_CHUNK", 500)
        monkeypatch.setattr(linear, "CACHED_BYTES", 0)
        monkeypatch.setattr(linear, "WIDEST_WHITENED", 0)
    (features, labels), rows = blobs(), np.arange(300)
    probe = next(LinearFitter(features, rows).path(rows, labels[rows], [strength]))
    scaled = (features - features[rows].mean(0)) / features[rows].std(0)
    oracle = LogisticRegression(C=strength, tol=1e-8, max_iter=1000).fit(scaled[rows], labels[rows])
    np.testing.assert_allclose(np.exp(probe.outputs(features)), oracle.predict_proba(scaled), atol=5e-3)


def test_labels_that_are_noise_get_the_strongest_penalty():
    (features, labels), rows, held = blobs(), np.arange(100), np.arange(100, 400)
    fitter, noise = LinearFitter(features, rows), np.random.default_rng(1).permutation(labels)
    assert fitter.fit(rows, noise[rows], held, noise[held])[1] == 0.001
    assert fitter.fit(rows, labels[rows], held, labels[held])[1] > 0.01


@pytest.mark.parametrize(("k", "classes"), [(1, 4), (5, 2)])
def test_knn_matches_scikit_learn(k, classes, monkeypatch):
    monkeypatch.setattr(chunks, "VALUES_IN_A_CHUNK", 100)
    (features, labels), bank, rows = blobs(classes), np.arange(300), np.arange(300, 400)
    features -= 50
    expected = KNeighborsClassifier(k, metric="cosine").fit(features[bank], labels[bank]).predict(features[rows])
    np.testing.assert_array_equal(knn_predict(features, bank, labels[bank], [rows], k)[0], expected)


@pytest.mark.parametrize("k", [1, 5])
def test_knn_over_cells_is_exact_when_it_searches_all_and_close_otherwise(k, monkeypatch):
    monkeypatch.setattr(knn, "QUERY_VALUES_IN_MEMORY", 2000)
    (features, labels), bank, rows = blobs(count=3000), np.arange(2500), np.arange(2500, 3000)
    given = features - 50, bank, labels[bank], [rows], k
    (exact,) = knn_predict(*given)
    assert (knn_predict(*given, exact_rows=100)[0] == exact).mean() > 0.97
    monkeypatch.setattr(knn, "SEARCHED_CELLS", 50)
    np.testing.assert_array_equal(knn_predict(*given, exact_rows=100)[0], exact)


def test_balanced_accuracy_matches_scikit_learn():
    truth, predicted = np.array([0, 0, 0, 2, 2, 5]), np.array([0, 0, 2, 2, 5, 0])
    assert balanced_accuracy(truth, predicted) == pytest.approx(100 * balanced_accuracy_score(truth, predicted))


@given(st.lists(st.integers(0, 120), min_size=4, max_size=4), st.integers(1, 99))
def test_subsets_take_the_ceiling_of_each_cell_and_are_nested(sizes, percent):
    cell = np.repeat(np.arange(4), sizes)
    subsets = LabelSubsets(np.arange(len(cell)), cell // 2, cell % 2, ["p", "q"], ["a", "b"], 0)
    small = subsets.rows(percent / 100, 0)
    assert np.bincount(cell[small], minlength=4).tolist() == [math.ceil(percent * size / 100) for size in sizes]
    assert set(small) <= set(subsets.rows((percent + 1) / 100, 0))


def test_folds_redraw_the_subset():
    zeros = np.zeros(100, np.int64)
    subsets = LabelSubsets(np.arange(100), zeros, zeros, ["p"], ["a"], 0)
    assert set(subsets.rows(0.1, 0)) != set(subsets.rows(0.1, 1))


def test_spectrum_of_known_shapes():
    scales = np.array([4.0] + [2.0] * 9)
    found = spectrum(np.concatenate([np.diag(scales), -np.diag(scales)]))
    shares = scales / scales.sum()
    assert found["condition_number"] == pytest.approx(2)
    assert found["effective_rank"] == pytest.approx(np.exp(-(shares * np.log(shares)).sum()))
    assert not found["collapsed"]
    assert spectrum(np.ones((20, 8)))["collapsed"]
    assert spectrum(np.outer(np.arange(20), np.arange(8)))["collapsed"]


def test_the_protocol_scores_the_right_rows(tmp_path):
    store = make_store(tmp_path)
    # Features that give the label away on the sources, and its opposite on the target.
    is_target = store.index.domain == 2
    features = np.eye(2, dtype=np.float32)[store.index.label ^ is_target]
    settings = load_settings(None, ["label_fractions=[0.5,1]", "folds=2"])
    result = Evaluator(store, "d02", 0, settings).evaluate({"backbone": features, "projection": features}, "")
    assert {(row["role"], row["domain"], row["n"], row["accuracy"]) for row in result.scores} == {
        *((role, domain, 4, 100) for role in ("validation", "id") for domain in ("d00", "d01")),
        ("ood", "d02", 24, 0),
    }
    assert len(result.scores) == 2 * 2 * (2 + 1) * 5
    assert result.confusion.tolist() == [[[4, 0], [0, 4]], [[0, 12], [12, 0]]]


def test_a_probe_reads_no_label_outside_its_subsets(tmp_path, monkeypatch):
    store, seen = make_store(tmp_path, (120, 120)), []
    fit = LinearFitter.fit
    monkeypatch.setattr(LinearFitter, "fit", lambda self, *given: seen.append(given) or fit(self, *given))
    settings = load_settings(None, ["label_fractions=[0.1]", "folds=1"])
    Evaluator(store, "d01", 0, settings).evaluate({"projection": store.samples.reshape(240, -1).astype(np.float32)}, "")
    ((rows, _, held, _),) = seen
    assert store.index.split[rows].tolist() == ["train"] * 8
    assert store.index.split[held].tolist() == ["validation"] * 2
    assert not store.index.domain[[*rows, *held]].any()
