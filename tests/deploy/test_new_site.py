"""`udg check`, `evaluate`, `suggest` and `adapt`, as commands and as methods."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.stats import binomtest
from sklearn import metrics

import udgcli
from tests.graphs.sources import write_molecules
from tests.helpers import ROOT, read_csv, udg, write_images
from udgcli import InputError, load_bundle

COLUMNS = ["glucose", "weight", "pulse", "height"]


def site(name, rows=200, shift=0.0, ill=0.5, seed=0):
    """Illness raises glucose by three deviations, and so does a `shift` of 3. `age` follows weight and the shift."""
    random = np.random.default_rng([seed, *name.encode()])
    is_ill, noise = random.random(rows) < ill, random.normal(size=(rows, 5))
    table = pd.DataFrame(noise[:, :4] + 10, columns=COLUMNS)
    table["glucose"] += 3 * is_ill + shift
    age = 40 + 5 * noise[:, 1] + noise[:, 4] + 4 * shift
    return table.round(3).assign(site=name, label=np.where(is_ill, "ill", "well"), age=age.round(2))


def fitted(folder, sites, **settings):
    with chdir(folder):
        settings = {"methods": "raw", "probes": "linear", "feature_columns": COLUMNS} | settings
        udgcli.fit(pd.concat(sites, ignore_index=True), "model", **settings)
    return folder / "model"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sites = [site("a", shift=-0.8), site("b"), site("c", shift=0.8), site("tiny", rows=3)]
    return fitted(tmp_path_factory.mktemp("model"), sites, probes="linear+trees", leaf_rows=10)


def saved(table, name="new.csv"):
    table.to_csv(name, index=False)
    return name


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_unseen_rows_of_training_sites_are_familiar_and_one_in_a_hundred_is_novel(model):
    bundle = load_bundle(model)
    verdicts = [bundle.check(site("c", 20 + 5 * seed, 0.8, seed=seed)).verdict for seed in range(1, 41)]
    assert verdicts.count("familiar") >= 38
    both = pd.concat([site("a", 3000, -0.8, seed=1), site("c", 3000, 0.8, seed=1)])
    answer, novelty = bundle.check(both), bundle.predict(both, novelty=True).set_index("id").novelty
    assert (answer["verdict"], answer.n) == ("familiar", 6000)
    assert answer.novel_share == (novelty > 1).mean() == pytest.approx(0.01, abs=0.008)
    assert [each["id"] for each in answer.strangest] == novelty.nlargest(12).index.tolist()
    assert answer.class_mix == pytest.approx(bundle.predict(both).label.value_counts(normalize=True).to_dict())


def test_the_distance_is_in_standard_deviations_and_the_range_is_the_cards(model):
    bundle, new = load_bundle(model), site("d", 2000)
    answer = bundle.check(new.assign(pulse=new.pulse + 0.7))
    assert (answer.verdict, answer.distance) == ("shifted", pytest.approx(0.7, abs=0.15))
    scores = [each["accuracy"] for each in bundle.description.expected.sites.values()]
    assert answer.held_out_range == {"metric": "accuracy", "low": min(scores), "high": max(scores)}
    assert "cannot be told without labels" in str(answer)


@pytest.mark.parametrize(("factor", "kind"), [(18, "moved"), (1 / 2.2, "moved"), (np.nan, "went blank")])
def test_a_column_in_another_unit_or_gone_blank_is_named(model, factor, kind):
    new = site("b", 40, seed=1)
    answer = load_bundle(model).check(new.assign(weight=new.weight * factor))
    assert answer.verdict != "familiar"
    assert [(each.column, each.kind) for each in answer.columns] == [("weight", kind)]


def test_strict_stops_on_foreign_data_only_and_few_rows_get_no_verdict(model):
    new = site("b", seed=1)
    assert json.loads(udg("check", model, saved(new), "--json", "--strict", "--to", "a.html"))["verdict"] == "familiar"
    assert "too few to tell" in udg("check", model, saved(new[:10]), "--strict")
    saved(new.assign(glucose=new.glucose * 18))
    assert "Foreign" in udg("check", model, "new.csv", "--strict", "--to", "a.html", status=3)
    assert "Columns that moved or went blank" in Path("a.html").read_text()
    Path("a.html").write_text("<p>Mine</p>")
    assert "--force" in udg("check", model, "new.csv", "--to", "a.html", status=2)
    assert Path("a.html").read_text() == "<p>Mine</p>"


def test_a_bundle_keeps_no_sample_and_no_site_of_under_ten(model):
    bundle = load_bundle(model)
    assert bundle.summary.sites == ["a", "b", "c"]
    rows = pd.concat([site("a", shift=-0.8), site("b"), site("c", shift=0.8), site("tiny", rows=3)])
    vectors = bundle.embed(rows)
    samples = np.concatenate([rows[COLUMNS], vectors, bundle.summary.whitening.apply(vectors)])
    arrays = [array for path in model.glob("*.safetensors") for array in load_file(path).values()]
    held = np.concatenate([array.reshape(-1, 4) for array in arrays if array.shape[-1:] == (4,)])
    assert abs(held[:, None] - samples).max(2).min() > 0.01


def test_the_scores_are_scikit_learns_and_an_unknown_class_is_an_error(model):
    new = site("d", shift=1)
    found = json.loads(udg("evaluate", model, saved(new), "--json", "--to", "a.html"))
    answers = load_bundle(model).predict(new, probabilities=True)
    is_right = answers.label == new.label
    assert found["accuracy"] == pytest.approx(100 * is_right.mean())
    assert found["auroc"] == pytest.approx(metrics.roc_auc_score(new.label, answers.p_well))
    assert found["f1"] == pytest.approx(metrics.f1_score(new.label, answers.label, average="macro"))
    assert found["confusion"] == metrics.confusion_matrix(new.label, answers.label).tolist()
    wilson = binomtest(is_right.sum(), 200).proportion_ci(method="wilson")
    assert found["intervals"]["accuracy"] == pytest.approx(100 * np.array(wilson))
    assert found["mistakes"][0]["id"] == str(answers.confidence[~is_right].idxmax())

    new.loc[:9, "label"], new.loc[10:19, "label"], new.loc[20, COLUMNS] = "<i>worse", None, None
    answer = load_bundle(model).evaluate(new)
    assert (answer.n, answer.unknown_classes) == (189, {"<i>worse": 10})
    assert answer.accuracy == answer["accuracy"] == pytest.approx(100 * is_right[21:].sum() / 189)
    assert "'<i>worse' (10)" in udg("evaluate", model, saved(new), "--to", "a.html")
    assert "<i>worse" not in Path("a.html").read_text()
    assert "too few to tell" in udg("evaluate", model, saved(new[-10:]))
    assert "the model's classes are" in udg("evaluate", model, saved(new.assign(label=1)), status=2)
    assert "no column of labels" in udg("evaluate", model, saved(new[COLUMNS]), status=2)


def test_suggested_labels_saved_by_a_spreadsheet_give_a_better_ordinary_bundle(model):
    new, later, before = site("d", shift=2), site("d", 1000, shift=2, seed=1), contents(model)
    udg("suggest", model, saved(new[COLUMNS]), "--count", "22", "--to", "todo.csv")
    todo = pd.read_csv("todo.csv")
    assert (list(todo), todo.id.nunique(), todo.label.count()) == (["id", "label", "row_key"], 22, 0)
    udg("suggest", model, "new.csv", "--count", "22", "--to", "todo.csv")
    todo["label"] = [*new.label[todo.id[:20]].str.upper(), "", ""]
    todo.to_csv("todo.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    filled = Path("todo.csv").read_bytes()
    assert "may hold labels" in udg("suggest", model, "new.csv", "--to", "todo.csv", status=2)
    assert Path("todo.csv").read_bytes() == filled

    output = udg("adapt", model, "new.csv", "--labels", "todo.csv", "--to", "adapted", "--onnx")
    original, adapted = load_bundle(model), load_bundle("adapted")
    assert original.description.trials["labels"].sentence() in output
    assert original.description.trials["labels"].sentence() in (model / "card.md").read_text()
    assert adapted.evaluate(later).accuracy > original.evaluate(later).accuracy + 10
    assert contents(model) == before
    (made,) = adapted.description.adaptations
    assert (made.mode, made.parent_name, made.site, made.labels) == ("labels", "model", "new.csv", 20)

    shares = adapted.predict(later, probabilities=True)[["p_ill", "p_well"]]
    assert adapted.predict(later[7:8], probabilities=True).p_ill[0] == pytest.approx(shares.p_ill[7], abs=1e-5)
    inputs = {"samples": later[COLUMNS].to_numpy(np.float32)}
    (exported,) = onnxruntime.InferenceSession("adapted/model.onnx").run(["probabilities"], inputs)
    np.testing.assert_allclose(exported, shares, atol=0.01)
    in_python = original.adapt(new, new.label[todo.id[:20]].to_dict())
    np.testing.assert_allclose(in_python.predict(later, probabilities=True).p_ill, shares.p_ill, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "lines", "message"),
    [
        ("", "", "--same-mix"),
        ("--labels todo.csv --same-mix", "0,ill", "either"),
        ("--labels todo.csv", "0,ill\n900,well", "'900'"),
        ("--labels todo.csv", "0,wel", "Did you mean 'well'"),
        ("--labels todo.csv", "0,\n1,", "has no labels"),
        ("--labels absent.csv", "", "absent.csv"),
    ],
)
def test_adapt_names_a_mistake_and_writes_nothing(model, words, lines, message):
    Path("todo.csv").write_text(f"id,label\n{lines}\n")
    assert message in udg("adapt", model, saved(site("d")), "--to", "adapted", *words.split(), status=2)
    assert not Path("adapted").exists()


def test_the_same_mix_undoes_a_shift_and_a_second_adaptation_builds_on_the_first(model):
    original, new = load_bundle(model), site("d", 400, shift=2)
    once = original.adapt(new, same_mix=True, to="once")
    twice = load_bundle("once").adapt(new, same_mix=True, to="twice")
    scores = [each.evaluate(site("d", 1000, shift=2, seed=1)).accuracy for each in (original, once, twice)]
    assert scores[0] + 8 < scores[1] <= scores[2] + 1
    assert [each.parent_name for each in load_bundle("twice").description.adaptations] == ["model", "once"]
    assert "overwrite the original" in udg("adapt", "once", saved(new), "--same-mix", "--to", "once/../once", status=2)
    with pytest.raises(InputError, match="too few to tell"):
        original.adapt(new[:10], same_mix=True)
    udg("export", "twice", "--to", "copy")
    assert contents("copy") == contents("twice")


def test_a_kind_of_adaptation_that_did_harm_is_declined(tmp_path):
    uneven = fitted(tmp_path, [site("a", ill=0.05), site("b", ill=0.95), site("c")])
    words = "adapt", uneven, saved(site("d")), "--same-mix", "--to", "adapted"
    trial = load_bundle(uneven).description.trials["same-mix"]
    assert trial.means[1] < trial.means[0] - 2
    assert trial.sentence() in udg(*words, status=2)
    udg(*words, "--force")
    assert load_bundle("adapted").description.adaptations[0].was_forced


def test_numbers_are_checked_scored_and_adapted(tmp_path):
    bundle = load_bundle(fitted(tmp_path, [site("a"), site("b"), site("c")], label_column="age"))
    new = site("d", shift=2)
    values, answer = bundle.predict(new), bundle.evaluate(new)
    assert answer.mae == pytest.approx(metrics.mean_absolute_error(new.age, values.value))
    assert answer.coverage == pytest.approx(100 * new.age.between(values.low, values.high).mean())
    assert "clearly worse" in udg("evaluate", bundle.path, saved(new), "--to", "a.html")
    assert json.loads(udg("check", bundle.path, "new.csv", "--json", "--to", "b.html"))["mean_value"] == pytest.approx(
        values.value.mean()
    )
    todo = bundle.suggest(new, 12, keep="age")
    assert todo.age.tolist() == new.age[todo.id.astype(int)].tolist()
    assert bundle.adapt(new, todo.assign(label=todo.age), force=True).evaluate(new).mae < 1.5 < 7 < answer.mae
    centred = bundle.adapt(new.assign(weight=new.weight + 1), same_mix=True, force=True)
    trained = pd.concat([site("a"), site("b"), site("c")]).age.mean()
    assert centred.predict(new.assign(weight=new.weight + 1)).value.mean() == pytest.approx(trained, abs=1e-3)


def test_a_large_site_is_sampled_but_keeps_every_label(model, monkeypatch):
    monkeypatch.setattr("udgcli.deploy.site.MOST_SAMPLES", 50)
    monkeypatch.setattr("udgcli.kinds.tables.source.ROWS_IN_A_CHUNK", 64)
    new, bundle = site("d", 1000, shift=2), load_bundle(model)
    adapted = bundle.adapt(new, new.label[::40])
    assert (adapted.description.adaptations[0].labels, adapted.description.adaptations[0].samples < 76) == (25, True)
    assert adapted.evaluate(new).accuracy > bundle.evaluate(new).accuracy + 10


def test_an_exported_model_of_images_does_all_four_and_says_that_it_has_no_record():
    settings = {"dataset": "images", "source": write_images("images", count=20), "methods": "untrained"}
    for stage in ("pretrain", "extract", "probe"):
        udg(stage, targets="west", label_fractions=1, score_all_layers=False, **settings)
    Path("runs/data").rename("moved")
    assert "--data" in udg("export", "untrained-west-0", "--to", "model")
    assert "no summary" in udg("check", "model", "images/west", status=2)
    udg("export", "untrained-west-0", "--to", "model", "--data", "moved")
    assert "no record of held-out sites" in udg("check", "model", "images/west", "--to", "check.html")
    noise = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)
    assert load_bundle("model").check([*map(Image.fromarray, noise)]).verdict == "foreign"
    assert load_bundle("model").check("images/north").verdict == "familiar"

    Path("images/west/bar/0.png").write_bytes(b"broken")
    Path("images/west/bar/1.png").rename("images/west/pole/=é.png")
    answer = load_bundle("model").evaluate("images/west", skip_unreadable=True)
    assert (answer.n, answer.mistakes[0]["id"]) == (39, "pole/=é.png")
    udg("suggest", "model", "images/west/pole", "--count", "99", "--to", "todo.csv")
    assert "data:image/png" in Path("todo.html").read_text()
    pd.read_csv("todo.csv").assign(label="pole").to_csv("todo.csv", index=False)
    assert "no record" in udg("adapt", "model", "images/west/pole", "--labels", "todo.csv", "--to", "adapted")
    assert load_bundle("adapted").description.adaptations[0].labels == 21


def test_graphs_do_all_four():
    source = write_molecules()
    bundle = udgcli.fit(source, "model", methods="raw", probes="linear")
    assert bundle.check(source).verdict == "familiar"
    todo = bundle.suggest(source, 10, keep="label")
    adapted = bundle.adapt(source, todo.assign(label=todo.input_label), force=True)
    assert adapted.evaluate(source).accuracy == 100


def test_a_bundle_of_format_1_evaluates_and_is_sent_back_to_export_for_a_summary():
    shutil.copytree(ROOT / "tests/stages/formats/version1/table", ".", dirs_exist_ok=True)
    pairs = zip(read_csv("predictions.csv"), read_csv("source.csv"), strict=True)
    expected = 100 * np.mean([old["label"] == row["label"] for old, row in pairs])
    assert json.loads(udg("evaluate", "bundle", "source.csv", "--json"))["accuracy"] == pytest.approx(expected)
    for words in ("check", "adapt --same-mix --to a", "predict --novelty --to a.csv"):
        assert "udg export" in udg(*words.split(), "bundle", "source.csv", status=2)
    udg("export", "raw-west-0", "--to", "bundle")
    assert "no record" in udg("check", "bundle", "source.csv")


def test_kept_columns_and_an_index_come_through_beside_novelty(model):
    new = site("d", 30).assign(patient=[f"00{row}" for row in range(30)]).set_axis(range(500, 470, -1))
    new.loc[498, COLUMNS] = None
    udg("predict", model, saved(new), "--to", "a.csv", "--keep", "patient", "--keep", "label", "--novelty")
    udg("embed", model, "new.csv", "--to", "b.csv", "--keep", "patient", "--novelty")
    rows = read_csv("a.csv")
    assert list(rows[0]) == ["id", "patient", "input_label", "label", "confidence", "novelty"]
    assert [row["patient"] for row in rows] == [row["patient"] for row in read_csv("b.csv")] == new.patient.tolist()
    assert (rows[2]["label"], rows[2]["novelty"]) == ("", "")
    assert load_bundle(model).predict(new, keep="patient", keep_index=True).patient.to_dict() == new.patient.to_dict()
