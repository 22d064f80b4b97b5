"""How the recipes that a study's methods share are chosen. No target's score is read.

    python -m benchmarks.recipes SEARCH [--jobs N] [--source PATH]

A stored row's accuracy is from one seed, on the sources' validation split or on a second held-out domain, and is the
mean over the label fractions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from benchmarks.shared import ADAMW_RECIPE, finished_runs, mean_over_fractions, parse_options, settings_for, write_rows

PROBES = "probes=linear label_fractions=[0.01,1]"
BOTH_LAYERS = ("projection", "backbone")
PACS_PAIRS = ",".join(map("+".join, combinations(("art_painting", "cartoon", "photo", "sketch"), 2)))


@dataclass(frozen=True)
class Search:
    preset: str
    fixed: str
    candidates: tuple[str, ...]
    role: str = "validation"
    """ood where two domains are held out: each then stands in for a source when the other is the target."""
    layers: tuple[str, ...] = ()
    """By default, the candidate's own `features`."""


SEARCHES = {
    # SimCLR does the choosing, so that the recipe favours neither paper. The candidates take about equally long.
    "mnist-c": Search(
        "mnist-c",
        "methods=simclr targets=warped weight_decay=0.0001",
        (
            "backbone=strided_cnn batch_size=256 steps=220 learning_rate=0.003",
            "backbone=strided_cnn batch_size=64 steps=800 learning_rate=0.003",
            "backbone=narrow_cnn batch_size=64 steps=1800 learning_rate=0.003",
            "backbone=narrow_cnn batch_size=64 steps=1800 learning_rate=0.01",
            "backbone=narrow_cnn batch_size=128 steps=1000 learning_rate=0.003",
            "backbone=narrow_cnn batch_size=128 steps=1000 learning_rate=0.01",
            "backbone=narrow_cnn batch_size=128 steps=1000 learning_rate=0.01 weight_decay=0.1",
            "backbone=narrow_cnn batch_size=128 steps=1000 learning_rate=0.03",
        ),
    ),
    "scl-paper": Search(
        "scl-paper",
        "methods=[scl,naive-scl] targets=warped",
        tuple(f"learning_rate={rate}" for rate in (0.03, 0.09, 0.3)),
    ),
    "rotated-mnist": Search(
        "rotated-mnist",
        "methods=simclr targets=[0+90,30+60] steps=500",
        tuple(f"max_rotation={degrees}" for degrees in (15, 45, 75)),
        role="ood",
    ),
    "pacs": Search(
        "pacs",
        f"methods=simclr targets=[{PACS_PAIRS}] label_fractions=[0.1,1] batch_size=128 learning_rate=0.005 "
        + " ".join(ADAMW_RECIPE),
        (
            "backbone=strided_cnn4 channels=3 augment=photo steps=100",
            "backbone=edge_cnn channels=3 augment=photo steps=200",
            "backbone=edge_cnn channels=3 augment=photo-mild steps=200",
            "backbone=edge_cnn channels=1 augment=photo-mild steps=250",
            "backbone=edge_cnn channels=3 augment=photo-mild steps=200 learning_rate=0.015",
        ),
        role="ood",
        layers=BOTH_LAYERS,
    ),
    "pacs-options": Search(
        "pacs",
        "methods=simclr targets=[art_painting+sketch,cartoon+photo] label_fractions=[0.01,0.1] score_all_layers=false "
        f"steps=500 lambda1=1 domclp.pcl_weight=1 domclp.pmix_weight=1 {' '.join(ADAMW_RECIPE)}",
        (
            "optimizer=adamw",
            "optimizer=muon",
            "optimizer=muon backbone=paper_cnn augment=photo-mild normalize=image local_crops=4 batch_size=64 steps=90",
            "simclr.temperature=0.1",
            "methods=scl",
            "methods=scl lambda1=0.1",
            "methods=domclp",
            "methods=domclp domclp.pcl_weight=0.1 domclp.pmix_weight=0.1",
        ),
        role="ood",
    ),
    "pacs-temperature": Search(
        "pacs",
        "methods=simclr targets=[art_painting+sketch,cartoon+photo] label_fractions=[0.01,0.1] score_all_layers=false "
        "steps=500 optimizer=muon learning_rate=0.005 simclr.temperature=0.1 tau_s=0.1 domclp.temperature=0.1",
        (
            "optimizer=muon",
            "learning_rate=0.015",
            "simclr.temperature=0.05",
            "augment=photo",
            "batch_size=64 steps=1000",
            "methods=scl",
            "methods=domclp",
        ),
        role="ood",
    ),
    "mnist-c-options": Search(
        "mnist-c",
        "methods=scl targets=warped steps=600 score_all_layers=false optimizer=adamw lambda1=1",
        ("optimizer=adamw", "optimizer=muon", "optimizer=muon lambda1=0.1"),
    ),
    "pacs-dinov2": Search(
        "pacs-dinov2",
        f"methods=domclp targets=[{PACS_PAIRS}] seeds=0 label_fractions=[0.01,0.05] folds=2 probes=cosine+spread "
        "features=joined steps=200 learning_rate=0.001 domclp.temperature=0.5",
        (
            "methods=untrained",
            "steps=200",
            "features=backbone",
            "features=projection",
            "probes=cosine",
            "probes=spread",
            "steps=400 learning_rate=0.003",
            "domclp.temperature=0.25",
            "domclp.temperature=1",
            "domclp.pcl_weight=0 domclp.pmix_weight=0",
            "steps=400 learning_rate=0.003 probes=spread",
            "steps=400 learning_rate=0.01",
            "steps=800 learning_rate=0.003",
        ),
        role="ood",
    ),
    "pacs-imagenet": Search(
        "pacs-imagenet",
        "methods=domclp targets=[art_painting+sketch,cartoon+photo] label_fractions=[0.01,0.05,0.1] steps=60",
        ("learning_rate=0.0001", "learning_rate=0.001"),
        role="ood",
        layers=BOTH_LAYERS,
    ),
}


def search_rows(name: str, jobs: int, source: str) -> Iterator[dict[str, Any]]:
    search = SEARCHES[name]
    candidates = {f"recipes/{name}/{candidate.replace(' ', ',')}": candidate for candidate in search.candidates}
    grids = {
        folder: settings_for([f"source={source}", *f"{PROBES} {search.fixed} {candidate}".split()], search.preset)
        for folder, candidate in candidates.items()
    }
    for folder, trained, scored in finished_runs(grids, jobs):
        scores = [score for score in scored.scores if score["role"] == search.role]
        for layer, target in product(search.layers or [grids[folder].features], trained.held_out):
            others = (score for score in scores if score["domain"] != target)
            yield {
                "candidate": candidates[folder],
                **({"features": layer} if search.layers else {}),
                "method": trained.method,
                "for_target": target,
                "accuracy": f"{mean_over_fractions(others, layer):.2f}",
                "seconds": f"{trained.seconds:.1f}",
            }


if __name__ == "__main__":
    options = parse_options(__doc__, SEARCHES)
    write_rows(f"recipe-{options.name}", search_rows(options.name, options.jobs, options.source))
