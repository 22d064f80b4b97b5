import math

import pytest
import torch
from lightly.loss import NegativeCosineSimilarity, NTXentLoss, SwaVLoss
from torch.nn.functional import normalize

from tests.helpers import near
from udgcli.losses import adversarial
from udgcli.losses.banks import adco_bank_gradient, adco_loss, darling_loss
from udgcli.losses.contrastive import byol_loss, info_nce
from udgcli.losses.neighbours import find_neighbours, neighbour_loss
from udgcli.losses.swav import sinkhorn, swav_loss


def vectors(seed, *shape):
    return normalize(torch.randn(*shape, generator=torch.Generator().manual_seed(seed)), dim=-1)


def at_degrees(*angles):
    radians = torch.tensor(angles).deg2rad()
    return torch.stack([radians.cos(), radians.sin()], dim=1)


def test_contrast_against_a_queue_matches_lightly():
    queries, keys, queue = vectors(0, 6, 8), vectors(1, 6, 8), vectors(2, 12, 8)
    oracle = NTXentLoss(0.2, memory_bank_size=(12, 8))
    oracle.memory_bank(queue, update=True)
    assert info_nce(queries, keys, queue, 0.2).mean() == near(oracle(queries, keys), rel=1e-5)


def test_byol_is_0_for_parallel_and_4_for_opposite_vectors_and_matches_lightly():
    first, second = vectors(0, 6, 8), vectors(1, 6, 8)
    assert byol_loss(first, 3 * first) == near(0, abs=1e-6)
    assert byol_loss(first, -first) == near(4)
    assert byol_loss(first, second) == near(2 + 2 * NegativeCosineSimilarity()(first, second))


def test_sinkhorn_rows_sum_to_one_and_columns_approach_an_equal_share():
    scores = vectors(0, 24, 8) @ vectors(1, 6, 8).T
    torch.testing.assert_close(sinkhorn(scores, 0.001).sum(1), torch.ones(24))
    torch.testing.assert_close(sinkhorn(scores, 0.05, 500).sum(0), torch.full((6,), 4.0), atol=1e-2, rtol=0)


@pytest.mark.parametrize("queued", [None, vectors(2, 2, 9, 8)])
def test_swav_matches_lightly(queued):
    views, prototypes = vectors(0, 2, 12, 8), vectors(1, 5, 8)
    queue_scores = None if queued is None else list(queued @ prototypes.T)
    expected = SwaVLoss(temperature=0.1, sinkhorn_epsilon=0.05)(list(views @ prototypes.T), [], queue_scores)
    assert swav_loss(views, prototypes, 0.1, 0.05, queued) == near(expected, rel=1e-4)


def test_adco_bank_gradient_is_autograds_and_raises_the_loss():
    queries, keys = vectors(0, 6, 8).double(), vectors(1, 6, 8).double()
    bank = (vectors(2, 10, 8).double() * torch.arange(1, 11)[:, None]).requires_grad_()
    loss = adco_loss(queries, keys, bank, 0.02)
    gradient = adco_bank_gradient(queries, keys, bank.detach(), 0.02)
    torch.testing.assert_close(gradient, torch.autograd.grad(loss, bank)[0])
    assert adco_loss(queries, keys, bank + 1e-3 * gradient, 0.02) > loss


def test_darling_with_a_certain_domain_uses_that_bank_alone():
    queries, keys, banks = vectors(0, 6, 8), vectors(1, 6, 8), vectors(2, 3, 10, 8).requires_grad_()
    loss = darling_loss(queries, keys, banks, torch.tensor([0.0, 1.0, 0.0]).expand(6, 3).log(), 0.2)
    loss.backward()
    assert loss.item() == near(info_nce(queries, keys, banks[1], 0.2).mean().item())
    assert banks.grad[1].abs().sum() > 0
    assert not banks.grad[[0, 2]].any()


@pytest.mark.parametrize(
    ("second_view", "mate", "expected"),
    [(40.0, -40.0, -40.0), (6.0, -40.0, 5.0), (40.0, 8.0, 5.0)],
    ids=["no witness", "the second view agrees", "the mate agrees"],
)
def test_dn2a_takes_a_foreign_neighbour_only_with_a_witness(second_view, mate, expected):
    # The entry at 0 degrees is the nearest of all, but shares the row's domain; the one at 1 is an empty slot.
    support, support_domains = at_degrees(0.0, 1.0, 5.0, 45.0, -45.0), torch.tensor([0, -1, 1, 1, 2])
    first, second = at_degrees(0.0, mate), at_degrees(second_view, mate)
    neighbours, found = find_neighbours(first, second, torch.tensor([0, 0]), support, support_domains, 1)
    assert found[0]
    torch.testing.assert_close(neighbours[0], at_degrees(expected)[0])


def test_dn2a_needs_a_cycle_within_the_domain():
    first, nobody = at_degrees(0.0, 30.0, 35.0), torch.tensor([-1])
    neighbours, found = find_neighbours(first, first, torch.zeros(3, dtype=torch.long), at_degrees(0.0), nobody, 1)
    assert found.tolist() == [False, True, True]
    assert neighbour_loss(neighbours, found & False, first, 0.1) == 0


def test_a_critic_that_says_nothing_gives_two_log_two():
    zeros = torch.zeros(5)
    assert adversarial.jensen_shannon_loss(zeros, zeros, zeros == 0) == near(2 * math.log(2))


def test_gradient_reversal_changes_the_gradient_alone():
    values = torch.ones(3, requires_grad=True)
    reversed_values = adversarial.reverse_gradient(values, lambda: 0.5)
    reversed_values.sum().backward()
    assert reversed_values.tolist() == [1, 1, 1]
    assert values.grad.tolist() == [-0.5] * 3


def test_ddm_prefix_loss_matches_its_formula_and_skips_lone_anchors():
    prefixes, domains = vectors(0, 5, 4), [0, 0, 1, 1, 2]
    scores, losses = (prefixes @ prefixes.T / 0.5).exp(), []
    for i in range(4):
        own = sum(scores[i, j] for j in range(5) if j != i and domains[j] == domains[i])
        losses.append(-math.log(own / sum(scores[i, j] for j in range(5) if domains[j] != domains[i])))
    assert adversarial.domain_prefix_loss(prefixes, torch.tensor(domains), 0.5) == near(sum(losses) / 4, rel=1e-5)


def test_gradient_penalty_of_a_linear_critic():
    assert adversarial.gradient_penalty(lambda x: x @ torch.tensor([3.0, 4.0]), torch.ones(4, 2), None) == 16


def test_confusion_is_least_when_all_views_are_alike():
    alike = adversarial.confusion_loss(torch.ones(4, 3), torch.ones(4, 3), 0.2)
    assert alike == near(math.log(7))
    assert adversarial.confusion_loss(vectors(0, 4, 3), vectors(1, 4, 3), 0.2) > alike
