"""The finetune probe beside the frozen ones on ABIDE, heart disease and gas drift.

    python -m benchmarks.finetune_tables --source FOLDER [--jobs N]

FOLDER holds the three CSV files that docs/results-fit.md describes. A quarter of the sites is held out at a time.
"""

from benchmarks.real_tables import SHORT, TABLES
from benchmarks.shared import make_parser, write_rows
from benchmarks.studies import THREE_SEEDS, score_rows
from udgcli.settings import Settings

STUDY = (
    f"methods=[simclr,untrained,raw] {THREE_SEEDS} {SHORT} probes=[linear,trees,finetune] label_fractions=[0.1,1] "
    "score_all_layers=false"
)


def study_grids(folder: str = "") -> dict[str, Settings]:
    return {
        f"finetune-tables/{name}": table.settings(folder, ["+".join(sites) for sites in table.groups], STUDY)
        for name, table in TABLES.items()
    }


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--source", required=True, help="a folder of the tables")
    options = parser.parse_args()
    write_rows("finetune-tables", score_rows(study_grids(options.source), options.jobs))
