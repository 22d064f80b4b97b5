"""The accuracy studies behind docs/results.md.

    python -m benchmarks.studies STUDY [--jobs N] [--mnist DIR]

Finished runs are kept under runs/benchmarks, so a study that is stopped carries on where it was.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks import new_styles
from benchmarks.shared import WORK, finished_runs, processor, settings_for, write_rows
from udgcli.methods.registry import METHODS
from udgcli.stages.probe import headline_means

# The studies report the headline score alone.
HEADLINE_ONLY = ("probes=linear", "label_fractions=1")
STYLES_FOLDER = WORK / "new-styles-source"


@dataclass(frozen=True)
class Study:
    overrides: tuple[str, ...]
    preset: str | None = None
    variants: dict[str, tuple[str, ...]] = field(default_factory=lambda: {"": ()})
    """Further overrides for each grid of the study."""


STUDIES = {
    "all-methods": Study((f"methods=[{','.join(METHODS)}]", "targets=warped", "steps=400")),
    "new-styles": Study(
        (
            *("dataset=images", f"source={STYLES_FOLDER}", f"targets={'+'.join(new_styles.TARGETS)}"),
            *("methods=[scl,untrained]", "seeds=[0,1,2]", "flip=false", "steps=400"),
        )
    ),
    "discovery": Study(
        ("methods=[ddm]", "steps=400", "discover_domains=3"),
        variants={features: (f"discovery_features={features}",) for features in ("style", "backbone")},
    ),
}


def study_rows(name: str, jobs: int, mnist: str) -> Iterator[dict[str, Any]]:
    """One row for each run and held-out domain."""
    study = STUDIES[name]
    for variant, changes in study.variants.items():
        source = [f"source={mnist}"] if study.preset else []
        settings = settings_for([*HEADLINE_ONLY, *source, *study.overrides, *changes], study.preset)
        for trained, scored in finished_runs(f"{name}/{variant}", settings, jobs):
            means, found = headline_means(scored), trained["discovery"]
            for score in scored["scores"]:
                if score["role"] == "ood" and scored["headline"].items() <= score.items():
                    yield {
                        "variant": variant,
                        "method": trained["method"],
                        "domain": score["domain"],
                        "seed": trained["seed"],
                        "steps": trained["settings"]["steps"],
                        "validation": f"{means['validation']:.2f}",
                        "id": f"{means['id']:.2f}",
                        "ood": f"{score['accuracy']:.2f}",
                        "seconds": f"{trained['seconds']:.1f}",
                        **({"adjusted_rand_index": f"{found['adjusted_rand_index']:.3f}"} if found else {}),
                        "machine": f"{processor()}; {trained['hardware']}; {trained['settings']['precision']}",
                    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--jobs", type=int, default=1, help="runs to work on side by side")
    parser.add_argument("--mnist", default="", help="a folder of MNIST's idx files (default: download them)")
    options = parser.parse_args()
    if options.study == "new-styles":
        new_styles.write_folder(STYLES_FOLDER)
    write_rows(options.study, study_rows(options.study, options.jobs, options.mnist))


if __name__ == "__main__":
    main()
