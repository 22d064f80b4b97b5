"""How often `udg predict` stops at an ordinary new site: each site of each table is held out in turn.

    python -m benchmarks.false_stops --source FOLDER

FOLDER holds tables with a `site` column. A quick model is fitted on the other sites wherever a column departs from
its training record, since only then can `predict` stop. The scores show what a stop would have spared the user.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import udgcli
from benchmarks.shared import make_parser, write_rows
from udgcli.common.console import quiet
from udgcli.kinds.detect import detect_source
from udgcli.kinds.tables.source import TableSource


def hold_out(table: pd.DataFrame, site: str) -> dict[str, Any]:
    training, new = table[table["site"] != site], table[table["site"] == site]
    source = TableSource(new, detect_source(training, {}).source.schema)
    list(source.read())
    row = {"site": site, "rows": len(new), "departs": bool(source.mismatches), "stops": False}
    row |= dict.fromkeys(("metric", "score", "expected", "cause"), "")
    if not source.mismatches:
        return row
    with TemporaryDirectory() as folder:
        model = udgcli.fit(training, Path(folder, "model"), effort="quick", probes="linear")
    scores = model.evaluate(new)
    return row | {
        "stops": bool(scores.mismatches),
        "metric": scores.metric,
        "score": scores.scores[scores.metric],
        "expected": (scores.expected or {}).get("score", ""),
        "cause": " ".join(scores.mismatches) or source.mismatches[-1].message,
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--source", required=True, help="the folder of the tables")
    arguments = parser.parse_args()
    rows = []
    for path in sorted(Path(arguments.source).glob("*.csv*")):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        with quiet():
            rows += [
                {"table": path.name.partition(".")[0]} | hold_out(table, site) for site in sorted(set(table["site"]))
            ]
    write_rows("false-stops", rows)


if __name__ == "__main__":
    main()
