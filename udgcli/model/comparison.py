"""Whether a model beats the best constant guess at held-out sites by more than their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.evaluation.metrics import predicted
from udgcli.model.held_out import HeldOut

ALL_ROWS = "all samples"
MOST_INTERVALS = 24
RESAMPLES, FEWEST_RESAMPLES, RESAMPLES_IN_ALL = 400, 100, 2000
CONFIDENCE = 0.95


@dataclass(frozen=True)
class SiteScore:
    name: str
    labels: int
    score: float
    constant: float
    interval: tuple[float, float] | None
    """95%, over its samples. Only the largest sites have one."""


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
        if all(map(self._is_clearly_ahead, self.sites)):
            return True
        if len(gains) < 2:
            return False
        return bool(gains.mean() > stdtrit(len(gains) - 1, CONFIDENCE) * gains.std(ddof=1) / np.sqrt(len(gains)))

    @property
    def is_ahead(self) -> bool:
        """Whether its mean lead at these very sites is more than their samples' noise, whatever the next may bring."""
        reaches = [np.ptp(site.interval) / 2 for site in self.sites if site.interval]
        if len(reaches) < 2:
            return False
        return bool(self.gains.mean() > np.sqrt(np.mean(np.square(reaches)) / len(self.sites)))

    def _is_clearly_ahead(self, site: SiteScore) -> bool:
        sign = self.held_out.problem.metric.sign
        return all(sign * (end - site.constant) > 0 for end in site.interval or [site.score])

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
            interval = None
            if len(found) < MOST_INTERVALS:
                interval = metric.interval(truth[rows], answers[rows], resamples=resamples)
            found.append(SiteScore(name, len(rows), score, constant, interval))
        return found
