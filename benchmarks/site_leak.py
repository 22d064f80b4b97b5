"""Why SCL's HSIC term leaves the site in the semantic head, for docs/results-sites.md.

    python -m benchmarks.site_leak

Everything is measured on the sources of `site-looks`, as training goes on. No new site is read.
"""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.shared import settings_for, write_rows
from udgcli.datasets.store import TRAIN, VALIDATION, Store
from udgcli.evaluation.diagnostics import diagnose
from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.subsets import subsample
from udgcli.kinds.images.site_looks import NEW
from udgcli.losses.scl import SMALLEST_SIGMA, hsic
from udgcli.networks.modes import norm_momentum
from udgcli.stages.prepare import prepare_store
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.devices import tune_process
from udgcli.training.learner import Learner
from udgcli.training.trainer import Trainer

CPU = torch.device("cpu")
BATCHES, WEIGHTS, SEEDS = ("all", "auto"), (0, 1, 100, 1000), (0, 1)
MEASURED_STEPS = (0, 30, 100, 300)
PROBED_ROWS, MEASURED_BATCHES = 1500, 4


def probe_scores(learner: Learner, store: Store) -> dict[str, float]:
    """How well a linear probe tells the site from each head, and the digit from the semantic one."""
    sources = store.source_domains(NEW)
    train, validation = subsample(store.rows(sources, TRAIN), PROBED_ROWS, "leak"), store.rows(sources, VALIDATION)
    rows = np.concatenate([train, validation])
    fitted, scored = np.split(np.arange(len(rows)), [len(train)])
    chunks = list(learner.encoder().embed(store.samples[rows]))
    scores = {}
    for name, layer, labels in (
        ("site_from_semantic", "projection", store.index.domain),
        ("site_from_domain", "domain", store.index.domain),
        ("digit_from_semantic", "projection", store.index.label),
    ):
        fitter = LinearFitter(np.concatenate([chunk[layer] for chunk in chunks]), fitted)
        scores[name] = diagnose(fitter, fitted, scored, labels[rows])["domain_accuracy"]
    return scores


def term_sizes(trainer: Trainer, step: int) -> dict[str, float]:
    """HSIC, what it gives for unrelated rows, and the length of two unweighted terms' gradients in the backbone."""
    method, batch = trainer.method, trainer.make_batch(step)
    with norm_momentum(method, 0):
        terms = method(batch)
        with torch.no_grad():
            features = method.encode(batch.views)
            semantic, domain = (head(features)[: len(batch.rows)] for head in (method.head, method.domain_head))
    shuffled = domain[np.random.default_rng(step).permutation(len(domain))]
    sizes = {"hsic": terms["hsic"].item(), "hsic_shuffled": hsic(semantic, shuffled, "gaussian").item()}
    for name in ("semantic", "hsic"):
        gradients = torch.autograd.grad(terms[name], list(method.backbone.parameters()), retain_graph=True)
        sizes[f"{name}_gradient"] = torch.cat([gradient.flatten() for gradient in gradients]).norm().item()
    return sizes


def median_with_gradient(products: torch.Tensor) -> torch.Tensor:
    """The other reading of the paper's median heuristic, under which shrinking a head gains nothing."""
    rows, columns = torch.triu_indices(len(products), len(products), 1)
    return (2 - 2 * products[rows, columns].quantile(0.5)).clamp(min=SMALLEST_SIGMA**2).sqrt()


def run_rows(store: Store, batches: str, weight: float, seed: int) -> Iterator[dict[str, Any]]:
    settings = settings_for([f"sites_per_batch={batches}", f"lambda2={weight}"], "site-looks")
    learner = Learner(run_spec(Run("scl", NEW, seed), settings, store, CPU), store)
    trainer = Trainer(learner, store.samples, CPU)
    for step in range(settings.steps + 1):
        if step in MEASURED_STEPS:
            sizes = [term_sizes(trainer, step + offset) for offset in range(MEASURED_BATCHES)]
            values = probe_scores(learner, store) | {key: np.mean([each[key] for each in sizes]) for key in sizes[0]}
            run = {"sites_per_batch": learner.settings.sites_per_batch, "lambda2": weight, "seed": seed, "step": step}
            yield run | {key: f"{value:.4g}" for key, value in values.items()}
        if step < settings.steps:
            trainer.step(step)


if __name__ == "__main__":
    tune_process(CPU)
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        store = prepare_store(settings_for([], "site-looks"), Path(folder) / "store")
        for seed, batches, weight in product(SEEDS, BATCHES, WEIGHTS):
            rows += [row | {"sigma": "fixed"} for row in run_rows(store, batches, weight, seed)]
            write_rows("site-leak", rows)
        with patch("udgcli.losses.scl._median_distance", median_with_gradient):
            for seed, batches in product(SEEDS, BATCHES):
                rows += [row | {"sigma": "free"} for row in run_rows(store, batches, WEIGHTS[-1], seed)]
                write_rows("site-leak", rows)
