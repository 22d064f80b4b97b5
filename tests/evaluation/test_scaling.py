import numpy as np
import pytest
import torch

from udgcli.datasets.store import Column
from udgcli.kinds.tables.scaling import TableScaling, fit_scaling
from udgcli.settings.evaluation import ScalingSettings


def scaled(table, kinds=None, **settings):
    table = np.asarray(table, np.float32)
    columns = [Column(name="x", kind=kind) for kind in kinds or ["number"] * table.shape[1]]
    scaling = fit_scaling(table, np.arange(len(table)), columns, ScalingSettings(**settings))
    stored = TableScaling.model_validate_json(scaling.model_dump_json())
    np.testing.assert_allclose(stored.module()(torch.from_numpy(table)), stored(table), atol=1e-5)
    return stored(table)


@pytest.mark.parametrize(("imputation", "typical"), [("median", np.nanmedian), ("mean", np.nanmean)])
def test_blocks_give_each_columns_own_standard_scores(imputation, typical, monkeypatch):
    monkeypatch.setattr("udgcli.kinds.tables.scaling.CELLS_IN_MEMORY", 300)
    random = np.random.default_rng(0)
    table = np.where(random.random((40, 30)) < 0.1, np.nan, random.exponential(np.arange(1, 31), (40, 30)))
    expected = (np.where(np.isnan(table), typical(table, 0), table) - np.nanmean(table, 0)) / np.nanstd(table, 0)
    found = scaled(np.c_[np.ones(40), table, np.full(40, np.nan)], imputation=imputation)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_squashing_survives_a_wild_cell():
    column = np.r_[np.random.default_rng(0).normal(size=500), 1e6, np.nan][:, None]
    clipped, squashed = (scaled(column, outliers=way, imputation="mean")[:, 0] for way in ("clip", "squash"))
    assert clipped[:500].std() < 0.001 < 0.5 < squashed[:500].std()
    assert np.corrcoef(squashed[:500], column[:500, 0])[0, 1] > 0.99
    assert squashed[-1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("outliers", ["clip", "squash"])
def test_indicators_mark_categories_and_missing_numbers(outliers):
    table = [[1, 0, 5, -2], [np.nan, 1, 5, -1], [3, np.nan, np.nan, -2], [2, 1, 5, -1]]
    found = scaled(table, ["number", "category", "number", "number"], missing_indicators=True, outliers=outliers)
    expected = [[0, 1, 0, 0, -1], [1, 0, 1, 0, 1], [0, 0, 0, 1, -1], [0, 0, 1, 0, 1]]
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-6)
