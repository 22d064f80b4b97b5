"""Whether a model beats the best constant guess at held-out sites by more than their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.evaluation.metrics import MOST_RESAMPLED_ROWS, Metric, predicted
from udgcli.model.held_out import HeldOut

ALL_ROWS = "all samples"
MOST_INTERVALS = 24
RESAMPLES, FEWEST_RESAMPLES, RESAMPLES_IN_ALL = 400, 100, 2000
CONFIDENCE = 0.95
# In standard errors.
CLEAR = 2


@dataclass(frozen=True)
class SiteScore:
    name: str
    labels: int
    score: float
    constant: float
    interval: tuple[float, float] | None
    """95%, over its samples. Only the largest sites have one."""
    noise: float | None
    """The standard error of its lead over the constant, for the same sites."""


@dataclass(frozen=True)
class Comparison:
    held_out: HeldOut

    @cached_property
    def sites(self) -> list[SiteScore]:
        """From the largest. Where no site has a score of its own, one entry stands for all the rows."""
        return self._scores(self.held_out.sites) or self._scores({ALL_ROWS: np.arange(len(self.held_out.rows))})

    @property
    def gains(self) -> np.ndarray:
        """How far the model is ahead of the constant at each site."""
        return self.held_out.problem.metric.sign * np.array([site.score - site.constant for site in self.sites])

    @property
    def is_better(self) -> bool:
        """By a one-sided t-test over the sites. That cannot judge very few, so a clear lead at each one counts too."""
        from scipy.special import stdtrit

        gains = self.gains
        if not len(gains):
            return False
        if all(gain > CLEAR * (site.noise or 0) for gain, site in zip(gains, self.sites, strict=True)):
            return self.is_ahead
        if len(gains) < 2:
            return False
        # A few sites can agree by chance more closely than their samples allow.
        noise = max(gains.std(ddof=1) / np.sqrt(len(gains)), self._sample_noise)
        return bool(gains.mean() > stdtrit(len(gains) - 1, CONFIDENCE) * noise)

    @property
    def is_ahead(self) -> bool:
        """Whether its mean lead at these very sites is more than their samples' noise, whatever the next may bring."""
        return bool(self.sites) and bool(self.gains.mean() > CLEAR * self._sample_noise)

    @property
    def _sample_noise(self) -> float:
        """The standard error of the mean lead, if the sites themselves were fixed."""
        variances = [site.noise**2 for site in self.sites if site.noise is not None]
        return float(np.sqrt(np.mean(variances) / len(self.sites)))

    def _scores(self, sites: dict[str, np.ndarray]) -> list[SiteScore]:
        held_out, metric = self.held_out, self.held_out.problem.metric
        truth, answers = held_out.truth, held_out.answers
        guesses = held_out.constant.answers(len(truth))
        if metric.reads == "predictions":
            answers = predicted(answers, held_out.calibration.shift)
        resamples = int(np.clip(RESAMPLES_IN_ALL // max(1, len(sites)), FEWEST_RESAMPLES, RESAMPLES))
        found: list[SiteScore] = []
        for name, rows in sorted(sites.items(), key=lambda site: -len(site[1])):
            score, constant = metric(truth[rows], answers[rows]), metric(truth[rows], guesses[rows])
            if score is None or constant is None:
                continue
            interval, noise = None, None
            if len(found) < MOST_INTERVALS:
                interval = metric.interval(truth[rows], answers[rows], resamples=resamples)
                noise = _noise_of_lead(metric, truth[rows], answers[rows], guesses[rows], resamples // 4)
            found.append(SiteScore(name, len(rows), score, constant, interval, noise))
        return found


def _noise_of_lead(
    metric: Metric, truth: np.ndarray, answers: np.ndarray, guesses: np.ndarray, resamples: int
) -> float:
    """By a bootstrap that scores both on the same rows."""
    random, size, leads = np.random.default_rng(0), min(len(truth), MOST_RESAMPLED_ROWS), []
    for rows in random.integers(len(truth), size=(resamples, size)):
        score, constant = metric(truth[rows], answers[rows]), metric(truth[rows], guesses[rows])
        if score is not None and constant is not None:
            leads.append(score - constant)
    return float(np.std(leads) * np.sqrt(size / len(truth))) if leads else np.inf
