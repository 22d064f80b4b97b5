"""What to expect of a model at a new site."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel

from udgcli.evaluation.metrics import METRICS

# Whatever a bundle keeps of its samples sums up at least this many.
FEWEST_SAMPLES = 10
OTHER_SITES = "the smaller sites together"


def _check_metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(name)
    return name


MetricName = Annotated[str, AfterValidator(_check_metric)]


class Expectation(BaseModel):
    metric: MetricName
    score: float | None
    """The mean over the held-out sites. None where that would not be honest."""
    reason: str | None = None
    """Why there is no score."""
    constant: float | None = None
    """The score of the best constant guess."""
    is_by_site: bool
    """False where no site could be held out, and the score is from cross-validation."""
    sites: dict[str, dict[str, float | None]] = {}
    """By held-out site, its scores by metric. Sites of under ten labels are pooled."""

    def range(self, metric: str) -> tuple[float, float] | None:
        """The lowest and the highest score at a held-out site."""
        found = [score for scores in self.sites.values() if (score := scores.get(metric)) is not None]
        return (min(found), max(found)) if found else None
