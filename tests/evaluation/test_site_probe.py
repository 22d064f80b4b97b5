import numpy as np
import pytest

from udgcli.evaluation.diagnostics import diagnose
from udgcli.evaluation.linear import LinearFitter


@pytest.mark.parametrize(("look", "lowest", "highest"), [(10, 95, 100), (0, 0, 25)])
def test_sites_without_validation_rows_are_probed_on_rows_that_the_probe_never_saw(look, lowest, highest):
    random, rows, site = np.random.default_rng(0), np.arange(120), np.arange(120) // 10
    features = (look * random.normal(size=(12, 200))[site] + random.normal(size=(120, 200))).astype(np.float32)
    found = diagnose(LinearFitter(features, rows), rows, rows[:0], site)
    assert lowest <= found["domain_accuracy"] <= highest
    assert found["domain_chance"] == pytest.approx(100 / 12)
