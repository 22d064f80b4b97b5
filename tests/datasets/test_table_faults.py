"""Tables that look clean and are not."""

import zipfile
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.datasets.generated import encoded, index_of, noise, prepare, prepare_text, read_new, said, write_tree
from udgcli.common.errors import InputError
from udgcli.datasets.tables import numbers, statistics
from udgcli.kinds.detect import detect_source
from udgcli.kinds.images.source import ImageSource
from udgcli.settings.data import SourceSettings

COUNT = 120
RANDOM = np.random.default_rng(0)
ROW, LABEL = np.arange(COUNT), RANDOM.integers(0, 2, COUNT)
CLEAN = pd.DataFrame(
    {
        "site": np.where(ROW < 60, "north", "south"),
        "label": LABEL,
        "pulse": RANDOM.normal(70 + 10 * LABEL, 8).round(1),
        "weight": RANDOM.normal(80, 9, COUNT).round(1),
    }
)
HEADER, *LINES = CLEAN.to_csv(index=False).splitlines(keepends=True)
NEARLY = np.where(ROW % 40, LABEL, 1 - LABEL)


def assert_clean(store):
    np.testing.assert_array_equal(store.samples, CLEAN[["pulse", "weight"]].to_numpy(np.float32))
    assert [place[:2] for place in index_of(store).values()] == list(zip(CLEAN.site, map(str, LABEL), strict=True))
    assert store.meta.warnings == []


def warnings(folder, **columns):
    return "\n".join(prepare_text(folder, CLEAN.assign(**columns).to_csv(index=False)).meta.warnings)


def below_header(line):
    return "".join([HEADER, line, *LINES])


SAVED = {
    "REDCap": CLEAN.rename(columns={"site": "redcap_data_access_group"}).to_csv(index=False),
    "REDCap's labels": CLEAN.rename(columns={"site": "Data Access Group"}).to_csv(index=False),
    "a column twice": CLEAN[[*CLEAN, "weight", "site"]].to_csv(index=False),
    "pandas twice": CLEAN.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "R twice": CLEAN.set_axis(ROW + 1).rename_axis("X").reset_index().to_csv(),
    "two files joined": "".join([HEADER, *LINES[:50], "\ufeff", HEADER, *LINES[50:]]),
    "units": below_header(",,bpm,kg\n"),
    "one unit": below_header("-,-,,[kg]\n"),
    "no units": below_header(",,-,-\n"),
    "units with digits": below_header("name,0/1,1/min,10^3 g\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_another_shape_of_the_same_table_gives_the_same_samples(tmp_path, way):
    store = prepare_text(tmp_path, SAVED[way])
    assert_clean(store)
    assert ("as units" in said(store)) == ("unit" in way)
    np.testing.assert_array_equal(read_new(store, tmp_path / "table.csv")[1], store.samples)


@pytest.mark.parametrize("line", ["north,,pending,pending\n", "east,,<40,<30\n", "east,,pending,\n"])
def test_a_first_sample_is_not_taken_for_units(tmp_path, line):
    with pytest.raises(InputError, match=r"row 2\) is not a number"):
        prepare_text(tmp_path, below_header(line))


@pytest.mark.parametrize("suffix", ["dta", "sav", "zsav", "por", "xpt"])
def test_files_of_statistics_programs(tmp_path, suffix):
    write = getattr(pyreadstat, "write_" + {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix))
    write(CLEAN, path := tmp_path / f"t.{suffix}", **({"compress": True} if suffix == "zsav" else {}))
    assert_clean(prepare(path, "table"))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="Stata, SPSS or SAS"):
        prepare(path, "table")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_name_codes_and_leave_measurements_alone(tmp_path, suffix):
    frame = pd.DataFrame({"site": [1, 2, 3], "label": [0, 1, 0], "sex": [2, 1, None], "age": [30, 90, 41]})
    labels = {
        "site": {1: "Köln", 2: "Oslo"},
        "label": {0: "well", 1: "ill"},
        "sex": {1: "m", 2: "f"},
        "age": {90: "90+"},
    }
    getattr(pyreadstat, f"write_{suffix}")(frame, tmp_path / f"t.{suffix}", variable_value_labels=labels)
    store = prepare(tmp_path / f"t.{suffix}", "table")
    assert (store.meta.domains, store.meta.classes) == (["3", "Köln", "Oslo"], ["ill", "well"])
    assert store.meta.columns[0].categories == ["f", "m"]
    np.testing.assert_array_equal(store.samples, [[0, 30], [1, 90], [np.nan, 41]])


def test_a_sas_catalog_beside_the_table_gives_the_value_labels(tmp_path, monkeypatch):
    # No library writes a catalog, so the two reads are stood in for.
    meta = SimpleNamespace(number_rows=2, number_columns=2, value_labels={}, variable_to_label={"label": "STATE"})
    meta.original_variable_types = {}
    catalog = SimpleNamespace(value_labels={"STATE": {0.0: "well", 1.0: "ill"}})
    monkeypatch.setitem(statistics._READERS, ".sas7bdat", lambda *_, **__: ({"label": [0.0, 1.0], "x": [1, 2]}, meta))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    write_tree(tmp_path, {"t.sas7bdat": "table", "formats.sas7bcat": "catalog"})
    assert prepare(tmp_path / "t.sas7bdat", "table").meta.classes == ["ill", "well"]


def test_merged_cells_of_an_opendocument_sheet_repeat_their_value(tmp_path):
    def cell(text, rows=1):
        spans = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {spans}><text:p>{text}</text:p></table:table-cell>"

    gap, covered = (
        f'<table:{kind} table:number-columns-repeated="2"/>' for kind in ("table-cell", "covered-table-cell")
    )
    rows = [cell("site") + cell("label") + cell("x"), cell("a", 2) + cell("p", 2) + cell(1), covered + cell(2)]
    rows += [cell("b") + "<table:table-cell/>" + cell(3)]
    body = "".join(f"<table:table-row>{gap}{row}</table:table-row>" for row in rows)
    body = f'<table:table-row table:number-rows-repeated="3">{gap}</table:table-row>{body}'
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="data">{body}</table:table>'
        book.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    places = index_of(prepare(tmp_path / "t.ods", "table")).values()
    assert [place[:2] for place in places] == [("a", "p"), ("a", "p"), ("b", "")]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("record_id", 1000 + ROW // 4), ("Subject", [f"S{n // 2}" for n in ROW]), ("Patient No", ROW % 60 // 3 * 7)],
)
def test_a_repeating_identifier_becomes_the_group(tmp_path, name, cells):
    table = CLEAN.assign(**{name: cells, "image_id": ROW, "visit_id": ROW % 12})
    store = prepare_text(tmp_path, table.to_csv(index=False))
    assert len(set(zip(cells, store.index.split, strict=True))) == len(set(cells))
    assert store.meta.reading["group_column"] == name
    assert len(set(prepare(tmp_path / "table.csv", "table", group_column="none").groups)) == COUNT


@pytest.mark.parametrize(
    "columns",
    [
        {"patient_id": ROW},
        {"patient_id": ROW % 60 + 1},
        {"scanner_id": ROW % 12},
        {"patient_id": ROW // 4, "split": np.where(ROW < 100, "train", "test")},
    ],
)
def test_identifiers_that_leak_nothing_raise_no_warning(tmp_path, columns):
    assert warnings(tmp_path, **columns) == ""


@pytest.mark.parametrize("column", ["image_id", "file_name", "id"])
def test_a_manifest_with_bare_ids_and_repeating_patients(tmp_path, column):
    files = {f"images/{n:03}.{'JPG' if n else 'png'}": encoded(noise(str(n))) for n in range(12)}
    rows = "".join(f"P{n // 2 + 2},{n:03},{'pq'[n % 2]}\n" for n in range(12))
    source = write_tree(tmp_path, files | {"m.csv": f"patient_id,{column},label\n{rows}"}) / "m.csv"
    overrides = detect_source(source, {}).overrides
    assert (overrides["dataset"], overrides["path_column"], overrides["group_column"]) == (
        "images",
        column,
        "patient_id",
    )
    opened = ImageSource(source, settings=SourceSettings())
    listed, catalogue = opened.listed_files(), opened.catalogue
    assert [file.path for file in listed] == [str(tmp_path / name) for name in files]
    assert catalogue.groups == [f"p{n // 2 + 2}" for n in range(12)]
    write_tree(tmp_path, {"images/003.png": b""})
    with pytest.raises(InputError, match=r"003\.JPG.*003\.png"):
        ImageSource(source, settings=SourceSettings()).find()


def test_a_table_of_features_stays_a_table_beside_images_named_by_its_ids(tmp_path):
    write_tree(tmp_path, {f"{n}.png": b"" for n in ROW} | {"t.csv": CLEAN.assign(id=ROW).to_csv(index=False)})
    assert detect_source(tmp_path / "t.csv", {}).overrides["dataset"] == "table"


@pytest.mark.parametrize(("code", "every"), [(-9999, 10), (999, COUNT), (-999.9, 10), (-1, 10), (-99, 2)])
def test_a_code_for_a_missing_value_is_missing_unless_it_is_kept(tmp_path, code, every):
    text = CLEAN.assign(weight=np.where(ROW % every, CLEAN.weight, code)).to_csv(index=False)
    store = prepare_text(tmp_path, text)
    assert f"Read {code} in 'weight' as missing" in said(store)
    np.testing.assert_array_equal(np.isnan(store.samples[:, 1]), ROW % every == 0)
    np.testing.assert_array_equal(read_new(store, tmp_path / "table.csv")[1], store.samples)
    kept = prepare_text(tmp_path, text, keep_codes="weight")
    assert kept.samples[0, 1] == read_new(kept, tmp_path / "table.csv")[1][0, 1] == np.float32(code)


@pytest.mark.parametrize(
    "values",
    [
        ROW % 3 - 1,
        ROW % 10,
        ROW % 100,
        ROW % 20 - 8,
        np.minimum(ROW + 20, 99),
        95 + ROW % 5,
        3 ** (ROW % 3),
        ROW % 30 - 1,
    ],
)
def test_ordinary_values_are_not_taken_for_codes(tmp_path, values):
    np.testing.assert_array_equal(prepare_text(tmp_path, CLEAN.assign(x=values).to_csv()).samples[:, 2], values)


@pytest.mark.parametrize(
    "leak",
    [
        NEARLY + 4,
        np.where(NEARLY, "home", "ward"),
        NEARLY * 5 + RANDOM.random(COUNT),
        np.where(NEARLY, "", "given"),
    ],
)
def test_a_feature_that_nearly_gives_the_label_is_warned_of(tmp_path, leak):
    assert ": 'leak'. " in warnings(tmp_path, leak=leak, gappy=np.where(ROW % 2, ROW, np.nan))


def test_columns_scanned_together_read_as_they_do_alone(tmp_path, monkeypatch):
    text = 'a,b,c,d,e,f\n1.5,10%,red,$3,0,"1,234.5"\nNA,20%,blue,$4,7,\u22122\n'
    for cells in (2, 6, 100):
        monkeypatch.setattr(numbers, "CELLS_IN_A_BLOCK", cells)
        samples = prepare_text(tmp_path, text, missing_values={"e": [0]}).samples
        np.testing.assert_array_equal(samples, np.float32([[1.5, 10, 1, 3, np.nan, 1234.5], [np.nan, 20, 0, 4, 7, -2]]))
