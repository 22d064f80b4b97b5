import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.datasets.generated import index_of, prepare, prepare_text, said
from udgcli.common.errors import InputError
from udgcli.datasets import limits

CLEAN = "site,label,x,y,hue\nKöln,a,1234.5,1,red\nKöln,b,-0.25,,blue\nOslo,a,3,3,red\nOslo,b,4,4,\n"
EXPECTED = np.array([[1234.5, 1, 1], [-0.25, np.nan, 0], [3, 3, 1], [4, 4, np.nan]], np.float32)
ROWS = [
    ["site", "label", "x", "y", "hue"],
    ["Köln", "a", 1234.5, 1, "red"],
    ["Köln", "b", -0.25, None, "blue"],
    ["Oslo", "a", 3, 3, "red"],
    ["Oslo", "b", 4, 4, None],
]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
R_TABLE = (
    '"site","label","x","y","hue"\n"1","Köln","a",1234.5,1,"red"\n"2","Köln","b",-0.25,NA,"blue"\n'
    '"3","Oslo","a",3,3,"red"\n"4","Oslo","b",4,4,NA\n'
)
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "sep line": "sep=;\n" + GERMAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "a stray zero byte": CLEAN.replace("Köln,a", "Köln,a\0"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "Study of 2024\nExported,2024-01-01\n\n" + CLEAN,
    "padded title": "Study;;;;\n;;;;\n" + GERMAN,
    "comments": "# one, two\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("\nOslo", "\n\n,,,,\nOslo"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("hue,", "hue"),
    "spaces and case": CLEAN.replace("site,label", "Site ,LABEL").replace(",a,3", ",A ,3").replace(",", ", "),
    "total and note": CLEAN + "Total,,1241.25,8,\n\nSource: the registry\n",
    "R write.csv": '"",' + R_TABLE,
    "R write.table": R_TABLE.replace(",", " "),
    "R write.table with commas": R_TABLE,
    "pandas": FRAME.to_csv(),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},").replace(",\n", f",{word}\n")
        for word in ("?", "NA", "N/A", "NaN", "null", "#N/A", "-")
    },
    "inf": CLEAN.replace(",,", ",-inf,"),
}


def assert_clean(store):
    np.testing.assert_array_equal(store.samples, EXPECTED)
    assert store.samples.dtype == np.float32
    assert index_of(store) == {str(n): (row[0], row[1], "train") for n, row in enumerate(ROWS[1:])}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("way", SAVED)
def test_text_saved_another_way_gives_the_same_store(tmp_path, way):
    assert_clean(prepare_text(tmp_path, SAVED[way]))


def test_the_content_decides_the_format(tmp_path):
    assert_clean(prepare_text(tmp_path, gzip.compress(CLEAN.encode()), "table.csv.gz"))
    assert_clean(prepare_text(tmp_path, SAVED["tabs"], "table.xls"))
    assert_clean(prepare(workbook(tmp_path / "book.csv", data=ROWS), "table"))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("site"),
        FRAME.set_axis([7, 3, 9, 1]),
        FRAME.convert_dtypes(),
        FRAME.astype({"site": "category", "hue": pd.CategoricalDtype(["red", "unused", "blue"]), "x": "float32"}),
        FRAME.assign(seen=pd.Timestamp("2024-01-31", tz="UTC")),
    ],
)
def test_parquet_from_pandas(tmp_path, frame):
    frame.to_parquet(tmp_path / "table.parquet")
    assert_clean(prepare(tmp_path / "table.parquet", "table"))


def test_a_workbook_with_a_title_dates_error_cells_and_notes(tmp_path):
    rows = [[None, *row, datetime.datetime(2024, 1, n + 1) if n else "seen"] for n, row in enumerate(ROWS)]
    rows[2][4], rows[3][3] = "#DIV/0!", "3"
    store = prepare(workbook(tmp_path / "t.xlsx", about=[["Notes"], ["none"]], data=[["Study"], [], *rows]), "table")
    assert_clean(store)
    assert "sheet 'data'" in said(store)


def test_merged_cells_repeat_their_value(tmp_path):
    FRAME.set_index(["site", "label"]).to_excel(tmp_path / "t.xlsx")
    assert_clean(prepare(tmp_path / "t.xlsx", "table"))


def test_a_workbooks_numbers_as_names_and_its_booleans(tmp_path):
    rows = [["site", "label", "ok", "x"], [1, 1, True, 1.234], [2, 2.0, False, "2,5"]]
    store = prepare(workbook(tmp_path / "t.xlsx", data=rows), "table")
    assert (store.meta.domains, store.meta.classes) == (["1", "2"], ["1", "2"])
    np.testing.assert_array_equal(store.samples, np.float32([[1, 1.234], [0, 2.5]]))


def test_sheets_that_could_each_hold_the_data_need_the_setting(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=ROWS[:3], new=ROWS)
    with pytest.raises(InputError, match=r"'old', 'new'.*`sheet`"):
        prepare(path, "table")
    assert_clean(prepare(path, "table", sheet="New"))


def test_a_mark_that_could_be_either_needs_the_setting(tmp_path):
    text = "site;x\na;1.234\na;12\n"
    with pytest.raises(InputError, match=r"'1.234' \(column 'x', row 2\).*`decimal`"):
        prepare_text(tmp_path, text)
    assert prepare_text(tmp_path, text, decimal="comma").samples[0, 0] == 1234
    assert prepare_text(tmp_path, text, decimal="point").samples[0, 0] == np.float32(1.234)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("site", ["ÅÄÖ", "x²", "é"])
def test_short_and_odd_text_keeps_its_encoding(tmp_path, site, encoding):
    assert prepare_text(tmp_path, f"site,x\n{site},1\n".encode(encoding)).meta.domains == [site]


def test_another_legacy_encoding(tmp_path):
    assert prepare_text(tmp_path, "site,x\nОмск,1\n".encode("cp1251"), encoding="cp1251").meta.domains == ["Омск"]  # noqa: RUF001


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "\n\n", "is empty"),
        ("t.csv", "site,x\n", "no rows"),
        ("t.csv", "a,1.5,2.5\nb,3.5,4.5\n", "Add a header row"),
        ("t.csv", "site,x,y\na,1,2\na,3", "row 3 .* 3 cells"),
        ("t.csv", "site,x,y\na,1,5,2\nb,3,5,4\n", "row 2 .* 3 cells"),
        ("t.csv", 'site,x,y\na,1,"2\na,3,4\n', "row 2 .*quotation"),
        ("t.csv", "site,x,x\na,1,2\n", "two columns named 'x'"),
        ("t.csv", "site;x;y\na;1.5;2,5\n", "mixes decimal marks"),
        ("t.csv", "site,x\na,1e300\n", "too large"),
        ("t.xlsx", b"PK\x03\x04 cut off", "as a workbook"),
        ("t.parquet", b"PAR1 cut off", "as Parquet"),
        ("t.rds", "[]", "CSV, TSV, JSON Lines"),
        ("t.jsonl", '{"a": 1}\n{"a": ', "line 2"),
    ],
)
def test_a_damaged_or_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        prepare_text(tmp_path, content, name)


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "TABLE_CELLS", "TABLE_COLUMNS", "CATEGORIES"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="past the limit of 1 "):
        prepare_text(tmp_path, CLEAN, categorical_columns="hue")
