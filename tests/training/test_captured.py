"""`compile: graphs` on the CPU. The traced graphs run as they are, since generating their code takes minutes."""

import numpy as np
import pytest
import torch
from torch._dynamo import lookup_backend

from tests.helpers import make_store, make_trainer, run_steps
from udgcli.augment.draws import Draws
from udgcli.augment.policies import IMAGE_POLICIES
from udgcli.training.captured import _Tape


@pytest.fixture
def graphs(monkeypatch):
    traced, compile = [], torch.compile

    def backend(graph, inputs):
        traced.append(graph)
        # MPS has no float64.
        assert torch.float64 not in [getattr(each, "dtype", None) for each in inputs]
        return lookup_backend("aot_eager")(graph, inputs)

    monkeypatch.setattr(torch, "compile", lambda function, mode, **given: compile(function, backend=backend, **given))
    return traced


def weights(trainer):
    return torch.cat([tensor.detach().flatten() for tensor in trainer.method.parameters()])


@pytest.mark.parametrize(
    ("method", "changes", "phases"),
    [
        ("simclr", "augment=randaugment randaugment_operations=2", 1),
        ("scl", "augment=photo backbone=edge_cnn discover_domains=2", 1),
        ("domclp", "augment=randaugment-domclp randaugment_operations=1 local_crops=2 domclp.warmup=0", 1),
        ("domclp", "domclp.warmup=0.02", 2),
    ],
)
def test_a_step_is_one_graph_for_100_steps_and_equals_the_eager_one(method, changes, phases, graphs, tmp_path):
    store = make_store(tmp_path, shape=(3, 16, 16))
    common = "steps=100 backbone=paper_cnn batch_size=8 optimizer=sgd domclp.cluster_steps=40 domclp.clusters=[3]"
    eager, captured = (
        make_trainer(store, method, *f"{common} {changes} compile={mode}".split()) for mode in ("false", "graphs")
    )
    before = weights(eager)
    for step in range(4):
        torch.testing.assert_close(captured.step(step), eager.step(step), atol=1e-3, rtol=1e-3)
    assert torch.dist(weights(captured), weights(eager)) < 0.05 * torch.dist(before, weights(eager))
    assert run_steps(captured, 4)["loss"].isfinite()
    assert len(graphs) == phases


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", IMAGE_POLICIES)
def test_views_of_fixed_shape_equal_those_that_pick_rows(name, channels):
    policy = IMAGE_POLICIES[name].adjusted(["shear"], True, None)
    images = torch.rand(64, channels, 16, 16, generator=torch.Generator().manual_seed(0))
    tape = _Tape(torch.from_numpy(np.random.default_rng(0).random(20_000, np.float32)))
    fixed, picked = (policy(images, Draws(source, 2, 64, slice(0, 64))) for source in (tape, np.random.default_rng(0)))
    # Rounding moves a few pixels across a threshold.
    assert ((fixed - picked).abs() > 1e-3).float().mean() < 0.005


@pytest.mark.parametrize("name", IMAGE_POLICIES)
def test_views_of_fixed_shape_need_nothing_from_the_host(name):
    images, tape = torch.empty(4, 3, 16, 16, device="meta"), _Tape(torch.empty(2000, device="meta"))
    assert IMAGE_POLICIES[name](images, Draws(tape, 2, 4, slice(0, 4))).shape == (8, 3, 16, 16)


@pytest.mark.parametrize(("method", "shape"), [("moco", (1, 16, 16)), ("simclr-bss", (1, 16, 16)), ("scl", (6,))])
def test_what_cannot_be_captured_runs_uncompiled(method, shape, tmp_path):
    trainer = make_trainer(make_store(tmp_path, shape=shape), method, "compile=graphs")
    assert trainer.settings.compile is False
    assert trainer.step(0)["loss"].isfinite()
