"""ABIDE, heart disease and gas drift, and the search for the views that tables get by default.

    python -m benchmarks.real_tables --source FOLDER [--jobs N]

FOLDER holds the three CSV files that docs/results-fit.md describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

from benchmarks.recipes import BOTH_LAYERS
from benchmarks.shared import finished_runs, make_parser, mean_over_fractions, settings_for, write_rows
from udgcli.settings import Settings

SITE_GROUPS = 4
SHORT = "batch_size=128 steps=300"
CANDIDATES = (
    f"augment=table {SHORT}",
    f"augment=table-noise {SHORT}",
    f"augment=table-drift augment_exclude=[swap] {SHORT}",
    f"augment=table-drift {SHORT}",
    "augment=table-drift batch_size=256 steps=500",
)


@dataclass(frozen=True)
class RealTable:
    file: str
    columns: str
    sites: str
    """From the largest down, so that dealing them out gives groups of similar size."""

    @property
    def groups(self) -> list[list[str]]:
        return [self.sites.split()[first::SITE_GROUPS] for first in range(SITE_GROUPS)]

    def settings(self, folder: str, targets: Sequence[str], changes: str) -> Settings:
        fixed = f"dataset=table domain_column=site probes=linear targets=[{','.join(targets)}]"
        return settings_for([f"source={Path(folder, self.file)}", *f"{fixed} {self.columns} {changes}".split()])


TABLES = {
    "abide": RealTable(
        "abide1_thickness.csv",
        "label_column=diagnosis feature_columns=[*_thickness]",
        "NYU UM_1 UCLA_1 USM PITT YALE MAX_MUN KKI TRINITY STANFORD CALTECH SDSU LEUVEN_2 OLIN UM_2 SBL LEUVEN_1 CMU "
        "OHSU UCLA_2",
    ),
    "heart": RealTable(
        "heart_disease.csv",
        "label_column=disease missing_values={chol:[0]}",
        "Cleveland Hungary VA_Long_Beach Switzerland",
    ),
    "gas": RealTable("gas_drift.csv", "label_column=gas", "batch9 batch1 batch6 batch2 batch3 batch8 batch5 batch4"),
}


def search_rows(folder: str, jobs: int) -> Iterator[dict[str, Any]]:
    """Every two groups of sites are held out together, and each is scored on behalf of the other."""
    cells, grids = {}, {}
    for candidate, (name, table) in product(CANDIDATES, TABLES.items()):
        key = f"recipes/tables/{candidate.replace(' ', ',')}/{name}"
        targets = ["+".join(first + second) for first, second in combinations(table.groups, 2)]
        cells[key] = candidate, name
        grids[key] = table.settings(folder, targets, f"methods=simclr label_fractions=0.1 folds=10 {candidate}")
    for key, trained, scored in finished_runs(grids, jobs):
        candidate, name = cells[key]
        for layer, (number, sites) in product(BOTH_LAYERS, enumerate(TABLES[name].groups, start=1)):
            if set(sites) <= set(trained.held_out):
                others = (score for score in scored.scores if score["role"] == "ood" and score["domain"] not in sites)
                yield {
                    "candidate": candidate,
                    "features": layer,
                    "table": name,
                    "for_target": number,
                    "accuracy": f"{mean_over_fractions(others, layer):.2f}",
                    "seconds": f"{trained.seconds:.1f}",
                }


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--source", required=True, help="a folder of the tables")
    options = parser.parse_args()
    write_rows("recipe-tables", search_rows(options.source, options.jobs))
