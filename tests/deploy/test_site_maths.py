"""The summaries and corrections of a bundle, against plain formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from udgcli.deploy.adaptation import ClassifierAdapter
from udgcli.deploy.whitening import Whitening, blend, principal_axes
from udgcli.evaluation.probes import LinearProbe
from udgcli.model.model import Correction, Member, Model


def linear(random, outputs=3, width=5):
    return LinearProbe(*(random.normal(size=shape).astype(np.float32) for shape in (width, (outputs, width), outputs)))


def test_a_distance_is_mahalanobiss_from_the_nearest_site():
    random, site = np.random.default_rng(0), np.arange(300) % 3
    features = (random.normal(size=(300, 4)) @ (np.eye(4) + 0.3) + random.normal(size=(3, 4))[site]).astype(np.float32)
    means, new = np.stack([features[site == at].mean(0) for at in range(3)]), 3 * random.normal(size=(20, 4))
    precision = np.linalg.inv(np.cov((features - means[site]).T, ddof=0))
    whitening = Whitening.fit(features, site)
    expected = cdist(new, means, "mahalanobis", VI=precision).min(1)
    np.testing.assert_allclose(whitening.distances(whitening.apply(new)), expected, rtol=1e-3)


@pytest.mark.parametrize("shape", [(50, 6), (6, 50)])
def test_principal_axes_are_the_singular_vectors(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    (variances, axes), (_, values, vectors) = principal_axes(rows, 3), np.linalg.svd(rows)
    np.testing.assert_allclose(variances, values[:3] ** 2 / len(rows))
    np.testing.assert_allclose(abs(axes @ vectors[:3].T), np.eye(3), atol=1e-5)


def test_a_blend_finds_a_mixture_or_else_the_nearest_edge():
    corners = np.array([[0.0, 0], [4, 0], [0, 4]])
    np.testing.assert_allclose(blend(corners, np.array([1.0, 2])), [0.25, 0.25, 0.5], atol=1e-9)
    np.testing.assert_allclose(blend(corners, np.array([3.0, -7])), [0.25, 0.75, 0], atol=1e-9)


def test_two_corrections_add_up():
    random = np.random.default_rng(0)
    probes, features = [linear(random) for _ in range(3)], random.normal(size=(9, 5))
    model = Model({}, ("raw", "backbone"), (Member("raw", "raw", "backbone", probes[0]),))
    twice = model.corrected(Correction(probes[1], 2)).corrected(Correction(probes[2], 1.5))
    expected = log_softmax(sum(probe.logits(features) for probe in probes) / 3, axis=1)
    np.testing.assert_allclose(twice.outputs({"raw": {"backbone": features}}), expected, atol=1e-4)


def test_suggestions_reach_a_rare_cluster_and_skip_copies():
    random, cluster = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 150, 12])
    features = (20 * np.eye(5)[cluster] + random.normal(size=(312, 5))).astype(np.float32)
    blind = np.zeros((312, 3))
    assert set(cluster[ClassifierAdapter(blind, features).suggest(6)]) == {0, 1, 2}
    assert sorted(ClassifierAdapter(blind[:40], np.tile(features[:4], (10, 1))).suggest(4) % 4) == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(4))
def test_suggestions_ask_several_sites_about_each_predicted_class(seed):
    random = np.random.default_rng(seed)
    predicted, sites = np.repeat([0, 1, 2], 60), np.arange(180) % 2
    features = (20 * np.eye(5)[predicted] + random.normal(size=(180, 5))).astype(np.float32)
    asked = ClassifierAdapter(5 * np.eye(3)[predicted], features).suggest(10, sites=sites)
    counts = np.zeros((3, 2), int)
    np.add.at(counts, (predicted[asked], sites[asked]), 1)
    assert len(set(asked)) == 10
    assert counts.sum(0).tolist() == [5, 5]
    assert counts.min() > 0
