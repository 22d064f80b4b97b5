"""Batches from a few sites, and DomCLP's prototypes where there are many."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from tests.helpers import make_store, make_trainer, run_steps, same_state
from udgcli.losses.prototypes import concentrations, prototype_loss
from udgcli.stages.resolve import SITES_PER_BATCH
from udgcli.training.batches import batch_order


def batches(sizes, batch_size, sites, steps, balanced=False):
    domains = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    order = batch_order(0, batch_size, domains, sites, balanced)
    return domains, np.stack([order.rows(step) for step in range(steps)])


def test_a_batch_has_equal_shares_of_its_sites_in_each_half():
    domains, rows = batches([30] * 200, 24, 3, 20)
    for half in rows.reshape(-1, 12):
        assert np.unique(domains[half], return_counts=True)[1].tolist() == [4, 4, 4]


@pytest.mark.parametrize("sizes", [[1] * 40, [3] * 40, [100] + [1] * 12, [2] * 8])
def test_small_sites_fill_a_batch_without_repeating_a_row(sizes):
    _, rows = batches(sizes, 16, 2, 30)
    assert {len(set(batch)) for batch in rows} == {16}


UNEVEN = [40] * 10 + [10] * 10 + [2] * 10


def test_rows_of_large_and_small_sites_come_about_equally_often():
    domains, rows = batches(UNEVEN, 8, 2, 2000)
    visits = np.bincount(domains[rows].ravel() // 10) / [400, 100, 20]
    assert visits.max() < 1.4 * visits.min()


def test_balanced_batches_visit_large_and_small_sites_equally_often():
    domains, rows = batches(UNEVEN, 8, 2, 1000, balanced=True)
    visits = np.bincount(np.concatenate([np.unique(domains[batch]) for batch in rows]) // 10)
    assert visits.max() < 1.2 * visits.min()


@pytest.mark.parametrize(
    ("method", "sites", "change", "expected"),
    [
        ("domclp", 11, "auto", SITES_PER_BATCH),
        ("scl", 11, "auto", SITES_PER_BATCH),
        ("scl", 10, "auto", None),
        ("scl", 11, "all", None),
        ("simclr", 11, "auto", None),
        ("naive-scl", 11, "auto", None),
        ("simclr", 11, "4", 4),
        ("simclr", 4, "4", None),
    ],
)
def test_who_gets_batches_from_a_few_sites(method, sites, change, expected, tmp_path):
    store = make_store(tmp_path, (12,) * sites, (6,))
    trainer = make_trainer(store, method, f"sites_per_batch={change}")
    batch = trainer.make_batch(0)
    if expected:
        assert len(batch.domains.unique()) == expected
    else:
        assert torch.equal(batch.rows, make_trainer(store, "simclr").make_batch(0).rows)


def test_a_run_with_many_small_sites_resumes_exactly(tmp_path):
    store = make_store(tmp_path, (1, 2, 3, 9) * 5, (6,))
    whole, stopped, resumed = (make_trainer(store, "domclp", "domclp.warmup=0") for _ in range(3))
    assert run_steps(whole)["loss"].isfinite()
    run_steps(stopped, stop=2)
    resumed.load_state_dict(stopped.state_dict())
    run_steps(resumed, start=2)
    assert same_state(whole.method, resumed.method)


def test_sites_that_are_clustered_together_each_get_a_k_means_solution(tmp_path):
    store = make_store(tmp_path, (1, 3, 8, 20) * 20, (6,))
    trainer = make_trainer(store, "domclp", "domclp.clusters=[4]", "domclp.warmup=0")
    method = trainer.method.eval()
    embeddings = normalize(trainer.data.embed(lambda samples: method.project(method.backbone(samples))))
    with torch.no_grad():
        method.start_step(0, trainer.data)
    for domain in range(80):
        is_own = torch.from_numpy(trainer.data.domains == domain)
        points, cluster = embeddings[is_own], method.cluster[0, is_own]
        count = min(4, len(points))
        means = torch.stack([points[cluster == number].mean(0) for number in range(count)])
        assert torch.equal(torch.cdist(points, means).argmin(1), cluster)
        torch.testing.assert_close(method.prototypes[0, domain, :count], normalize(means))
        phi = concentrations((points - normalize(means)[cluster]).norm(dim=1), cluster, count)
        torch.testing.assert_close(method.phi[0, domain], torch.cat([phi, torch.zeros(4 - count)]), atol=1e-4, rtol=0)


def test_the_prototype_loss_ignores_the_sites_that_are_not_in_the_batch():
    torch.manual_seed(0)
    embeddings, prototypes, phi = torch.randn(6, 8), torch.randn(100, 5, 8), torch.rand(100, 5) + 0.1
    domains, cluster = torch.arange(6) % 3, torch.arange(6) % 5
    among_few = prototype_loss(embeddings, prototypes[:3], phi[:3], domains, cluster)
    torch.testing.assert_close(prototype_loss(embeddings, prototypes, phi, domains, cluster), among_few)
