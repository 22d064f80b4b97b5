"""New rows that a model cannot make sense of, and labels for a table that is sorted in between."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.helpers import udg
from udgcli.common.errors import InputError


def patients(sites, seed):
    random, count = np.random.default_rng(seed), 60 * len(sites)
    is_ill = random.random(count) < 0.5
    return pd.DataFrame(
        {
            "site": np.repeat(sites, 60),
            "label": np.where(is_ill, "-ill", "=well"),
            "glucose": random.normal(90 + 12 * is_ill, 6).round(1),
            "pressure": np.where(is_ill ^ (random.random(count) < 0.12), "High", "Low"),
            "noise": random.normal(70, 8, count).round(1),
        }
    )


NEW = patients(["east"], 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mismatches")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        frame = patients(["north", "south", "west"], 0).assign(secret="MARKER")
        udgcli.fit(frame, "model", effort="quick", probes="linear", ignore_columns="secret")
    return folder


@pytest.fixture
def model(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return udgcli.load_bundle(folder / "model")


def test_a_frames_ignored_columns_are_not_kept(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == "samples.npy" for path in files)
    assert not any(b"MARKER" in path.read_bytes() or path.suffix == ".parquet" for path in files)


@pytest.mark.parametrize(
    ("column", "cells"),
    [("glucose", NEW.glucose / 18), ("glucose", np.nan), ("glucose", -9999), ("pressure", NEW.pressure.str[0])],
)
def test_predict_stops_where_check_and_evaluate_name_the_cause(model, column, cells):
    NEW.assign(**{column: cells}).to_csv("new.csv", index=False)
    assert f"'{column}'" in udg("predict", model.path, "new.csv", "--to", "out.csv", status=2)
    assert not Path("out.csv").exists()
    assert f"'{column}'" in udg("predict", model.path, "new.csv", "--to", "out.csv", "--allow-mismatch")
    checked, scored = model.check("new.csv"), model.evaluate("new.csv")
    assert checked.verdict == "foreign" and f"'{column}'" in str(checked) and scored.mismatches == checked.mismatches


def test_an_ordinary_shift_a_lone_gap_and_an_idle_column_do_not_stop(model, capsys):
    assert len(model.predict(NEW.assign(glucose=NEW.glucose + 15))) == len(NEW)
    assert len(model.predict(NEW[:1].assign(glucose=np.nan))) == 1
    assert (model.predict(NEW.assign(noise=np.nan)).label == model.predict(NEW).label).mean() > 0.9
    assert "'noise' is empty" in capsys.readouterr().err


def test_rename_values_gives_the_clean_answers_in_every_command(model):
    short, renaming = NEW.assign(pressure=NEW.pressure.str[0]), {"pressure": {"H": "High", "L": "Low"}}
    with pytest.raises(InputError, match=r"rename_values\.pressure"):
        model.predict(short)
    pd.testing.assert_frame_equal(model.predict(short, rename_values=renaming), model.predict(NEW))
    np.testing.assert_array_equal(model.embed(short, rename_values=renaming), model.embed(NEW))
    short.to_csv("new.csv", index=False)
    option = {"rename_values.pressure": "{H: High, L: Low}"}
    for command in ("check", "evaluate"):
        assert json.loads(udg(command, model.path, "new.csv", "--json", **option))["mismatches"] == []
    for command, more in (("predict", []), ("embed", []), ("suggest", []), ("adapt", ["--same-mix", "--force"])):
        assert "not seen" not in udg(command, model.path, "new.csv", "--to", f"{command}.csv", *more, **option)
    assert "presure" in udg("check", model.path, "new.csv", status=2, **{"rename_values.presure": "{H: High}"})
    assert "steps" in udg("check", model.path, "new.csv", status=2, steps=3)


def test_udg_reads_the_classes_that_it_wrote(model):
    NEW.drop(columns="label").to_csv("new.csv", index=False)
    udg("predict", model.path, "new.csv", "--to", "out.csv")
    written = pd.read_csv("out.csv").label
    assert set(written) == {"'-ill", "'=well"}
    assert model.evaluate(NEW.assign(label=written)).accuracy == 100
    assert model.adapt("new.csv", "out.csv", force=True).description.adaptations[0].labels == len(NEW)


def test_labels_follow_their_rows_or_stop(model):
    asked = model.suggest(NEW, 20)
    asked["label"] = NEW.label[asked.id.astype(int)].to_numpy()
    asked.to_csv("asked.csv", index=False)
    NEW.sort_values("glucose").assign(note="seen").to_csv("sorted.csv", index=False, sep=";", decimal=",")
    expected, found = (model.adapt(each, "asked.csv", force=True).predict(NEW) for each in (NEW, "sorted.csv"))
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-3)
    with pytest.raises(InputError, match=f"ids {asked.id[0]}\\."):
        model.adapt(NEW.drop(int(asked.id[0])), "asked.csv", force=True)
