"""The families of members: that each learns what it is for, survives its file, and keeps its training rows secret."""

from pathlib import Path

import lightgbm
import numpy as np
import pytest
from sklearn.covariance import oas

from udgcli.evaluation import boosting
from udgcli.evaluation.discriminant import CAUTION, LEAST_VARIANCE
from udgcli.evaluation.fitting import ClassifierFitter, RegressorFitter, Sources
from udgcli.evaluation.probes import Probe
from udgcli.settings.evaluation import ProbeSettings

FEATURES = np.random.default_rng(0).normal(size=(1200, 5)).astype(np.float32)
SEEN, UNSEEN = np.arange(600), np.arange(600, 1200)
CURVE, PRODUCT = abs(FEATURES[:, 0]).astype(float), (FEATURES[:, 0] * FEATURES[:, 1]).astype(float)


def fit(name, truth, rows=SEEN, features=FEATURES, sites=None):
    every, fitter = np.arange(len(truth)), RegressorFitter if truth.dtype.kind == "f" else ClassifierFitter
    sources = Sources(rows, rows, 0 * every if sites is None else sites, every, truth, 0)
    return fitter(features, sources, ProbeSettings()).fit([name], rows, rows[:0])[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("additive", CURVE),
        ("shallow-boosting", CURVE),
        ("kernel", PRODUCT),
        ("weighted-kernel", CURVE),
        ("boosting", PRODUCT),
        ("trees", CURVE),
    ],
)
@pytest.mark.parametrize("is_numeric", [False, True])
def test_a_member_learns_what_a_line_cannot_and_opens_from_its_file(name, values, is_numeric):
    truth = values + 1.7e9 if is_numeric else np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
    fit(name, truth).save(path := Path("probe"))
    outputs = Probe.load(path, "").outputs(FEATURES[UNSEEN])
    if is_numeric:
        assert np.abs(outputs - truth[UNSEEN]).mean() < 0.7 * np.abs(values - np.median(values)).mean()
    else:
        assert (outputs.argmax(1) == truth[UNSEEN]).mean() > 0.6


@pytest.mark.parametrize("rows", [SEEN, SEEN[:4]], ids=["long", "wide"])
def test_the_discriminant_matches_the_formula_on_scikit_learns_shrunk_covariance(rows):
    labels, features = np.arange(1200) % 2, FEATURES @ np.triu(np.ones((5, 5), np.float32))
    scores = (features - features[rows].mean(0)) / features[rows].std(0)
    means = np.stack([scores[rows][labels[rows] == code].mean(0) for code in (0, 1)])
    covariance = oas(scores[rows] - means[labels[rows]], assume_centered=True)[0] + LEAST_VARIANCE * np.eye(5)
    expected = (scores - means.mean(0)) @ np.linalg.solve(covariance, means[1] - means[0]) / CAUTION
    logits = fit("discriminant", labels, rows, features).logits(features)
    np.testing.assert_allclose(logits[:, 1] - logits[:, 0], expected, atol=1e-3, rtol=1e-3)


def test_the_within_site_member_ignores_what_only_tells_sites_apart():
    sites = np.arange(1200) % 6
    features = np.c_[FEATURES[:, 0], sites + FEATURES[:, 1]].astype(np.float32)
    values = (FEATURES[:, 0] + sites).astype(float)
    pooled, within = (fit(name, values, features=features, sites=sites).weight[0] for name in ("linear", "within-site"))
    assert within[1] < 0.5 * pooled[1]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_arrays_of_boosted_trees_match_lightgbm(classes, monkeypatch):
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0])
    monkeypatch.setattr(boosting, "coarse", lambda values: values)
    truth = np.digitize(PRODUCT, [-0.3, 0.3][: classes - 1]) if classes else PRODUCT / PRODUCT[SEEN].std()
    probe = fit("boosting", truth)
    sums = boosters[0].predict(FEATURES, raw_score=True).reshape(1200, -1)
    expected = probe.start + (sums * [0, 1] if classes == 2 else sums)
    np.testing.assert_allclose(probe.logits(FEATURES), expected, atol=1e-4)


def test_the_leaves_that_a_row_falls_in_do_not_tell_that_it_was_trained_on():
    labels = np.random.default_rng(1).integers(2, size=1200)
    forest = fit("trees", labels, SEEN[:240])

    def is_in_every_leaf(rows):
        """A leaf that holds a training row has some of that row's class."""
        return forest.leaves[forest.reached(FEATURES[rows]), labels[rows, None]].min(1) > 0.05

    assert is_in_every_leaf(SEEN[:240]).mean() - is_in_every_leaf(UNSEEN).mean() < 0.15


@pytest.mark.parametrize("name", ["trees", "boosting", "shallow-boosting"])
def test_labels_cannot_be_solved_from_the_leaves(name):
    values, rows = np.random.default_rng(1).normal(size=1200), SEEN[:240]
    probe = fit(name, values, rows)
    holds = np.zeros((len(probe.leaves), 240))
    holds[probe.reached(FEATURES[rows]), np.arange(240)[:, None]] = 1
    solved = np.linalg.lstsq(holds / holds.sum(1, keepdims=True).clip(min=1), probe.leaves[:, 0], rcond=None)[0]
    assert np.corrcoef(solved, values[rows])[0, 1] < 0.6
