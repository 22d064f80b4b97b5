"""`udg suggest` on a bundle that only embeds, and `udg fit --labels`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.helpers import udg

QUICK = {"effort": "quick", "methods": ["raw"], "probes": ["linear"]}


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"site": ["a"] * 100 + ["b"] * 30 + ["c"] * 30, "noise": random.normal(size=160).round(3)})
    rows["size"] = (random.choice([-3, 3], 160) + random.normal(size=160) / 2).round(3)
    rows.to_csv("rows.csv", index=False)
    return rows


@pytest.mark.parametrize("is_number", [False, True])
def test_from_no_labels_to_a_scored_model(is_number, rows):
    asked = udgcli.fit("rows.csv", "model", **QUICK).suggest("rows.csv", 24, keep=["site", "size"])
    assert asked["site"].value_counts().tolist() == [8, 8, 8]
    size = asked["size"].astype(float)
    asked["label"] = 2 * size if is_number else np.where(size > 0, "large", "small")
    asked.to_csv("asked.csv", index=False)
    model = udgcli.fit("rows.csv", "model", labels="asked.csv", **QUICK)
    assert model.description.expected.is_by_site
    found = model.predict("rows.csv")
    if is_number:
        np.testing.assert_allclose(found["value"], 2 * rows["size"], atol=0.5)
    else:
        assert (found["label"] == np.where(rows["size"] > 0, "large", "small")).all()


@pytest.mark.parametrize(
    ("content", "fact"),
    [("id,label\n0,\n", "no labels"), ("row,label\n0,x\n", "'row'"), ("id,label\n0,x\n999,y\n", "999")],
)
def test_a_file_that_does_not_fit_is_refused(content, fact, rows):
    Path("asked.csv").write_text(content)
    assert fact in udg("fit", "rows.csv", "--labels", "asked.csv", "--to", "model", status=2)


@pytest.mark.parametrize(
    ("source", "settings"),
    [("recordings.csv", {}), ("reviews.csv", {"offline": True}), ("molecules.csv", {"probes": ["cosine"]})],
)
def test_every_kind_of_data_takes_its_labels_from_a_file(source, settings):
    udg("demo", ".")
    labelled = udgcli.fit(source, "labelled", **QUICK | settings)
    table = pd.read_csv(source)
    label = labelled.description.reading["label_column"]
    ids = table["recording"] if "recording" in table else table.index.to_series()
    pd.DataFrame({"id": ids, "label": table[label]}).drop_duplicates().to_csv("asked.csv", index=False)
    table.drop(columns=label).to_csv("bare.csv", index=False)
    model = udgcli.fit("bare.csv", "model", labels="asked.csv", **QUICK | settings)
    pd.testing.assert_frame_equal(model.predict(source), labelled.predict(source))


def test_a_site_of_nine_labels_still_counts_in_the_score(rows):
    asked = rows.groupby("site").head(12).drop(index=[130, 131, 132])
    is_large = (asked["size"] > 0) != (asked.site == "c")
    pd.DataFrame({"id": asked.index, "label": np.where(is_large, "large", "small")}).to_csv("asked.csv", index=False)
    model = udgcli.fit("rows.csv", "model", labels="asked.csv", **QUICK)
    # The labels of the site c contradict the others', so a score that covers it cannot be high.
    assert model.description.expected.score < 85
