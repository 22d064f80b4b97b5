"""The defaults of `fit` give an honest answer, or none."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.helpers import udg
from udgcli import InputError

QUICK = {"probes": "linear", "effort": "quick"}


def patients(sites=3, rows=100, rate=0.5, seed=0):
    random, count = np.random.default_rng(seed), sites * rows
    is_ill = random.random(count) < rate
    return pd.DataFrame(
        {
            "site": np.repeat([f"s{at}" for at in range(sites)], rows),
            "marker": random.normal(1.5 * is_ill, 1).round(3),
            "noise": random.normal(size=count).round(3),
            "label": np.where(is_ill, "ill", "well"),
        }
    )


def test_uneven_classes_shift_the_decision_and_not_the_probabilities():
    model, new = udgcli.fit(patients(rows=300, rate=0.12), "model", **QUICK), patients(1, 3000, 0.12, seed=1)
    answers = model.predict(new, probabilities=True)
    assert answers.p_ill.mean() == pytest.approx(0.12, abs=0.02)
    assert (answers.label == "ill")[new.label == "ill"].mean() > 0.7
    assert model.evaluate(new).balanced_accuracy > 74
    assert "true rates" in Path("model/card.md").read_text()
    assert (model.predict(new, threshold=0.5).label == "well").equals(answers.p_well >= 0.5)


def test_a_stray_label_does_not_change_the_model():
    table, new = patients(), patients(1, seed=1)
    blank = udgcli.fit(table.assign(label=table.label.mask(table.index == 7)), "blank", **QUICK)
    stray = udgcli.fit(table.assign(label=table.label.mask(table.index == 7, "wlel")), "stray", **QUICK)
    pd.testing.assert_frame_equal(stray.predict(new, probabilities=True), blank.predict(new, probabilities=True))
    assert not any(b"wlel" in path.read_bytes() for path in Path("stray").iterdir())


def test_one_label_for_each_class_is_enough_and_one_class_is_not():
    table = patients().sort_values("marker", ignore_index=True)
    table["label"] = ["well", *[None] * 298, "ill"]
    assert udgcli.fit(table, "model", effort="quick").predict(table[::299]).label.tolist() == ["well", "ill"]
    with pytest.raises(InputError, match="'well'"):
        udgcli.fit(table.assign(label="well"), "other")


def test_a_class_at_one_site_leaves_no_expected_score():
    table = patients(4)
    table.loc[table.site != "s0", "label"] = "well"
    table.to_csv("table.csv", index=False)
    output = udg("fit", "table.csv", "--to", "model", "--json", probes="linear")
    found = json.loads(output[output.index("{\n") :])
    assert found["expected_score"] is None
    assert "'ill'" in found["warnings"][0]
    assert udgcli.load_bundle("model").classes == ["ill", "well"]


def test_small_sites_are_pooled_and_never_named():
    small = patients(6, 2, seed=1).assign(site=lambda rows: "tiny" + rows.site, marker=lambda rows: -rows.marker)
    expected = udgcli.fit(pd.concat([patients(), small]), "model", **QUICK).description.expected
    assert list(expected.sites) == ["s0", "s1", "s2", "the smaller sites together"]
    assert expected.score == pytest.approx(np.mean([scores["accuracy"] for scores in expected.sites.values()]))
    assert not any(b"tinys" in path.read_bytes() for path in Path("model").iterdir())


def test_a_long_tailed_label_is_learnt_by_its_logarithm_and_stays_positive():
    table = patients(4, 150)
    truth = np.exp(5 + table.marker)
    table["label"] = (truth * np.random.default_rng(1).lognormal(0, 0.2, 600)).round(1)
    answers = udgcli.fit(table[:450], "model", **QUICK).predict(table[450:], keep_index=True)
    assert np.median(abs(answers.value / truth[450:] - 1)) < 0.15
    assert (answers.low >= 0).all()
    assert table.label[450:].between(answers.low, answers.high).mean() > 0.8


def test_an_interval_widens_far_from_the_training_rows():
    table = patients().assign(label=lambda rows: rows.marker + np.random.default_rng(1).normal(size=300))
    model = udgcli.fit(table, "model", **QUICK)
    answers = model.predict(pd.DataFrame({"marker": [0.7, 0.7], "noise": [0, 6]}))
    near, far = answers.high - answers.low
    assert far > 1.3 * near


@pytest.mark.parametrize(("options", "message"), [({"probabilities": True}, "number"), ({"threshold": 0.5}, "number")])
def test_a_model_of_numbers_has_no_probabilities(options, message):
    table = patients().assign(label=lambda rows: rows.marker + rows.noise**2)
    with pytest.raises(InputError, match=message):
        udgcli.fit(table, "model", **QUICK).predict(table, **options)
