"""SCL's and DomCLP's losses against loops over their formulas, and SimCLR's against lightly."""

import itertools
import math
import statistics

import pytest
import torch
from lightly.loss import NTXentLoss

from tests.helpers import near
from udgcli.losses.contrastive import domain_wise_loss, simclr_loss
from udgcli.losses.prototypes import concentrations, prototype_loss, prototype_mixup_loss
from udgcli.losses.scl import domain_loss, hsic, semantic_loss

KERNELS = ["gaussian", "laplacian", "linear", "polynomial", "sigmoid"]
DOMAINS = torch.tensor([0, 0, 1, 1, 1, 2, 0])


def vectors(seed, *shape):
    values = torch.randn(*(shape or (7, 5)), dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return values / values.norm(dim=-1, keepdim=True)


def affinity(a, b, temperature):
    return math.exp(a @ b / temperature)


@pytest.mark.parametrize("temperature", [0.07, 0.5])
def test_scl_contrast_matches_the_formulas(temperature):
    first, second = vectors(0), vectors(1)
    semantic, domain = [], []
    for i in range(7):
        row = [affinity(first[i], second[i] if j == i else first[j], temperature) for j in range(7)]
        semantic.append(-math.log(row[i] / sum(row)))
        domain.append(-math.log(sum(row[j] for j in range(7) if DOMAINS[j] == DOMAINS[i]) / sum(row)))
    assert semantic_loss(3 * first, second, temperature) == near(statistics.mean(semantic))
    assert domain_loss(first, 2 * second, DOMAINS, temperature) == near(statistics.mean(domain))


def test_rows_of_unknown_domain_leave_the_domain_loss():
    first, second, known = vectors(0), vectors(1), torch.tensor([1, 1, 0, 1, 1, 0, 1], dtype=torch.bool)
    expected = domain_loss(first[known], second[known], DOMAINS[known], 0.1)
    assert domain_loss(first, second, DOMAINS, 0.1, known) == near(expected)
    assert domain_loss(first, second, DOMAINS, 0.1, known & False) == 0


@pytest.mark.parametrize("rows", [2, 4, 7])
@pytest.mark.parametrize("kernel", KERNELS)
def test_hsic_is_the_trace_of_centred_gram_matrices(kernel, rows):
    def gram(points):
        sigma = statistics.median(float((a - b).norm()) for a, b in itertools.combinations(points, 2))
        formula = {
            "gaussian": lambda a, b: math.exp(-((a - b).norm() ** 2) / (2 * sigma**2)),
            "laplacian": lambda a, b: math.exp(-(a - b).norm() / sigma),
            "linear": lambda a, b: a @ b,
            "polynomial": lambda a, b: (1 + a @ b) ** 2,
            "sigmoid": lambda a, b: math.tanh(a @ b),
        }[kernel]
        return torch.tensor([[formula(a, b) for b in points] for a in points], dtype=torch.float64)

    first, second = vectors(2, rows, 5), vectors(3, rows, 5)
    centring = torch.eye(rows, dtype=torch.float64) - 1 / rows
    expected = torch.trace(gram(first) @ centring @ gram(second) @ centring) / (rows - 1) ** 2
    assert hsic(first, second, kernel) == near(expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_hsic_of_identical_rows_is_zero_with_a_finite_gradient(kernel):
    rows = torch.ones(6, 4, requires_grad=True)
    loss = hsic(rows, vectors(0, 6, 4).float(), kernel)
    loss.backward()
    assert abs(loss.item()) < 1e-5
    assert rows.grad.isfinite().all()


def test_hsic_has_the_gradient_of_the_papers_equation():
    def gram(rows):
        points = rows / rows.norm(dim=1, keepdim=True)
        sigma = torch.pdist(points.detach()).quantile(0.5)
        return (-(points[:, None] - points).square().sum(2) / (2 * sigma**2)).exp()

    both = [vectors(seed, 8, 5).requires_grad_() for seed in (2, 3)]
    centring = torch.eye(8, dtype=torch.float64) - 1 / 8
    expected = torch.trace(gram(both[0]) @ centring @ gram(both[1]) @ centring) / 7**2
    torch.testing.assert_close(torch.autograd.grad(hsic(*both, "gaussian"), both), torch.autograd.grad(expected, both))


@pytest.mark.parametrize("temperature", [0.07, 0.5])
def test_simclr_matches_lightly(temperature):
    first, second = vectors(0).float(), vectors(1).float()
    assert simclr_loss(first, second, temperature) == near(NTXentLoss(temperature)(first, second), rel=1e-5)


def test_simclr_of_equal_embeddings_is_the_log_of_the_other_views():
    assert simclr_loss(torch.ones(5, 3), torch.ones(5, 3), 0.3) == near(math.log(9))


def test_domain_wise_contrast_is_simclr_within_each_domain():
    first, second = vectors(0), vectors(1)
    groups = [DOMAINS == domain for domain in range(3)]  # noqa: SIM300
    expected = sum(rows.sum() * NTXentLoss(0.1)(first[rows], second[rows]) for rows in groups) / 7
    assert domain_wise_loss(first, second, DOMAINS, 0.1) == near(expected)


def test_prototype_contrast_uses_the_filled_slots_of_the_rows_own_domain():
    embeddings, prototypes = vectors(0), vectors(1, 3, 3, 5)
    phi = torch.tensor([[0.1, 0.2, 0.3], [0.25, 0.15, 0], [0.2, 0, 0]], dtype=torch.float64)
    cluster, losses = torch.tensor([2, 0, 1, 0, 1, 0, 1]), []
    for row, domain, own in zip(embeddings, DOMAINS, cluster, strict=True):
        scores = [affinity(row, p, width) for p, width in zip(prototypes[domain], phi[domain], strict=True) if width]
        losses.append(-math.log(scores[own] / sum(scores)))
    assert prototype_loss(embeddings, prototypes, phi, DOMAINS, cluster) == near(statistics.mean(losses))


def test_prototype_mixup_measures_the_distance_to_the_unscaled_blend():
    mixed, own, partner = vectors(0), vectors(1), torch.tensor([3, 0, 6, 1, 2, 4, 5])
    blends = [0.7 * own[i] + 0.3 * own[j] for i, j in enumerate(partner)]
    distances = [float((blend - z).norm()) for blend, z in zip(blends, mixed, strict=True)]
    cosines = [float(blend @ z / blend.norm()) for blend, z in zip(blends, mixed, strict=True)]
    assert prototype_mixup_loss(mixed, own, partner, 0.7) == near(statistics.mean(distances))
    assert prototype_mixup_loss(mixed, own, partner, 0.7, "cosine") == near(-statistics.mean(cosines))


def test_concentrations_follow_the_worked_example():
    phi = concentrations(torch.tensor([0.1, 0.3, 0.6, 0.6, 0.6, 0.0]), torch.tensor([0, 0, 1, 1, 1, 2]), 3)
    tight, loose = 0.2 / math.log(12), 0.6 / math.log(13)
    # The lone member takes the largest phi, and the smallest rises to the 10th percentile.
    clipped = torch.tensor([tight + 0.2 * (loose - tight), loose, loose])
    torch.testing.assert_close(phi, 0.2 * clipped / clipped.mean())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_temperature_of_a_hundredth_stays_finite_in_half_precision(dtype):
    first, second = (vectors(seed).to(dtype).requires_grad_() for seed in (0, 1))
    with torch.autocast("cpu", dtype):
        losses = [
            simclr_loss(first, second, 0.01),
            semantic_loss(first, second, 0.01),
            domain_loss(first, second, DOMAINS, 0.01),
            domain_wise_loss(first, second, DOMAINS, 0.01),
        ]
    sum(losses).backward()
    assert losses[0].item() == near(simclr_loss(first.double(), second.double(), 0.01).item(), rel=1e-4)
    assert torch.stack(losses).isfinite().all()
    assert first.grad.isfinite().all()
