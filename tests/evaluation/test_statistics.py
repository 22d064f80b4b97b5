import numpy as np
import pytest
from scipy import stats

from udgcli.evaluation.statistics import holm, paired, sampling_interval

# Student's (1908) sleep data: the second drug's extra hours minus the first's.
SLEEP = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]


def test_students_worked_example():
    found = paired(SLEEP)
    assert (found.seeds, found.note) == (10, "")
    assert (found.difference, found.ci_low, found.ci_high) == pytest.approx((1.58, 0.7001142, 2.4598858))
    assert found.t_test_p == pytest.approx(0.002833, abs=1e-6)
    # Nine differences, all positive: 2 of the 512 patterns of signs are as extreme.
    assert found.wilcoxon_p == pytest.approx(2 / 512)


def test_darwins_worked_example():
    assert paired([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75]).wilcoxon_p == pytest.approx(0.04125977)


@pytest.mark.parametrize("seed", range(6))
def test_tied_differences_agree_with_trying_every_sign(seed):
    values = np.random.default_rng(seed).choice([-2, -1, 1, 2, 3], 7)
    assert paired(values).wilcoxon_p == pytest.approx(stats.wilcoxon(values, method=stats.PermutationMethod()).pvalue)


@pytest.mark.parametrize(
    ("differences", "note"),
    [([], "no seed"), ([2.0], "one seed"), ([0, 0, 0], "same difference"), ([0.1 + 0.2, 0.3], "same difference")],
)
def test_no_interval_is_made_up(differences, note):
    found = paired(differences)
    assert (found.ci_low, found.ci_high, found.t_test_p) == (None, None, None)
    assert note in found.note


def test_three_seeds_are_too_few_for_wilcoxon():
    found = paired([5, 6, 7])
    assert found.wilcoxon_p == 0.25
    assert "needs 6 seeds" in found.note


def test_holm_steps_down_and_never_falls():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_wilsons_interval_matches_newcombes_examples():
    assert sampling_interval(100 * 81 / 263, 263) == pytest.approx((25.53, 36.62), abs=0.01)
    assert sampling_interval(0, 20) == pytest.approx((0, 16.11), abs=0.01)
