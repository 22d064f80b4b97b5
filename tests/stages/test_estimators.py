"""`udgcli.Classifier` and `udgcli.Regressor`. One linear member keeps these cheap."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import udgcli
from tests.helpers import read_csv, udg

CHEAP = {"effort": "quick", "probes": "linear"}
X = np.random.default_rng(0).normal(size=(90, 3))
SITES, IS_HIGH = np.arange(3).repeat(30), X[:, 0] > 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["Classifier", "Regressor"])
def test_scikit_learns_checks(name, monkeypatch):
    # The checks never read the card, which would take half of their time.
    monkeypatch.setattr("udgcli.stages.fit_in_memory.Card.files", lambda card: {})
    monkeypatch.setattr("udgcli.stages.fit_in_memory.Card.lines", lambda card: [])
    check_estimator(getattr(udgcli, name)(**CHEAP))


@pytest.mark.parametrize(
    ("classes", "dtype"), [([2, 10], "Int64"), ([False, True], "boolean"), (["NA", "na"], object), ([0.0, 1.0], float)]
)
def test_classes_keep_their_type_beside_missing_labels(classes, dtype):
    truth = np.array(classes)[IS_HIGH.astype(int)]
    y = pd.Series(truth, dtype=dtype).mask(np.arange(90) % 4 == 0)
    model = udgcli.Classifier(**CHEAP).fit(X, y, SITES)
    assert [(label, type(label)) for label in model.classes_.tolist()] == [(each, type(each)) for each in classes]
    assert (model.predict(X) == truth).mean() > 0.9
    assert model.score(X, y) > 0.9
    assert (model.classes_[model.predict_proba(X).argmax(1)] == model.predict(X)).all()


def test_every_column_is_used_as_given_and_the_saved_bundle_agrees(capfd):
    names = ["label", "site", "patient_id", "split", "smiles", "Unnamed: 0", "date", "a[1], b*"]
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (90, len(names))), columns=names)
    frame["coded"] = np.where(IS_HIGH, 999, np.arange(90) % 5)
    frame["ward"] = pd.Categorical(np.arange(90) % 3)
    y = (frame[names].sum(axis=1) + 30 * IS_HIGH + 20 * (frame.ward == 1)).rename("label")
    model = udgcli.Regressor(**CHEAP).fit(frame.rename_axis("visit"), y, SITES)
    columns = model.bundle_.description.columns
    assert [column.name for column in columns] == list(frame.columns)
    assert (columns[-2].missing_codes, columns[-1].kind) == ([], "category")
    assert model.score(frame, y) > 0.95
    assert (capfd.readouterr(), list(Path().iterdir())) == (("", ""), [])
    pickle.loads(pickle.dumps(model)).save("model")
    frame.to_csv("new.csv", index=False)
    udg("predict", "model", "new.csv", "--to", "values.csv")
    saved = [[float(row[name]) for name in ("value", "low", "high")] for row in read_csv("values.csv")]
    np.testing.assert_allclose(saved, np.column_stack([model.predict(frame), model.predict_interval(frame)]), 1e-5)
    assert "at a new site" in Path("model/card.md").read_text()


def test_an_encoder_leaves_no_file_and_pickles(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = udgcli.Classifier(methods="scl", steps=2, **CHEAP).fit(X, IS_HIGH, SITES > 0)
    assert (capfd.readouterr(), list(Path().iterdir()), list(tmp_path.glob("tmp*"))) == (("", ""), [], [])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_they_work_in_scikit_learns_tools():
    model = clone(udgcli.Classifier(**CHEAP).set_params(seeds=3))
    pipeline = make_pipeline(StandardScaler(), model)
    scores = cross_val_score(pipeline, X, IS_HIGH, groups=SITES, cv=GroupKFold(3), params={"classifier__groups": SITES})
    assert scores.min() > 0.8
    importances = permutation_importance(model.fit(X, IS_HIGH), X, IS_HIGH, n_repeats=2, random_state=0)
    assert importances.importances_mean[0] > 0.3 > importances.importances_mean[1:].max()
    assert model.bundle_.description.origin.seed == 3


@pytest.mark.parametrize(
    ("settings", "groups", "fact"),
    [({"seedz": 1}, None, "seeds"), ({"label_column": "x0"}, None, "label_column"), ({}, [None] * 90, "groups")],
)
def test_a_mistake_is_a_value_error(settings, groups, fact):
    with pytest.raises(ValueError, match=fact):
        udgcli.Classifier(**settings).fit(X, IS_HIGH, groups)
