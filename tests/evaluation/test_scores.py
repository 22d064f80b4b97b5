import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from udgcli.evaluation.metrics import METRICS
from udgcli.evaluation.tasks import TASKS, widen

CLASSES, NUMBERS = TASKS["classification"], TASKS["regression"]


def calibrated(count, classes, seed=0):
    """Truth drawn from the very probabilities, which have ties."""
    random = np.random.default_rng(seed)
    outputs = log_softmax(random.integers(0, 4, (count, classes)).astype(float), axis=1).round(12)
    return (outputs + random.gumbel(size=outputs.shape)).argmax(1), outputs


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_of_classes_match_scikit_learn(classes):
    truth, outputs = calibrated(300, classes)
    shares, guesses = np.exp(outputs), outputs.argmax(1)
    gaps = 0
    for code, own in enumerate(shares.T):
        rate, mean = calibration_curve(truth == code, own, n_bins=15)
        counts = np.histogram(own, np.linspace(0, 1, 16))[0]
        gaps += np.average(abs(rate - mean), weights=counts[counts > 0])
    assert CLASSES.scores(truth, outputs) == pytest.approx(
        {
            "accuracy": 100 * metrics.accuracy_score(truth, guesses),
            "balanced_accuracy": 100 * metrics.balanced_accuracy_score(truth, guesses),
            "auroc": metrics.roc_auc_score(truth, shares if classes > 2 else shares[:, 1], multi_class="ovr"),
            "f1": metrics.f1_score(truth, guesses, average="macro"),
            "calibration_error": gaps / 2,
        },
        abs=1e-9,
    )


def test_a_site_may_lack_a_class_and_have_one_that_the_probe_lacks():
    truth, outputs = calibrated(200, 3)
    truth[truth == 1], outputs = 3, widen(outputs, np.arange(3), 4)
    areas = [metrics.roc_auc_score(truth == code, np.exp(outputs[:, code])) for code in (0, 2, 3)]
    assert METRICS["auroc"](truth, outputs) == pytest.approx(np.mean(areas))
    assert METRICS["f1"](truth, outputs) == pytest.approx(metrics.f1_score(truth, outputs.argmax(1), average="macro"))


def test_scores_of_numbers_match_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(5, 2, (2, 50))
    oracles = {"mae": metrics.mean_absolute_error, "rmse": metrics.root_mean_squared_error, "r2": metrics.r2_score}
    expected = {name: oracle(truth, truth + noise) for name, oracle in oracles.items()}
    assert NUMBERS.scores(truth, truth + noise) == pytest.approx(expected)


@pytest.mark.parametrize("count", [500, 10_000])
def test_an_interval_has_the_width_of_the_standard_error(count):
    errors = np.random.default_rng(0).exponential(size=count)
    low, high = METRICS["mae"].interval(errors, np.zeros(count))
    assert low < errors.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * errors.std() / count**0.5, rel=0.15)
    assert METRICS["mae"].interval(errors[:1], np.zeros(1)) is None


def test_the_temperature_undoes_overconfidence():
    truth, outputs = calibrated(4000, 3)
    sharpened = widen(log_softmax(3 * outputs, axis=1), np.arange(3), 4)
    truth[:5] = 3
    assert CLASSES.calibrate(truth, sharpened)["temperature"] == pytest.approx(3, rel=0.05)


def test_a_few_right_answers_do_not_give_certainty():
    outputs = np.log([[0.7, 0.3]] * 4)
    temperature = CLASSES.calibrate(np.zeros(4, int), outputs)["temperature"]
    assert np.exp(log_softmax(outputs[0] / temperature))[0] == pytest.approx(5 / 6, abs=1e-3)


@pytest.mark.parametrize("count", [3, 19])
def test_intervals_cover_nine_new_values_in_ten(count):
    draws, zeros = np.random.default_rng(0).normal(size=(1500, count + 1)), np.zeros(count)
    is_inside = [abs(draw[0]) <= NUMBERS.calibrate(draw[1:], zeros)["margin"] for draw in draws]
    assert np.mean(is_inside) == pytest.approx(0.9, abs=0.025)
