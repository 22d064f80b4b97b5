"""The card's verdict and explanations, and each row's reasons, on generated data whose causes are known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.helpers import read_csv, udg, write_table
from udgcli.model.explanation import explain
from udgcli.stages.fit import Options, fit

LINEAR = {"probes": ["linear"]}


def known_causes(rows=150, noise_columns=8):
    """`dose` acts everywhere, `local` everywhere but in s3, and `scanner` only tells the site."""
    random, site = np.random.default_rng(0), np.arange(4).repeat(rows)
    table = pd.DataFrame(random.normal(size=(len(site), noise_columns))).add_prefix("noise")
    table["dose"], table["local"] = random.normal(size=(2, len(site)))
    table["smoker"] = random.choice(["no", "yes"], len(site))
    table["scanner"] = np.array([0, 10, 10, 0])[site] + random.normal(size=len(site))
    table["extra"] = np.where(site < 2, np.nan, random.normal(size=len(site)))
    effects = 3 * table.dose - 2 * table.local * (site != 3) + 3 * (table.smoker == "yes")
    return table.assign(site=[f"s{at}" for at in site], pressure=120 + effects + random.normal(0, 0.5, len(site)))


def card_of(table, **settings):
    table.to_csv("table.csv", index=False)
    return fit(Path("table.csv"), Path("model"), LINEAR | settings, Options("quick"))[1]


@pytest.mark.parametrize("noise_columns", [8, 150])
def test_the_card_finds_the_causes_and_where_they_act(noise_columns):
    card = card_of(known_causes(noise_columns=noise_columns), label_column="pressure")
    names = [column.name for column in card.bundle.description.columns]
    found = explain(card.outcome, 0.1)
    helpful = {names[each.column]: each.fails_at for each in found.importances[:3] if each.helps}
    assert helpful == {"dose": [], "local": ["s3"], "smoker": []}
    assert max(each.mean for each in found.importances[3:]) < 0.03
    assert names[found.importances[0].column] == "dose"
    assert [names[place] for place in found.site_columns] == ["scanner"]
    assert [names[place] for place in found.site_gaps] == ["extra"]
    slopes = {names[curve.column]: np.polyfit(curve.values, curve.answers[:, 0], 1)[0] for curve in found.curves[:3]}
    assert slopes == pytest.approx({"dose": 3, "local": -1.5, "smoker": 3}, abs=0.4)
    text = Path("model/card.md").read_text()
    assert re.search(r"'local' helps only at some.*s3", text)
    assert "'dose' helps at every site" in text
    assert "'pressure'" in card.finding()[0]
    assert card.as_dict()["beats_constant"]


def test_a_label_that_only_follows_the_site_is_no_better_than_the_best_constant():
    table = known_causes(40)
    levels = table.site.map({"s0": 10_000, "s1": 30_000, "s2": 20_000, "s3": 90_000})
    table["pressure"] = levels * np.random.default_rng(0).lognormal(0, 0.2, len(table))
    card = card_of(table, label_column="pressure")
    assert "no better than a constant" in card.finding()[0]
    best = min((table.pressure - guess).abs().mean() for guess in range(0, 100_000, 100))
    assert card.as_dict()["constant_score"] == pytest.approx(best, rel=0.01)
    assert not re.search(r"\de[+-]\d", " ".join(card.lines()))


def test_a_lead_within_the_noise_is_not_called_better():
    leads = []
    for seed in range(6):
        table = known_causes(20, 2).assign(pressure=np.random.default_rng(seed).permutation(["low", "high"] * 40))
        found = card_of(table, label_column="pressure").as_dict()
        leads.append(found["expected_score"] > found["constant_score"])
        assert not found["beats_constant"]
    assert any(leads), "one of them is ahead by chance"


def test_no_picture_has_a_point_for_under_ten_samples():
    card_of(known_causes(8, 2), label_column="pressure")
    page = Path("model/card.html").read_text()
    points = [plot.count("<circle") for plot in re.findall("<svg.*?</svg>", page, re.S)]
    assert points
    assert max(points) <= 32 // 10
    assert '"name">s0' not in page


def test_reasons_name_each_rows_causes_with_their_direction():
    table = known_causes(noise_columns=60)
    bundle = card_of(table, label_column="pressure").bundle
    usual = dict.fromkeys(table.columns[:-2], 0) | {"smoker": "no", "scanner": 5}
    rows = [usual | {"dose": 1.5}, usual | {"local": 2}, usual | {"smoker": "yes"}]
    found = bundle.predict(rows, reasons=2)
    assert found.reason_1.tolist() == ["dose", "local", "smoker"]
    np.testing.assert_allclose(found.effect_1, [4.5, -3, 1.5], atol=0.6)
    assert (found.reason_2[0], round(found.effect_2[0])) in [("smoker", -1), ("smoker", -2)]
    alone = bundle.predict(rows[1], reasons=2)
    assert (alone.reason_1[0], alone.effect_1[0]) == ("local", pytest.approx(found.effect_1[1], abs=1e-3))


def test_reasons_for_classes_speak_of_the_rows_own_label():
    udg("fit", write_table("table.csv"), "--to", "model", probes="linear")
    Path("new.csv").write_text("height,weight,colour,unit\n4,0.5,red,1\n-2,1.5,red,1\n,,,\n1,1,red,1\n")
    udg("predict", "model", "new.csv", "--to", "labels.csv", "--reasons", 9)
    *rows, blank, _ = read_csv("labels.csv")
    assert [row["label"] for row in rows] == ["yes", "no"]
    for row in rows:
        effects = {row[f"reason_{at}"]: row[f"effect_{at}"] for at in range(1, 5)}
        assert row["reason_1"] == "height"
        assert float(effects["height"]) > 0 > float(effects["weight"])
        assert "unit" not in effects
    assert set(blank.values()) == {"2", ""}
    assert "-1" in udg("predict", "model", "new.csv", "--to", "other.csv", "--reasons", -1, status=2)


def test_a_molecules_conditions_are_explained_and_come_in_dictionaries():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"smiles": ["C" * (1 + at % 9) + "O" for at in range(90)], "heat": random.normal(size=90)})
    table["site"], table["label"] = np.repeat(["a", "b", "c"], 30), 5 * table.heat + random.normal(size=90)
    bundle = card_of(table).bundle
    assert "'heat' helps at every site" in Path("model/card.md").read_text()
    found = bundle.predict([{"smiles": "CCO", "heat": 1}, {"smiles": "CCO", "heat": -1}], reasons=1)
    assert found.reason_1.tolist() == ["heat", "heat"]
    assert found.effect_1[0] > 0 > found.effect_1[1]
    assert bundle.predict({"smiles": "CCO", "heat": 1}).value[0] == pytest.approx(found.value[0], abs=1e-4)


def test_dictionaries_give_what_a_dataframe_gives():
    table = pd.read_csv(write_table("table.csv")).assign(number=lambda rows: rows.index)
    bundle = udgcli.fit("table.csv", "model", **LINEAR)
    expected = bundle.predict(table, keep="number")
    records = [{name: cell for name, cell in row.items() if cell == cell} for row in table.to_dict("records")]
    for given in (records, table.to_dict("list")):
        pd.testing.assert_frame_equal(bundle.predict(given, keep="number"), expected)
    assert bundle.evaluate(records).accuracy == bundle.evaluate(table).accuracy
    assert bundle.predict(json.loads(table.iloc[0].to_json())).label[0] == expected.label[0]
    with pytest.raises(udgcli.InputError, match="'colour'"):
        bundle.predict({"height": 1, "weight": 2, "unit": 1})
    with pytest.raises(udgcli.InputError, match="length"):
        bundle.predict({"height": [1, 2], "weight": [2]})
