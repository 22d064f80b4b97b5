import numpy as np
import pytest

from udgcli.evaluation.metrics import METRICS
from udgcli.evaluation.selection import select

ACCURACY = METRICS["accuracy"]


def select_from(**right):
    """Each candidate is right on the first so many of each site's 100 rows."""
    outputs = {
        name: (np.arange(100) >= np.array(counts)[:, None]).ravel().astype(int) for name, counts in right.items()
    }
    rows = np.arange(len(next(iter(outputs.values()))))
    return select(outputs, 0 * rows, rows // 100, ACCURACY)


def test_the_earlier_candidate_wins_within_the_noise_and_not_beyond():
    assert select_from(simple=[80, 70, 60], complex=[90, 62, 61]).choice == "simple"
    found = select_from(simple=[80, 70, 60], complex=[85, 75, 66])
    assert (found.choice, found.site_scores["simple"]) == ("complex", {0: 80, 1: 70, 2: 60})
    assert found.expected == found.means["complex"] == pytest.approx(226 / 3)


def test_a_site_has_no_say_in_its_own_expected_score():
    found = select_from(first=[90, 50], second=[50, 80])
    assert (found.expected_by_site, found.expected, found.is_nested) == ({0: 50, 1: 50}, 50, True)


def test_choosing_among_guesses_is_not_expected_to_beat_chance():
    random, found = np.random.default_rng(0), []
    for _ in range(10):
        guesses = {str(name): random.integers(2, size=200) for name in range(20)}
        found.append(select(guesses, np.zeros(200, int), np.arange(200) % 10, ACCURACY))
    assert np.mean([own.expected for own in found]) < 52.5 < np.mean([own.means[own.choice] for own in found])


def test_one_site_says_that_its_score_chose_the_winner():
    found = select_from(simple=[60], complex=[90])
    assert (found.choice, found.expected, found.is_nested) == ("complex", 90, False)


def test_a_lower_error_is_better():
    truth = np.arange(30.0)
    assert select({"far": truth + 2, "near": truth + 1}, truth, np.arange(30) % 3, METRICS["mae"]).choice == "near"


def test_undefined_scores_stay_out_of_the_means():
    truth, auroc = np.array([0, 1, 0, 1, 1, 1]), METRICS["auroc"]
    right = np.log(np.eye(2)[truth] * 0.8 + 0.1)
    outputs = {"wrong": right[:, ::-1], "right": right}
    found = select(outputs, truth, np.arange(6) // 2, auroc)
    assert (found.site_scores["right"], found.means) == ({0: 1, 1: 1, 2: None}, {"wrong": 0, "right": 1})
    assert select(outputs, truth, truth, auroc).choice == "right"
    found = select(outputs, 0 * truth, truth, auroc)
    assert (found.choice, found.expected) == ("wrong", None)
