from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.datasets.generated import picture_files, prepare, prepare_text, said, write_tree
from udgcli.common.errors import InputError
from udgcli.kinds.detect import detect_source

COUNT = 100
RANDOM = np.random.default_rng(0)
AGES, NOISE = RANDOM.uniform(8, 80, COUNT).round(1), RANDOM.normal(size=COUNT).round(4)


def table(label=AGES, **columns):
    return pd.DataFrame({"site": ["a", "b"] * (COUNT // 2), "label": label, "x": NOISE} | columns).to_csv(index=False)


def regression(folder, text, **values):
    return prepare_text(folder, text, task="regression", **values)


def detect(folder, text, **given):
    return detect_source(write_tree(folder, {"t.csv": text}) / "t.csv", given)


@pytest.mark.parametrize("spell", [str, lambda text: text.replace(",", ";").replace(".", ",")])
def test_numbers_are_labels_and_fill_every_split(tmp_path, spell):
    store = regression(tmp_path, spell(table()))
    np.testing.assert_array_equal(store.index.value, AGES)
    assert Counter(store.index.split) == {"train": 80, "validation": 10, "test": 10}
    assert (store.meta.classes, store.meta.warnings) == ([], [])
    assert "class" not in said(store)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("label,x\n1.5,1\nNA,2\n-999.0,3\n,4\n2e3,5\n", [1.5, np.nan, np.nan, np.nan, 2000]),
        ("label;x\n1.234;0,5\n2;1\n", [1234, 2]),
        ("label;x\n1,234;0,5\n2;1\n", [1.234, 2]),
        ("label,x\n12%,1\n50%,2\n", [12, 50]),
    ],
)
def test_numeric_labels_are_read_like_any_column_of_numbers(tmp_path, text, expected):
    np.testing.assert_array_equal(regression(tmp_path, text, missing_values=[-999]).index.value, expected)


def test_a_manifest_gives_numbers(tmp_path):
    files = picture_files()
    write_tree(tmp_path, files | {"m.csv": "path;label\n" + "".join(f"{name};{n},5\n" for n, name in enumerate(files))})
    found = detect_source(tmp_path / "m.csv", {})
    np.testing.assert_array_equal(prepare(tmp_path / "m.csv", **found.overrides).index.value, np.arange(8) + 0.5)
    with pytest.raises(InputError, match="folders give classes"):
        detect_source(tmp_path / "a", {"task": "regression"})


@pytest.mark.parametrize(
    ("label", "message"),
    [(["old", *AGES[1:]], r"'old' \(column 'label', row 2\) is not a number"), ([7] * COUNT, "Every label .* is 7")],
)
def test_labels_that_cannot_be_predicted_are_refused(tmp_path, label, message):
    with pytest.raises(InputError, match=message):
        regression(tmp_path, table(label))


def test_numbers_read_as_classes_point_to_regression(tmp_path):
    with pytest.raises(InputError, match="`task: regression`"):
        prepare_text(tmp_path, table())
    assert "as classes, beside 'old'" in said(prepare_text(tmp_path, table(["old", *AGES[1:]])))


@pytest.mark.parametrize("leak", [2024 - AGES.round(), np.log(AGES), np.where(AGES > 40, "old", "young")])
def test_a_feature_derived_from_the_number_stops_the_reading(tmp_path, leak):
    text = table(leak=leak, related=AGES + 10 * NOISE)
    with pytest.raises(InputError, match="ignore_columns=leak"):
        regression(tmp_path, text)
    (warning,) = regression(tmp_path, text, feature_columns="leak").meta.warnings
    assert "one feature alone: 'leak'." in warning


@pytest.mark.parametrize(
    ("label", "task"),
    [
        (AGES, "regression"),
        (AGES.round(), "regression"),
        (np.arange(COUNT) % 50, "classification"),
        ([0, 0.5, 1, 2] * 25, "classification"),
        (["p", "q"] * 50, "classification"),
    ],
)
def test_the_task_is_guessed_aloud(tmp_path, label, task):
    found = detect(tmp_path, table(label))
    assert found.overrides["task"] == task
    assert any(f"Guessed `task: {task}`" in note for note in found.notes)


def test_a_given_task_wins_and_classes_are_counted(tmp_path):
    text = table([1, 1, 1, 2] * 25)
    assert detect(tmp_path, text).class_counts == {"1": 75, "2": 25}
    found = detect(tmp_path, text, task="regression")
    assert (found.overrides["task"], found.classes, found.class_counts) == ("regression", [], {})


@pytest.mark.parametrize(
    ("labels", "code", "classes"),
    [
        ([-1, 0, 1, 0], -1, ["0", "1"]),
        ([-1.0, 0, 1, None], -1, ["0", "1"]),
        ([9, 0, 1, 0], 9, ["0", "1"]),
        ([-1, 1, 1, -1], -1, ["-1", "1"]),
        ([0, 1, 2, 0], 0, ["0", "1", "2"]),
    ],
)
def test_a_shared_missing_code_unlabels_rows_unless_it_is_plainly_a_class(tmp_path, labels, code, classes):
    store = prepare_text(tmp_path, table(labels * 25), missing_values=[code])
    assert store.meta.classes == classes
    assert (f"Kept '{code}'" in said(store)) == (str(code) in classes)
