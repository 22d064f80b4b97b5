"""Each kind of source, from `udg init` and `udg fit` to a new site."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.graphs.sources import write_matrices, write_molecules, write_tudataset
from tests.helpers import read_csv, udg
from udgcli.settings import load_settings

SOURCES = {"molecules": write_molecules, "tudataset": write_tudataset, "matrices": write_matrices}


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr("udgcli.evaluation.trees.TREES", 10)


def test_init_sets_up_the_recipe_and_the_controls_and_the_grid_reports(monkeypatch):
    assert "quartile of node count" in udg("init", "study", "--source", write_molecules())
    monkeypatch.chdir("study")
    settings = load_settings(Path("params.yaml"), ())
    assert (settings.dataset, settings.optimizer, len(settings.targets)) == ("graphs", "muon", 4)
    assert {"untrained", "raw"} <= set(settings.methods)
    udg("run", methods="[domclp,raw]", targets="size4", steps=4, label_fractions=1)
    held_out = [row for row in read_csv("runs/report/results.csv") if row["role"] == "ood"]
    assert {row["method"] for row in held_out} == {"domclp", "raw"}
    assert max(float(row["accuracy"]) for row in held_out if row["method"] == "raw") == 100


@pytest.mark.parametrize("kind", SOURCES)
def test_a_fitted_bundle_serves_every_command_of_a_new_site(kind):
    source = SOURCES[kind]()
    udg("fit", source, "--to", "model", methods="scl", probes="linear", steps=2)
    shutil.rmtree(".udg")
    udg("predict", "model", source, "--to", "labels.csv", "--novelty")
    predicted, scores = pd.read_csv("labels.csv", dtype=str), json.loads(udg("evaluate", "model", source, "--json"))
    assert scores["n"] == len(predicted) and scores["accuracy"] > 75
    assert json.loads(udg("check", "model", source, "--json"))["verdict"] != "foreign"
    udg("suggest", "model", source, "--count", 12, "--to", "asked.csv")
    predicted[predicted.id.isin(pd.read_csv("asked.csv", dtype=str).id)][["id", "label"]].to_csv(
        "done.csv", index=False
    )
    udg("adapt", "model", source, "--labels", "done.csv", "--force", "--to", "adapted")
    assert udgcli.load_bundle("adapted").description.adaptations[0].labels == 12
    assert "graphs" in udg("fit", source, "--to", "other", "--onnx", status=2)


def test_numbers_get_a_value_inside_an_interval():
    source = write_molecules(is_regression=True)
    found = udgcli.fit(source, "model", methods=["raw", "scl"], probes=["linear"], steps=2).predict(source)
    # No label is negative, so a value and its `low` may both rest on 0.
    is_floored = (found.low == 0) & (found.value == 0)
    assert (((found.low < found.value) | is_floored) & (found.value < found.high)).all()
    assert np.corrcoef(found.value, pd.read_csv(source).label)[0, 1] > 0.8


def test_a_molecule_whose_conditions_are_unknown_still_gets_a_prediction():
    frame = pd.read_csv(write_molecules(is_regression=True))
    frame["temperature"] = np.random.default_rng(0).choice([280, 300, 320], len(frame))
    frame.assign(label=frame.label + frame.temperature / 20).to_csv("heated.csv", index=False)
    bundle = udgcli.fit("heated.csv", "model", probes=["linear"])
    values = bundle.predict(pd.DataFrame({"smiles": "CCCO", "temperature": [280, 320, None]})).value
    assert values[1] - values[0] == pytest.approx(2, abs=0.3)
    assert values[0] < values[2] < values[1]
