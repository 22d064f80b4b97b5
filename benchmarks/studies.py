"""The accuracy studies behind docs/results.md and docs/results-fit.md.

    python -m benchmarks.studies STUDY [--jobs N] [--source PATH]

Finished runs are kept under runs/benchmarks, so a study that is stopped carries on where it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from statistics import mean
from typing import Any

from benchmarks import new_styles
from benchmarks.shared import (
    ADAMW_RECIPE,
    HEADLINE_ONLY,
    NARROW,
    WORK,
    finished_runs,
    machine,
    parse_options,
    settings_for,
    write_rows,
)
from udgcli.kinds.images.digits import MNIST_C
from udgcli.records import Probed
from udgcli.settings import Settings

STYLES_FOLDER = WORK / "new-styles-source"
THREE_SEEDS = "seeds=[0,1,2]"
FOUR_FRACTIONS = "label_fractions=[0.01,0.05,0.1,1]"


@dataclass(frozen=True)
class Study:
    overrides: tuple[str, ...]
    preset: str | None = None
    variants: dict[str, tuple[str, ...]] = field(default_factory=lambda: {"": ()})
    """Further overrides for each grid of the study."""


# By name, so that a new method does not make the stored study stale.
MEASURED_METHODS = (
    "scl", "naive-scl", "domclp", "simclr", "untrained", "moco", "byol", "swav", "adco", "darling", "brad", "dn2a",
    "simclr-bss", "swav-bss", "sagnet", "ssrl-md", "ddm", "raw",
)  # fmt: skip
STUDIES = {
    "mnist-c": Study((THREE_SEEDS,), "mnist-c"),
    "left-out": Study(
        ("methods=[scl]", THREE_SEEDS),
        "mnist-c",
        {
            "solarize": ("targets=solarized", "augment_exclude=[solarize]"),
            "shear": ("targets=warped", "augment_exclude=[shear]"),
        },
    ),
    "scl-paper": Study(("methods=[scl,naive-scl,untrained]", f"seeds={list(range(10))}"), "scl-paper"),
    "all-methods": Study(
        (f"methods=[{','.join(MEASURED_METHODS)}]", f"targets=[{','.join(MNIST_C)}]", "steps=400", *NARROW)
    ),
    "rotated-mnist": Study(("methods=[scl,naive-scl,simclr,untrained]",), "rotated-mnist"),
    "rotation-steps": Study(
        ("methods=[scl,naive-scl,untrained]", "targets=[0]"),
        "rotated-mnist",
        {str(step): (f"angles={[0, step, 2 * step, 3 * step]}",) for step in (15, 30, 45, 60)},
    ),
    "pacs": Study(("methods=[scl,domclp,simclr,untrained]", "seeds=[0,1]", FOUR_FRACTIONS), "pacs"),
    "pacs-terms": Study(
        (
            "methods=[domclp]",
            "targets=[sketch]",
            THREE_SEEDS,
            "steps=500",
            "probes=knn",
            "label_fractions=0.05",
            *ADAMW_RECIPE,
        ),
        "pacs",
        {
            "dcon": ("domclp.pcl_weight=0", "domclp.pmix_weight=0"),
            "dcon+pcl": ("domclp.pmix_weight=0",),
            "dcon+pmix": ("domclp.pcl_weight=0",),
            "dcon+pcl+pmix": (),
            "untrained": ("methods=[untrained]",),
        },
    ),
    "pacs-finetune": Study(
        (
            "methods=[untrained,simclr]",
            "steps=500",
            "probes=[linear,finetune]",
            "score_all_layers=false",
            *ADAMW_RECIPE,
        ),
        "pacs",
    ),
    "pacs-dinov2": Study(("probes=[cosine+spread,cosine]", "label_fractions=[0.01,0.05,0.1]"), "pacs-dinov2"),
    "pacs-imagenet": Study((FOUR_FRACTIONS,), "pacs-imagenet"),
    "new-styles": Study(
        (
            *("dataset=images", f"source={STYLES_FOLDER}", f"targets={'+'.join(new_styles.TARGETS)}"),
            *("methods=[scl,untrained]", THREE_SEEDS, "flip=false", "steps=400"),
        )
    ),
    "discovery": Study(
        ("methods=[ddm]", "steps=400", "discover_domains=3"),
        variants={features: (f"discovery_features={features}",) for features in ("style", "backbone")},
    ),
}


def study_grids(name: str, source: str = "") -> dict[str, Settings]:
    study = STUDIES[name]
    given = [f"source={source}"] if study.preset else []
    return {
        f"{name}/{variant}": settings_for([*HEADLINE_ONLY, *given, *study.overrides, *changes], study.preset)
        for variant, changes in study.variants.items()
    }


def score_rows(grids: dict[str, Settings], jobs: int) -> Iterator[dict[str, Any]]:
    """One row for each run, probe, fraction of the labels and held-out domain, with the mean over folds."""
    for folder, trained, scored in finished_runs(grids, jobs):
        found, settings = trained.discovery, trained.settings
        for probe, fraction in product(grids[folder].probes, grids[folder].label_fractions):
            wanted = scored.headline | {"probe": probe, "label_fraction": fraction}
            for domain in trained.held_out:
                yield {
                    "variant": folder.partition("/")[2],
                    "method": trained.method,
                    "domain": domain,
                    "seed": trained.seed,
                    **({"probe": probe} if len(grids[folder].probes) > 1 else {}),
                    **({"labels": f"{fraction:g}"} if len(grids[folder].label_fractions) > 1 else {}),
                    **{key: getattr(settings, key) for key in ("backbone", "steps", "batch_size", "max_rotation")},
                    "validation": _accuracy(scored, **wanted, role="validation"),
                    "id": _accuracy(scored, **wanted, role="id"),
                    "ood": _accuracy(scored, **wanted, role="ood", domain=domain),
                    "seconds": f"{trained.seconds:.1f}",
                    **({"adjusted_rand_index": f"{found.adjusted_rand_index:.3f}"} if found else {}),
                    "machine": machine(trained.hardware, trained.settings.precision),
                }


def _accuracy(scored: Probed, **wanted: Any) -> str:
    return f"{mean(score['accuracy'] for score in scored.scores if wanted.items() <= score.items()):.2f}"


if __name__ == "__main__":
    options = parse_options(__doc__, STUDIES)
    if options.name == "new-styles":
        new_styles.write_folder(STYLES_FOLDER)
    write_rows(options.name, score_rows(study_grids(options.name, options.source), options.jobs))
