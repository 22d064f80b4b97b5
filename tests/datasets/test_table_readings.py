"""One value in several spellings, between sites and between training and new rows, under the default settings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.datasets.generated import picture_files, prepare, read_new, write_tree
from udgcli.common.errors import InputError
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.kinds.defaults import detect_settings
from udgcli.kinds.detect import detect_source
from udgcli.kinds.tables.source import TableSource
from udgcli.settings.loading import build_settings
from udgcli.stages.prepare import store_in_memory

COUNT = 120
RANDOM = np.random.default_rng(0)
ROW, SIDE = np.arange(COUNT), RANDOM.integers(0, 2, COUNT)
SITE, NUMBER = ROW % 3, RANDOM.integers(30, 70, COUNT)
NOISE = RANDOM.normal(size=(3, COUNT)).round(3)
BASE = pd.DataFrame({"site": np.array(["a", "b", "c"])[SITE], "label": RANDOM.choice(["p", "q"], COUNT), "x": NOISE[0]})


def stored(frame, **given):
    survey = detect_source(frame, given)
    return store_in_memory(build_settings(given | survey.overrides), survey.source)


def new_cells(store, frame, **changes):
    return np.concatenate([cells for _, cells in TableSource(frame, store.meta, changes=changes).read()])


def spelt(*names):
    return np.array(names, object)[SIDE]


def by_site(*spellings):
    return np.choose(SITE, spellings)


def clock(seconds, form):
    return [form.format(each // 60, each % 60) for each in seconds]


PERCENT = [f"{number}%" for number in NUMBER]
SAME = {
    "True and 1": (SIDE == 1, SIDE),
    "1 and True": (SIDE, SIDE == 1),
    "yes and Y": (spelt("no", "yes"), spelt("N", "Y")),
    "1 and WAHR": (SIDE, spelt("FALSCH", "WAHR")),
    "Male and m": (spelt("Female", "Male"), spelt("f", "m")),
    "Low and low.": (spelt("Low", "Very high"), spelt("low.", "very_high")),
    "01 and 1": (spelt("01", "E5"), spelt("1", "e5")),
    "45% and 45": (PERCENT, NUMBER),
    "45 and 45%": (NUMBER, PERCENT),
    "45% and 0.45": (PERCENT, NUMBER / 100),
    "0.45 and 45%": (NUMBER / 100, PERCENT),
    "6:40 and 400": (clock(NUMBER * 7, "{}:{:02}"), NUMBER * 7),
    "400 and 0:06:40": (NUMBER * 7, clock(NUMBER * 7, "0:{:02}:{:02}")),
    "6:40 and 6:40:00": (clock(NUMBER * 7, "{}:{:02}"), clock(NUMBER * 7, "{}:{:02}:00")),
}


@pytest.mark.parametrize("case", SAME)
def test_new_rows_in_another_spelling_give_the_same_cells(case):
    store = stored(BASE.assign(value=SAME[case][0]))
    assert store.meta.shape == [2]
    np.testing.assert_allclose(new_cells(store, BASE.assign(value=SAME[case][1])), store.samples, rtol=1e-6)


@pytest.mark.parametrize("case", [case for case in SAME if case[:2] not in ("1 ", "45", "0.", "40")] + ["45% and 0.45"])
def test_sites_in_another_spelling_give_the_same_cells(case):
    usual, other = (np.array(each, object).astype(str) for each in SAME[case])
    clean, mixed = (stored(BASE.assign(value=each)) for each in (usual, by_site(usual, usual, other)))
    np.testing.assert_allclose(mixed.samples, clean.samples, rtol=1e-6)


def test_values_that_only_look_alike_stay_apart():
    wards = stored(BASE.assign(ward=np.array(["01", "1", "E5", "E5"])[ROW % 4]))
    assert wards.meta.columns[1].categories == ["01", "1", "E5"]
    for trained, new in (
        (spelt("no", "yes"), SIDE + 1),
        (spelt("N", "T"), SIDE),
        (spelt("Low", "High"), spelt("L", "H")),
    ):
        assert np.isnan(new_cells(stored(BASE.assign(value=trained)), BASE.assign(value=new))[:, 1]).all()


def test_each_sites_labels_are_merged_and_new_ones_are_matched():
    store = stored(BASE.assign(label=by_site(spelt("no", "yes"), spelt("FALSE", "TRUE"), spelt("0", "1"))))
    assert (store.meta.classes, store.index.label.tolist()) == (["no", "yes"], SIDE.tolist())
    rows = TableSource(BASE[:3].assign(label=["N", "Y", "-9999"]), store.meta).listing.rows
    assert rows.classes(store.meta.classes) == ["no", "yes", ""]
    rows = TableSource(BASE[:3].assign(label=["1", "'-x", "'=y"]), store.meta).listing.rows
    assert rows.classes(["01", "-x", "=y"]) == ["01", "-x", "=y"]


def test_class_folders_are_merged_and_renamed_too(tmp_path):
    files = (
        picture_files(["a"], ["no", "yes"]) | picture_files(["b"], ["0", "1"]) | picture_files(["c"], ["neg", "yes"])
    )
    store = prepare(write_tree(tmp_path / "t", files), layout="domain/class", rename_values={"label": {"neg": "no"}})
    assert np.bincount(store.index.label).tolist() == [6, 6]


@pytest.mark.parametrize("column", ["label", "sex"])
def test_codings_that_cannot_be_matched_stop_until_they_are_renamed(column):
    frame = BASE.assign(**{column: by_site(spelt("F", "M"), spelt("Female", "Male"), spelt("1", "2"))})
    with pytest.raises(InputError, match=f"'c' has '1', '2'.*rename_values.{column}"):
        stored(frame)
    store = stored(frame, **{f"rename_values.{column}": {1: "F", 2.0: "M"}})
    assert (store.index.label if column == "label" else new_cells(store, frame)[:, 1]).tolist() == SIDE.tolist()
    with pytest.raises(InputError, match=f"code '{column}' differently"):
        stored(BASE.assign(**{column: SIDE + (SITE == 2)}))


def test_sites_that_each_have_some_of_the_categories_are_not_two_codings():
    school = by_site(spelt("rural", "urban"), spelt("inner", "outer"), spelt("rural", "rural"))
    assert len(stored(BASE.assign(school=school)).meta.columns[1].categories) == 4


@pytest.mark.parametrize("code", [-9999, 9999, 999])
def test_a_code_that_training_never_had_is_missing_in_new_rows(code):
    store, new = stored(BASE.assign(value=NUMBER)), BASE[:2].assign(value=[code, 99])
    np.testing.assert_array_equal(new_cells(store, new)[:, 1], [np.nan, 99])
    assert new_cells(store, new, keep_codes="value")[0, 1] == code


@pytest.mark.parametrize("labels", [NOISE[1], SIDE, spelt("ill", "well")])
def test_a_code_among_the_labels_unlabels_its_row(labels):
    store = stored(BASE.assign(label=np.where(ROW % 20, labels, -9999)))
    np.testing.assert_array_equal(store.index.label < 0, ROW % 20 == 0)


def test_percentages_are_predicted_and_scored_as_the_user_wrote_them():
    store = stored(BASE.assign(label=PERCENT))
    np.testing.assert_array_equal(store.index.value, NUMBER)
    for labels in (PERCENT, NUMBER, NUMBER / 100):
        np.testing.assert_allclose(TableSource(BASE.assign(label=labels), store.meta).listing.rows.values(), NUMBER)


def test_a_large_offset_loses_no_digit():
    frame = BASE.assign(value=1_700_000_000 + NUMBER, year=2000 + SIDE)
    store = stored(frame)
    assert [bool(column.offset) for column in store.meta.columns] == [False, True, False]
    np.testing.assert_array_equal(store.samples[:, 1].astype(float) + store.meta.columns[1].offset, frame.value)
    np.testing.assert_array_equal(new_cells(store, frame[:1]), store.samples[:1])


@pytest.mark.parametrize(
    ("name", "labels", "task"),
    [
        ("days_in_hospital", ROW % 8, "regression"),
        ("outcome", np.repeat(np.arange(12), [3, 8, 16, 22, 22, 18, 12, 8, 5, 3, 2, 1]), "regression"),
        ("outcome", ROW // 10, "classification"),
    ],
)
def test_counts_are_numbers_to_predict(name, labels, task):
    assert stored(BASE.drop(columns="label").assign(**{name: labels}), label_column=name).meta.task == task


@pytest.mark.parametrize(
    "columns",
    [
        {"died": spelt("ill", "well"), "y0": NOISE[1], "smoker": np.where(ROW % 2, "yes", "no")},
        {"died": SIDE, "y0": NOISE[1], "smoker": np.where(ROW % 2, "yes", "no")},
        {"state": [f"s{row % 40}" for row in ROW], "salary": NOISE[1]},
        {"target": SIDE, "outcome": ROW % 2},
    ],
)
def test_several_possible_labels_are_listed(columns):
    with pytest.raises(InputError, match=f"'{next(iter(columns))}', '{list(columns)[-1]}'.*label_column"):
        stored(BASE.drop(columns="label").assign(**columns))


@pytest.mark.parametrize("copy", [spelt("home", "ward"), 5 - SIDE, np.where(SIDE, NOISE[1], np.nan)])
def test_a_recoded_label_stops_until_it_is_named(copy):
    frame = BASE.assign(label=SIDE, discharge=copy, strong=np.where(ROW % 15, SIDE, 1 - SIDE))
    with pytest.raises(InputError, match="ignore_columns=discharge\\."):
        stored(frame)
    assert stored(frame, ignore_columns="discharge").meta.shape == [2]
    assert stored(frame, feature_columns=["x", "discharge"]).meta.shape == [2]


@pytest.mark.parametrize(
    ("column", "rows"), [("name", 3), ("who", 3), ("who", 1), ("Patient Name", 20), ("surname", 20)]
)
def test_no_name_is_stored(column, rows):
    people = SITE * COUNT + ROW // (3 * rows)
    names = [
        f"Marker {'abcdefghij'[each // 100]}{'klmnopqrst'[each // 10 % 10]}{'ABCDEFGHIJ'[each % 10]}" for each in people
    ]
    store = stored(BASE.assign(**{column: names}))
    assert store.meta.shape == [1] and "Marker" not in store.meta.model_dump_json(exclude={"notices"})
    assert len(set(store.groups)) == (COUNT if column == "surname" else len(set(names)))


def test_a_category_needs_ten_people_and_a_tiny_table_still_reads():
    frame = BASE.assign(patient=ROW // 6 * 2, job=np.where(ROW < 30, "few people", "many"))
    assert stored(frame).meta.columns[1].categories == ["many"]
    tiny = stored(BASE.assign(job=spelt("u", "v"), smoker=spelt("no", "yes"))[:8])
    assert [column.name for column in tiny.meta.columns] == ["x", "smoker"]
    assert tiny.samples[:, 1].tolist() == SIDE[:8].tolist() and not tiny.meta.columns[0].usual


def test_copies_and_people_are_joined_and_kept_out_of_the_sources():
    frame = BASE.assign(y0=NOISE[1], z=NOISE[2], patient=[f"p{7 * (row // 2)}" for row in ROW])
    frame.loc[3, ["x", "y0", "z"]] = frame.loc[0, ["x", "y0", "z"]]
    store = stored(frame, label_column="label")
    assert store.groups[:6].tolist() == [0, 0, 0, 0, 4, 4]
    assert len(set(zip(store.groups, store.index.split, strict=True))) == len(set(store.groups))
    at_target = set(store.groups[SITE == 2])
    assert store.source_rows("c").tolist() == [row for row in ROW if store.groups[row] not in at_target]
    assert "0 = 3" in "".join(store.meta.notices) and "0 = 3" not in "".join(store.meta.warnings)


def test_numbers_that_each_site_counts_anew_are_one_person_only_if_their_labels_agree():
    frame = BASE.assign(patient=ROW // 3 + 1)
    assert len(set(stored(frame, group_column="patient").groups)) == COUNT
    assert len(set(stored(frame.assign(label=SIDE[ROW // 3])).groups)) == COUNT // 3


def test_a_person_whom_the_given_splits_part_moves_to_training():
    store = stored(BASE.assign(patient=ROW // 4 * 3, split=np.where(ROW < 98, "train", "test")))
    assert (store.index.split == "train").tolist() == (ROW < 100).tolist()


@pytest.mark.parametrize(("tail", "rows"), [("", 3), (",,\n", 4), (",,\n,,\n", 3)])
def test_a_row_of_empty_cells_keeps_its_id(tmp_path, tail, rows):
    path = write_tree(tmp_path, {"new.csv": f"site,label,x\na,p,1\n,,\n\na,q,2\n{tail}"}) / "new.csv"
    ids, cells = read_new(stored(BASE), path)
    assert ids == list("0123")[:rows]
    np.testing.assert_array_equal(cells[:3, 0], [1, np.nan, 2])


@pytest.mark.parametrize(("suffix", "period"), [("dta", "%tm"), ("sav", "MOYR8")])
def test_periods_are_dates_and_a_refusal_is_missing(tmp_path, suffix, period):
    frame = BASE.assign(seen=700.0 + NUMBER, income=np.where(ROW % 10, NUMBER * 30.0, 999))
    write, path = getattr(pyreadstat, f"write_{suffix}"), tmp_path / f"t.{suffix}"
    write(frame, path, variable_format={"seen": period}, variable_value_labels={"income": {999: "refused"}})
    store = prepare(path, "table")
    assert [column.name for column in store.meta.columns] == ["x", "income"]
    np.testing.assert_array_equal(np.isnan(store.samples[:, 1]), ROW % 10 == 0)


def test_pandas_periods_are_dates_and_a_named_range_index_is_a_column(tmp_path):
    frame = BASE.assign(seen=pd.period_range("2020-01", periods=COUNT, freq="M")).rename_axis("record")
    frame.to_parquet(tmp_path / "t.parquet")
    table = load_table(tmp_path / "t.parquet", Dialect("", "auto"), ())
    assert (table.columns["record"].texts()[5], table.columns["seen"].texts()[1]) == ("5", "2020-02")
    assert stored(frame).meta.shape == prepare(tmp_path / "t.parquet", "table").meta.shape == [1]


def test_a_survey_and_its_store_parse_the_file_once_and_a_frame_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BASE.assign(split="train").to_csv("t.csv", index=False)
    settings, survey = detect_settings(Path("t.csv"), {})
    Path("t.csv").unlink()
    np.testing.assert_array_equal(store_in_memory(settings, survey.source).samples, stored(BASE).samples)
    assert not list(tmp_path.iterdir())
