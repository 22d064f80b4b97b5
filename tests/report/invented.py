"""A study with chosen scores, and no training behind it."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from udgcli.datasets.store import Index, Store, StoreMeta
from udgcli.records import Diagnostics, Probed, Recipe, Trained
from udgcli.report.pages.grid.study import RunResult, Study
from udgcli.settings.loading import build_settings

HEADLINE = {"features": "projection", "probe": "linear", "label_fraction": 1.0}
RECIPE = Recipe(
    backbone="mlp", pretrained=False, augment="none", max_rotation=15, learning_rate=0.1, steps=1, batch_size=16,
    precision="float32", features="projection",
)  # fmt: skip


def invent(ood, sizes=None, dataset="images", classes="ab", operations=(), missing=()):
    """`ood[method][target]` lists an accuracy for each seed. ID is always 90, and validation 100 minus OOD."""
    sizes = sizes or dict.fromkeys("xyz", 1000)
    first = next(iter(ood.values()))
    seeds = range(len(next(iter(first.values()))))
    settings = build_settings({"methods": list(ood), "targets": list(first), "seeds": list(seeds)})
    meta = StoreMeta(
        kind="images", dataset=dataset, shape=[1, 8, 8], domains=list(sizes), slugs={name: name for name in sizes},
        classes=list(classes),
    )  # fmt: skip
    store = Store(Path(), meta)
    domain = np.repeat(range(len(sizes)), list(sizes.values()))
    vars(store)["index"] = Index([], domain, np.arange(len(domain)) % len(classes), np.array([]))
    runs = []
    for method, target, seed in product(ood, first, seeds):
        if (key := f"{method}-{target}-{seed}") in missing:
            continue
        held_out, sources, score = store.target_domains(target), store.source_domains(target), ood[method][target][seed]
        rows = [(name, "ood", score) for name in held_out]
        rows += [(name, *pair) for name in sources for pair in (("id", 90), ("validation", 100 - score))]
        scores = pd.DataFrame(rows, columns=["domain", "role", "accuracy"]).astype({"accuracy": float})
        scores = scores.assign(**HEADLINE, fold=0, balanced_accuracy=scores.accuracy, n=scores.domain.map(sizes))
        trained = Trained.model_construct(
            base_method=method,
            held_out=held_out,
            sources=sources,
            operations=[] if method in ("raw", "untrained") else list(operations),
            settings=RECIPE.model_copy(),
            encoder={},
        )
        diagnostics = {
            layer: Diagnostics.model_construct(collapsed=False, domain_chance=None)
            for layer in ("backbone", "projection")
        }
        probed = Probed.model_construct(
            headline=HEADLINE, metric="accuracy", floor=[], notes=[], diagnostics=diagnostics
        )
        runs.append(RunResult(key, method, target, seed, trained, probed, scores, Path(), Path(), {}, None, None))
    return Study(settings, store, runs, list(missing))


def cells(table):
    """By a row's text columns, then by header."""
    return {
        tuple(row.cells[: table.text_columns]): dict(zip(table.header, row.cells, strict=True)) for row in table.rows
    }
