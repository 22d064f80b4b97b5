import numpy as np
import pandas as pd
import pytest

from tests.datasets.generated import picture_files, prepare, prepare_text, read_new, write_tree
from udgcli.common.errors import InputError
from udgcli.datasets.tables.columnar import read_frame, write_frame
from udgcli.datasets.tables.label_file import read_label_file
from udgcli.datasets.tables.new_rows import NewRows
from udgcli.kinds.images.source import ImageSource
from udgcli.kinds.tables.source import TableSource

GLUCOSE = np.random.default_rng(0).normal(100, 15, 60)


@pytest.fixture
def store(tmp_path):
    frame = pd.DataFrame({"site": "a", "state": ["Ill", "1"] * 30, "glucose": GLUCOSE, "rare": [1, 2] + [None] * 58})
    return prepare_text(tmp_path, frame.to_csv(index=False), label_column="state", missing_values={"state": ["?"]})


def saved(folder, content):
    return write_tree(folder, {"new.csv": content}) / "new.csv"


def test_one_parse_gives_samples_text_and_labels_in_one_order(store, tmp_path):
    path = saved(tmp_path, "Patient;STATE;glucose;rare\n007;ill ;90,5;\n\n008;1,0;;\n1e3;?;99;\n10;new;98;\n")
    source = TableSource(path, store.meta)
    rows = source.listing.rows
    path.unlink()
    [(ids, samples)] = source.read()
    assert ids == ["0", "1", "2", "3"]
    np.testing.assert_array_equal(samples[:, 0], [90.5, np.nan, 99, 98])
    assert rows.text("patient") == ["007", "008", "1e3", "10"]
    assert rows.classes(store.meta.classes) == ["Ill", "1", "", "new"]
    np.testing.assert_array_equal(rows.values("glucose"), [90.5, np.nan, 99, 98])
    with pytest.raises(InputError, match="Did you mean 'Patient'"):
        rows.text("patients")


def test_a_model_that_recorded_no_label_column_takes_a_usual_name(store):
    assert NewRows(read_frame(pd.DataFrame({"outcome": [True]})), {}).classes(["TRUE"]) == ["TRUE"]
    with pytest.raises(InputError, match="Add one named 'state'"):
        NewRows(read_frame(pd.DataFrame({"outcome": [True]})), store.meta.reading).classes(["TRUE"])


def test_a_manifest_of_new_images_has_the_stores_ids(tmp_path):
    files = picture_files()
    write_tree(tmp_path, files | {"m.csv": "scan,who,label\n" + "".join(f"{name},007,CAT\n" for name in files)})
    store = prepare(tmp_path / "m.csv")
    listing = ImageSource(tmp_path / "m.csv", store.meta).listing
    rows = listing.rows
    assert listing.ids == store.index.ids
    assert (rows.text("who"), rows.classes(["cat"])) == (["007"] * 8, ["cat"] * 8)


def test_ranges_are_of_ten_rows_or_more_and_hold_no_rows_value(store):
    glucose, rare = store.meta.columns
    assert glucose.usual == np.quantile(GLUCOSE, [0.05, 0.95]).round().tolist()
    assert (glucose.bounds, rare.usual, rare.bounds) == ([64, 192], [], [])


def test_a_row_without_values_keeps_its_id_and_is_named(store, tmp_path, capsys):
    ids, samples = read_new(store, saved(tmp_path, "site,glucose,rare\na,90,\na,,\na,91,\na,,\n"))
    assert (ids, np.isnan(samples).all(1).tolist()) == (["0", "1", "2", "3"], [False, True, False, True])
    assert "id 1, 3" in capsys.readouterr().err


IDS = ["0", "1", "=a.png", "3"]


@pytest.mark.parametrize(
    "content",
    [
        "id,label\n0,cat\n1,\n'=a.png,dog\n",
        "ID;Label;remark\r\n=a.png; Dog;\r\n0,0;CAT;unsure\r\n;;\r\n".encode("utf-8-sig"),
        "id\tlabel\n0\tcat\n1\n=a.png\tdog\n3\n".encode("utf-16"),
    ],
)
def test_a_label_file_as_spreadsheets_save_it(tmp_path, content):
    assert read_label_file(saved(tmp_path, content), IDS, ["cat", "dog"], {}) == {"0": "cat", "=a.png": "dog"}


def test_a_label_file_of_numbers(tmp_path):
    pd.DataFrame({"id": [0, 1, 3], "label": [0, None, "2,5"]}).to_excel(tmp_path / "new.xlsx", index=False)
    assert read_label_file(tmp_path / "new.xlsx", IDS, [], {}) == {"0": 0, "3": 2.5}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0,dgo", "Did you mean 'dog'.*row 2"), ("7,dog", "lacks: '7'"), ("0,dog\n0,cat", "row 3"), ("0,", "no labels")],
)
def test_faults_in_a_label_file_are_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_label_file(saved(tmp_path, f"id,label\n{rows}\n"), IDS, ["cat", "dog"], {})


@pytest.mark.parametrize("write", [write_frame, pd.DataFrame.to_parquet])
def test_a_frames_types_read_alike_from_parquet_and_from_the_frame(tmp_path, write):
    frame = pd.DataFrame(
        {
            "site": pd.Categorical([1, 2, 1]),
            "label": pd.array([True, None, False], "boolean"),
            "hue": pd.Categorical(["red", None, "blue"], ["red", "unused", "blue"]),
            "smokes": [True, False, True],
            "count": pd.array([1, None, 3], "Int64"),
            "dose": pd.array([0.5, 1.5, None], "Float32"),
            "stay": pd.to_timedelta([1, None, 2], "s"),
            "seen": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
        }
    )
    expected = [[1, 1, 1, 0.5, 1], [np.nan, 0, np.nan, 1.5, np.nan], [0, 1, 3, np.nan, 2]]
    if write is write_frame:
        frame = frame.assign(mixed=[1.5, "2", None], band=pd.cut([1, 5, 1], [0, 2, 9]))
        expected = np.c_[expected, [1.5, 2, np.nan], [0, 1, 0]]
    write(frame, tmp_path / "t.parquet")
    store = prepare(tmp_path / "t.parquet", "table")
    assert (store.meta.domains, store.meta.classes, store.index.label[1]) == (["1", "2"], ["false", "true"], -1)
    np.testing.assert_array_equal(store.samples, expected)
    np.testing.assert_array_equal(read_new(store, frame)[1], expected)
