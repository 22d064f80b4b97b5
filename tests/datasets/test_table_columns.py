import numpy as np
import pandas as pd
import pytest

from tests.datasets.generated import index_of, prepare_text, said
from udgcli.common.errors import InputError

COUNT = 40
NOISE = np.random.default_rng(0).normal(size=(3, COUNT)).round(4)


def table(**columns):
    base = {"site": ["a", "b"] * (COUNT // 2), "label": ["p", "p", "q", "q"] * (COUNT // 4), "x": NOISE[0]}
    return pd.DataFrame(base | columns).to_csv(index=False)


def features(store):
    return [column.name for column in store.meta.columns]


def test_domain_and_label_cells_are_text(tmp_path):
    store = prepare_text(tmp_path, "site,label,x\nNA,=1+1,1\n01,<b>x</b>,2\n1,a_b%,3\nnull,NA,4\n1.0,None,5\n")
    assert store.meta.domains == ["01", "1", "1.0", "NA", "null"]
    assert store.meta.classes == ["<b>x</b>", "=1+1", "None", "a_b%"]
    assert "'NA' means no label" in said(store)


@pytest.mark.parametrize(
    ("text", "values", "labels"),
    [
        ("label,x\n1.0,1\n,2\n2.0,3\n", {}, ["1", "", "2"]),
        ("label,x\n1,1\nNA,2\n2,3\n", {}, ["1", "", "2"]),
        ('"label","x"\n"NA",1\nNA,2\n"EU",3\n', {}, ["NA", "", "EU"]),
        ("label,x\na,1\n?,2\nb,3\n", {"missing_values": {"label": ["?"]}}, ["a", "", "b"]),
        ("label,x\n0,1\n-999,2\n1,3\n", {"missing_values": [0, -999]}, ["0", "", "1"]),
    ],
)
def test_missing_labels(tmp_path, text, values, labels):
    assert [label for _, label, _ in index_of(prepare_text(tmp_path, text, **values)).values()] == labels


def test_a_full_stop_or_a_hyphen_makes_no_new_name_and_other_punctuation_gets_a_notice(tmp_path):
    store = prepare_text(tmp_path, "site,x\nNorth,1\nNorth,1\nNorth.,2\nB cell,3\nB-cell,4\nB-cell,4\nA,5\nA*,6\n")
    assert store.meta.domains == ["A", "A*", "B-cell", "North"]
    assert "'A' and 'A*'" in said(store)


def test_without_usual_names_there_is_one_domain_and_no_label(tmp_path):
    store = prepare_text(tmp_path, "place,disease,x\na,yes,1\nb,no,2\n")
    assert (store.meta.domains, store.meta.classes) == (["all"], [])
    assert "name it in `label_column`" in said(store)


def test_constant_columns_and_rare_categories_are_kept_and_nothing_is_fitted(tmp_path):
    store = prepare_text(tmp_path, "site,k,test,share\na,7,-,10%\na,7,+,20%\nb,7,None,\n")
    assert store.meta.columns[1].categories == ["+", "-", "None"]
    np.testing.assert_array_equal(store.samples, np.float32([[7, 1, 10], [7, 0, 20], [7, 2, np.nan]]))


def test_a_stray_word_is_named_with_its_column_and_row(tmp_path):
    text = table(y=[*NOISE[1, :5], "pending", *NOISE[1, 6:]])
    with pytest.raises(InputError, match=r"'pending' \(column 'y', row 7\) is not a number"):
        prepare_text(tmp_path, text)
    assert np.isnan(prepare_text(tmp_path, text, missing_values=["Pending"]).samples[:, 1]).sum() == 1


@pytest.mark.parametrize(
    "cells", [[f"{value} kg" for value in NOISE[1]], ["not done"] * 25 + list(NOISE[1, :15]), ["<0.1", *NOISE[1, 1:]]]
)
def test_measurements_never_become_categories_unasked(tmp_path, cells):
    with pytest.raises(InputError, match=r"column 'y'.* is not a number"):
        prepare_text(tmp_path, table(y=cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PatientID", np.arange(COUNT) + 5),
        ("Record No", np.arange(COUNT) * 7),
        ("who", [f"S{n:03}" for n in range(COUNT)]),
        ("seen", ["2024-01-31", "2024-02-01 10:00"] * 20),
        ("seen", ["31.01.2024", "1/2/24", "3 Feb 2024", "Feb 3, 2024", "Mar 2024"] * 8),
        ("visit_date", [20240131, 20240201] * 20),
        ("unused", [""] * COUNT),
    ],
)
def test_identifiers_and_dates_are_left_out_with_a_notice(tmp_path, name, cells):
    store = prepare_text(tmp_path, table(**{name: cells}))
    assert features(store) == ["x"]
    assert f"Left out '{name}'" in said(store)
    assert features(prepare_text(tmp_path, table(**{name: cells}), feature_columns=["x", name])) == ["x", name]


def test_measurements_with_names_like_identifiers_are_kept(tmp_path):
    text = table(lipid=NOISE[1], body_mass_index=NOISE[2], copy_number=np.arange(COUNT) % 3)
    assert features(prepare_text(tmp_path, text)) == ["x", "lipid", "body_mass_index", "copy_number"]


def test_settings_choose_features_and_roles_are_never_among_them(tmp_path):
    text = table(lh_a=NOISE[1], lh_b=NOISE[2], code=[0, 2, 10, 2] * 10, ward=np.arange(COUNT) // 4 * 3)
    values = {"feature_columns": "*", "ignore_columns": "LH_*", "categorical_columns": "code", "group_column": "ward"}
    store = prepare_text(tmp_path, text, missing_values={"code": [0]}, **values)
    assert features(store) == ["x", "code"]
    np.testing.assert_array_equal(store.samples[:4, 1], [np.nan, 1, 0, 1])
    assert "more than one site: 10." in store.meta.warnings[0]


def test_classes_keeps_the_original_row_numbers(tmp_path):
    store = prepare_text(tmp_path, table(), classes=["q"])
    assert store.index.ids[:3] == ["2", "3", "6"]
    assert store.samples[2, 0] == np.float32(NOISE[0, 6])


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ({}, {"label_column": "lable"}, "Did you mean 'label'"),
        ({}, {"ignore_columns": "z*"}, "`ignore_columns` must name a column"),
        ({}, {"missing_values": {"z": [0]}}, "`missing_values` must name a column"),
        ({}, {"ignore_columns": "x"}, "no feature columns"),
        ({"site": ["a", ""] * 20}, {}, "row 3 has no domain"),
        ({"label": NOISE[1]}, {}, "measurements"),
    ],
)
def test_mistakes_are_named(tmp_path, columns, values, message):
    with pytest.raises(InputError, match=message):
        prepare_text(tmp_path, table(**columns), **values)


def test_a_measurement_that_determines_the_label_is_warned_of(tmp_path):
    leak = NOISE[1] + [0, 0, 50, 50] * 10
    assert prepare_text(tmp_path, table(y=NOISE[1])).meta.warnings == []
    (warning,) = prepare_text(tmp_path, table(leak=leak)).meta.warnings
    assert "one feature alone: 'leak'" in warning


def test_repeated_rows_are_grouped_unless_chance_explains_them(tmp_path):
    fine = {name: np.r_[values[1], values[1:]] for name, values in zip("xyzw", [*NOISE, -NOISE[0]], strict=True)}
    assert prepare_text(tmp_path, table(**fine)).groups.tolist() == [0, 0, *range(2, COUNT)]
    assert prepare_text(tmp_path, table(x=np.arange(COUNT) % 3)).meta.warnings == []
