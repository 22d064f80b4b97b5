"""The model card's opening sentences."""

from types import SimpleNamespace

import pytest

from tests.helpers import make_store
from udgcli.deploy.manifest import Expectation
from udgcli.evaluation.metrics import METRICS
from udgcli.report.pages.card import Card, Results


@pytest.mark.parametrize(
    ("metric", "own", "is_flattered"),
    [("accuracy", 76, True), ("accuracy", 70.01, False), ("accuracy", 65, False), ("mae", 65, True)],
)
def test_a_winner_that_looks_better_than_the_expected_score_is_explained(metric, own, is_flattered):
    expected = Expectation(metric=metric, score=70, is_nested=True, sites={"north": {metric: own}})
    results = Results(METRICS[metric], "raw", {"raw": {"north": own}}, {"raw": own}, {}, [])
    finding = Card(SimpleNamespace(expected=expected), make_store("data"), "table", results).finding()
    assert "outer hold-out" in finding[1]
    assert any("flatters" in sentence for sentence in finding) == is_flattered
