"""When the papers' methods win: the study behind docs/results-sites.md.

    python -m benchmarks.many_sites PART [--jobs N] [--source cmu-faces.zip]

Each part writes benchmarks/results/many-sites-PART.csv after every cell, with the main cells first. Finished runs are
kept under runs/benchmarks, so a part that is stopped carries on where it was.
"""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.shared import HEADLINE_ONLY, finished_runs, machine, parse_options, settings_for, write_rows
from udgcli.kinds.images.site_looks import NEW
from udgcli.stages.resolve import SITES_PER_BATCH

PAPERS_WEIGHT = "lambda2=1"
FIVE_SEEDS, THREE_SEEDS = "seeds=[0,1,2,3,4]", "seeds=[0,1,2]"
CHOICES = {f"scl-{count}": {"method": "scl", "sites_per_batch": count} for count in (1, 2, 4, 8)}
VARIANTS: dict[str, dict[str, Any]] = {
    "simclr-few": {"method": "simclr", "sites_per_batch": SITES_PER_BATCH},
    "naive-scl-few": {"method": "naive-scl", "sites_per_batch": SITES_PER_BATCH},
    "scl-all": {"method": "scl", "sites_per_batch": "all"},
    "domclp-all": {"method": "domclp", "sites_per_batch": "all"},
    "scl-100": {"method": "scl", "lambda2": 100},
    **CHOICES,
}
MAIN = ("untrained", "simclr", "scl", "domclp")
FEW_SITE_CONTROLS = ("simclr-few", "naive-scl-few")
RANDOM_BATCH_CONTROLS = ("scl-all", "domclp-all")
FACE_GROUPS = 4


@dataclass(frozen=True)
class Cell:
    name: str
    methods: tuple[str, ...]
    overrides: tuple[str, ...]
    unscored: str = ""
    """A domain that is held out, and whose score is not read."""


def choice_cells(_: str) -> list[Cell]:
    """Twelve of 60 sources are held out, and choose `sites_per_batch`. The new sites take no part."""
    held_out = "+".join(f"site{number:04}" for number in range(49, 61))
    overrides = ("sites=60", f"targets={NEW}+{held_out}", "seeds=[0,1]")
    return [Cell("48", tuple(CHOICES), overrides, unscored=NEW)]


def site_cells(_: str) -> list[Cell]:
    methods = {48: MAIN + FEW_SITE_CONTROLS, 200: MAIN + FEW_SITE_CONTROLS, 3: MAIN, 12: MAIN + FEW_SITE_CONTROLS}
    return [Cell(str(sites), names, (FIVE_SEEDS, f"sites={sites}")) for sites, names in methods.items()]


def change_cells(_: str) -> list[Cell]:
    """At 48 sites: further controls, and then other views."""
    return [
        Cell("more controls", ("scl-100", *RANDOM_BATCH_CONTROLS), (FIVE_SEEDS,)),
        Cell("general views", MAIN, (FIVE_SEEDS, "augment=general")),
    ]


def face_cells(source: str) -> list[Cell]:
    """Every person is held out once."""
    with zipfile.ZipFile(source) as archive:
        people = sorted({Path(name).parts[1] for name in archive.namelist() if name.endswith(".png")})
    groups = ",".join("+".join(people[start::FACE_GROUPS]) for start in range(FACE_GROUPS))
    data = ("dataset=images", f"source={source}", f"targets=[{groups}]", "flip=false")
    return [Cell("faces", (*MAIN, "simclr-few"), (*data, "steps=200", THREE_SEEDS))]


PARTS = {"choice": choice_cells, "sites": site_cells, "changes": change_cells, "faces": face_cells}


def cell_rows(part: str, cell: Cell, jobs: int) -> Iterator[dict[str, Any]]:
    """One row for each run, with the mean over its held-out domains."""
    overrides = [*HEADLINE_ONLY, PAPERS_WEIGHT, *cell.overrides, f"methods=[{','.join(cell.methods)}]"]
    for name in cell.methods:
        overrides += [f"variants.{name}.{key}={value}" for key, value in VARIANTS.get(name, {}).items()]
    grid = {f"many-sites/{part}/{cell.name}": settings_for(overrides, "site-looks")}
    for _, trained, scored in finished_runs(grid, jobs):
        settings, diagnostics = trained.settings, scored.diagnostics
        held_out = [score for score in scored.scores if score["role"] == "ood" and score["domain"] != cell.unscored]
        held_out = [score for score in held_out if score["probe"] == scored.headline["probe"]]
        row = {"cell": cell.name, "method": trained.method, "target": trained.target, "seed": trained.seed}
        row |= {
            key: getattr(settings, key) for key in ("sites_per_batch", "augment", "image_size", "steps", "batch_size")
        }
        for layer in ("projection", "backbone"):
            row[layer] = f"{mean(score['accuracy'] for score in held_out if score['features'] == layer):.2f}"
            row[f"site_from_{layer}"] = f"{diagnostics[layer].domain_accuracy:.2f}"
        yield row | {
            "site_chance": f"{diagnostics['backbone'].domain_chance:.2f}",
            "machine": machine(trained.hardware, trained.settings.precision),
        }


if __name__ == "__main__":
    options = parse_options(__doc__, PARTS)
    rows: list[dict[str, Any]] = []
    for cell in PARTS[options.name](options.source):
        rows += cell_rows(options.name, cell, options.jobs)
        write_rows(f"many-sites-{options.name}", rows)
