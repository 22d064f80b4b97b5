import numpy as np
import pytest

from udgcli.model.calibration import Calibration, with_interval, with_temperature
from udgcli.model.weights import weigh

SITES = np.arange(2000) % 5


def test_members_with_independent_errors_share_the_weight_and_a_bad_one_gets_none():
    random = np.random.default_rng(0)
    truth = random.normal(size=2000)
    outputs = truth + random.normal(size=(3, 2000)) + np.array([[0], [0], [5]])
    np.testing.assert_allclose(weigh(outputs, truth, SITES), [0.5, 0.5, 0], atol=0.05)


def test_the_member_that_knows_the_classes_takes_the_weight():
    truth = np.random.default_rng(0).integers(3, size=2000)
    knowing, blind = np.log(0.02 + 0.94 * np.eye(3)[truth]), np.log(np.full((2000, 3), 1 / 3))
    assert weigh(np.stack([blind, knowing]), truth, SITES).tolist() == [0, 1]


def test_members_that_know_nothing_get_no_weight_beside_a_weak_one():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=2000)
    # The first is too sure of itself, so the others would damp it.
    evidence = np.r_[[0.8 * random.normal(truth - 0.5, 2) / 2], random.normal(0, 0.2, (3, 2000))]
    outputs = -np.logaddexp(0, np.stack([evidence, -evidence], 2))
    assert weigh(outputs, truth, SITES)[0] > 0.9


def test_a_temperature_keeps_the_rate_of_a_rare_class():
    random, rates = np.random.default_rng(0), np.array([0.9, 0.1])
    truth = random.choice(2, 4000, p=rates)
    # The log-likelihood ratio of two normal classes one deviation apart, trusted three times too much.
    evidence = 3 * (random.normal(truth, 1) - 0.5)
    mixed = np.log(rates) + np.c_[np.zeros(4000), evidence]
    calibration = with_temperature(Calibration(), truth, mixed, rates)
    assert calibration.temperature == pytest.approx(3, rel=0.1)
    assert np.exp(calibration.outputs(calibration.logits(mixed)))[:, 1].mean() == pytest.approx(truth.mean(), abs=0.01)


def test_intervals_hold_at_new_sites_where_whole_sites_err_together():
    random, sites, coverage = np.random.default_rng(0), np.arange(400) % 4, {"sites": [], "rows": []}
    for _ in range(200):
        values, new = random.normal(size=400), random.normal(0, 2) + random.normal(size=100)
        truth = values + random.normal(0, 2, 4)[sites] + random.normal(size=400)
        for way, groups in (("sites", sites), ("rows", None)):
            margin = with_interval(Calibration(), truth, values, np.ones(400), groups).margin
            coverage[way].append(np.mean(abs(new) <= margin))
    assert np.mean(coverage["rows"]) < 0.85 <= np.mean(coverage["sites"]) < 0.95


def test_an_interval_widens_with_the_value_where_the_errors_do():
    random = np.random.default_rng(0)
    values = random.uniform(1, 10, 2000)
    truth = values * random.normal(1, 0.2, 2000)
    calibration = with_interval(Calibration(floor=0), truth, values, np.ones(2000), SITES)
    low, high = calibration.interval(values, values[:, None])
    for rows in (values < 3, values > 8):
        assert np.mean((low <= truth)[rows] & (truth <= high)[rows]) == pytest.approx(0.9, abs=0.05)
