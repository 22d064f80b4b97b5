from typing import get_args

import numpy as np
import pytest
import torch

from udgcli.augment.draws import Draws
from udgcli.augment.policies import IMAGE_POLICIES, TABLE_POLICIES
from udgcli.kinds.graphs.views import GRAPH_POLICIES
from udgcli.kinds.series.views import SERIES_POLICIES
from udgcli.settings.schema import Operation
from udgcli.stages.workspace import view_summaries

EVERY_OPERATION = get_args(Operation)
ACTIVE = [name for name in IMAGE_POLICIES if name != "none"]


def draws(total, own=None, views=2):
    return Draws(np.random.default_rng(0), views, total, own or slice(0, total))


def copies(count=64):
    return torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0)).repeat(count, 1, 1, 1)


def test_the_settings_and_the_list_name_the_policies_that_exist():
    names = {*IMAGE_POLICIES, *TABLE_POLICIES, *GRAPH_POLICIES, *SERIES_POLICIES}
    assert names == set(view_summaries())
    used = {
        name
        for policy in (
            *IMAGE_POLICIES.values(),
            *TABLE_POLICIES.values(),
            *GRAPH_POLICIES.values(),
            *SERIES_POLICIES.values(),
        )
        for name in policy.operations
    }
    assert used | {"flip"} == set(EVERY_OPERATION)


@pytest.mark.parametrize("name", ACTIVE)
def test_copies_of_one_image_differ_by_row_and_by_view(name):
    images = copies()
    views = IMAGE_POLICIES[name](images, draws(64))
    # One bit and then solarization leave a black image.
    assert len(views.flatten(1).unique(dim=0)) >= (120 if name == "randaugment-domclp" else 128)
    assert 0 <= views.min() < views.max() <= 1
    assert torch.equal(images, copies())


@pytest.mark.parametrize("name", ACTIVE)
def test_a_rows_views_do_not_depend_on_how_the_batch_is_shared(name):
    images, policy = torch.rand(8, 3, 16, 16, generator=torch.Generator().manual_seed(0)), IMAGE_POLICIES[name]
    whole = policy(images, draws(8)).unflatten(0, (2, 8))
    torch.testing.assert_close(policy(images[4:], draws(8, slice(4, 8))), whole[:, 4:].flatten(0, 1))


@pytest.mark.parametrize("name", ACTIVE)
def test_each_listed_operation_acts_and_can_be_left_out(name):
    images, policy = copies() * 0.8, IMAGE_POLICIES[name].adjusted([], True, None)

    def only(*kept):
        return policy.adjusted(set(EVERY_OPERATION) - set(kept), True, None)(images, draws(64, views=1))

    torch.testing.assert_close(only(), images)
    acting = [operation for operation in EVERY_OPERATION if (only(operation) - images).abs().max() > 1e-3]
    assert set(acting) == set(policy.operations)


def test_one_style_gives_a_whole_view_the_same_colours():
    policy = IMAGE_POLICIES["general"].adjusted(["crop", "rotate", "shear", "shift", "noise", "erase"], False, None)
    first, second = policy(copies(8), draws(8), one_style=True).chunk(2)
    torch.testing.assert_close(first, first[:1].expand_as(first))
    assert not torch.allclose(first, second)


def test_swapped_cells_come_from_their_own_column_and_indicators_move_together():
    rows = torch.arange(400.0)[:, None] + torch.tensor([0, 1000, 2000])
    views = TABLE_POLICIES["table"].adjusted([], np.array([0, 1, 1]))(rows, draws(400))
    donors = views - torch.tensor([0, 1000, 2000])
    assert 0 <= donors.min() <= donors.max() < 400
    assert torch.equal(donors[:, 1], donors[:, 2])
    assert (views != rows.repeat(2, 1)).float().mean().item() == pytest.approx(0.3, abs=0.04)


def test_drift_follows_the_columns_covariance_and_ignores_their_mean():
    random = np.random.default_rng(0)
    rows = torch.from_numpy(random.normal(size=(4000, 2)) @ [[1, 2, 0], [0, 1, -1]] + 50).float()
    moves = TABLE_POLICIES["table-drift"].adjusted(["swap"], np.arange(3))(rows, draws(4000)) - rows.repeat(2, 1)
    variance_of_the_factor = 0.9**2 / 3
    torch.testing.assert_close(moves.T.cov(), variance_of_the_factor * rows.T.cov(), rtol=0.1, atol=0.02)


@pytest.mark.parametrize("name", TABLE_POLICIES)
def test_a_table_is_unchanged_once_every_operation_is_left_out(name):
    rows = torch.arange(24.0).view(8, 3)
    policy = TABLE_POLICIES[name].adjusted(EVERY_OPERATION, np.arange(3))
    assert policy.operations == []
    assert torch.equal(policy(rows, draws(8)), rows.repeat(2, 1))
