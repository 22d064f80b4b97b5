"""A new kind of data needs one registry line, and no change to the rest of udg."""

import json
from pathlib import Path

import pytest

import udgcli
from tests.helpers import read_csv, udg
from tests.kinds.toy import Toy, write_toy
from udgcli.kinds import KINDS


@pytest.fixture(autouse=True)
def registered():
    before = dict(KINDS)
    KINDS.clear()
    KINDS.update({"toy": Toy()} | before)
    yield
    del KINDS["toy"]


def test_it_goes_through_run():
    source = write_toy("train.toy", ["north", "west"])
    scores = udgcli.run(source=source, methods=["scl", "raw"], targets="west", steps=2, label_fractions=1)
    held_out = scores.query("role == 'ood' and probe == 'linear' and features == 'backbone'").set_index("method")
    assert set(held_out.index) == {"scl", "raw"}
    assert held_out.accuracy["raw"] > 90
    assert "2 signals each" in Path("runs/report/index.html").read_text()


def test_it_goes_through_fit_the_card_predict_and_check():
    udg("fit", write_toy("train.toy", ["north", "south", "west"]), "--to", "model")
    card = Path("model/card.md").read_text()
    assert "2 signals each" in Path("model/card.html").read_text()
    assert "levels, linear" in card
    assert "simclr, linear" in card
    udg("predict", "model", write_toy("new.toy", ["east"]), "--to", "labels.csv")
    right = [row["label"] == ("down", "up")[int(row["id"][4:]) % 2] for row in read_csv("labels.csv")]
    assert len(right) == 40
    assert sum(right) >= 38
    assert json.loads(udg("check", "model", "new.toy", "--json"))["verdict"] == "familiar"
    assert udgcli.load_bundle("model").check(write_toy("far.toy", ["east"], level=9)).verdict == "foreign"
