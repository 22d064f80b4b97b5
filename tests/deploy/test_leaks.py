"""A bundle is sent to other sites, so no byte of it may name a sample. Every kind of data is tried."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.graphs.sources import write_molecules
from tests.helpers import udg, write_images, write_table
from tests.series.recordings import long_frame
from tests.texts.sources import reviews
from udgcli.kinds import KINDS

MARKER = "zebulon"
BUILT_IN = {"mnist-c", "rotated-mnist", "site-looks"}


def marked(table):
    """With ids, people, a rare category, an ignored column, a tiny site and a row that is copied to another site."""
    table = pd.concat([table, table[:1].assign(site=table.site.iloc[-1])], ignore_index=True)
    rows = np.arange(len(table))
    table["id"] = [f"{MARKER}-id-{row}" for row in rows]
    table["patient"] = [f"{MARKER} person {row // 2}" for row in rows]
    table["ward"] = np.where(rows % 25 == 0, f"{MARKER} ward", np.where(rows % 3 == 0, "upper", "lower"))
    table["note"] = np.where(rows % 2 == 0, f"{MARKER} was here", f"{MARKER} left")
    table.loc[5, "site"] = f"{MARKER} clinic"
    return table


def table():
    rows = marked(pd.read_csv(write_table("plain.csv")))
    rows.loc[7, "label"] = f"ask {MARKER}"
    return rows, {"ignore_columns": "[note]"}


def graphs():
    rows = pd.read_csv(write_molecules("plain.csv"))
    return marked(rows.assign(site=np.repeat(["north", "south", "west"], 32))), {"ignore_columns": "[note]"}


def texts():
    rows = marked(reviews())
    rows.loc[:3, "text"] += f" {MARKER}"
    return rows, {"ignore_columns": "[note]"}


def series():
    rows = long_frame(count=20)
    rows = rows.assign(recording=MARKER + rows.recording, patient=f"{MARKER} " + rows.recording.str[-1], note=MARKER)
    return rows, {"ignore_columns": "[note]"}


def images():
    folder = write_images("pictures")
    (folder / "south/bar/copy.png").write_bytes((folder / "north/bar/0.png").read_bytes())
    paths = [path.rename(path.with_stem(f"{MARKER}_{path.stem}")) for path in sorted(folder.rglob("*.png"))]
    rows = pd.DataFrame({"path": paths, "site": [path.parts[1] for path in paths]})
    rows["label"], rows["patient"] = [path.parts[2] for path in paths], [path.stem for path in paths]
    return rows, {"methods": "scl", "steps": 2, "image_size": 16}


SOURCES = {"table": table, "graphs": graphs, "texts": texts, "series": series, "images": images}


def files_with_the_marker(folder):
    spellings = [MARKER.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert Path(folder, "bundle.json") in files
    return [path.name for path in files if any(each in path.read_bytes().lower() for each in spellings)]


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - BUILT_IN))
def test_no_byte_of_a_bundle_holds_a_marker(kind):
    rows, settings = SOURCES[kind]()
    rows.to_csv("data.csv", index=False)
    onnx = ["--onnx"] if kind in ("table", "images") else []
    udg("fit", "data.csv", "--to", "model", "--effort", "quick", "--offline", *onnx, **settings)
    assert f'"kind": "{kind}"' in Path("model/bundle.json").read_text()
    assert files_with_the_marker("model") == []
    rows[rows.site == "west"].to_csv("west.csv", index=False)
    udg("adapt", "model", "west.csv", "--same-mix", "--force", "--to", "adapted")
    assert files_with_the_marker("adapted") == []
