"""`udg fit`, on small tables and on a tiny published model."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import udgcli
from tests.helpers import make_store, read_csv, shell, udg, write_images
from tests.networks.tiny import write_tiny_model
from udgcli.kinds.candidates import Request
from udgcli.model.problem import Problem
from udgcli.model.search import Search
from udgcli.settings import Settings, load_settings
from udgcli.settings.backbones import DownloadFailed
from udgcli.stages.fit import candidates_for

QUICK = {"methods": "raw", "probes": "linear"}


def frame(sites=3, rows=60):
    """Two measurements, and a class that is their product's sign."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(sites * rows, 2)).round(3), columns=["a", "b"])
    return table.assign(
        site=np.repeat([f"s{at}" for at in range(sites)], rows), label=np.where(table.a * table.b > 0, "same", "other")
    )


def test_it_weights_the_members_that_can_learn_the_labels_and_writes_a_card():
    frame().replace({"s1": "<b>|s1"}).to_csv("table.csv", index=False)
    given = {"methods": "[raw,scl]", "probes": "[linear,kernel]", "steps": 3}
    assert "Estimated time" in udg("fit", "table.csv", "--to", "model", **given)
    bundle, new = udgcli.load_bundle("model"), frame(sites=1, rows=500)
    assert "raw, linear" not in [member.name for member in bundle.model.members]
    assert (bundle.predict(new).label == new.label).mean() > 0.85
    card, page = Path("model/card.md").read_text(), Path("model/card.html").read_text()
    for words in ("scl, linear", "torch"):
        assert words in card
        assert words in page
    assert "<b>|s1" not in card + page
    stamps = {path: path.stat().st_mtime_ns for path in Path(".udg").rglob("run.json")}
    udg("fit", "table.csv", "--to", "model", **given)
    assert stamps
    assert stamps == {path: path.stat().st_mtime_ns for path in Path(".udg").rglob("run.json")}


def test_the_default_ensemble_is_saved_whole_exports_to_onnx_and_predicts_without_torch():
    frame().to_csv("table.csv", index=False)
    output = udg("fit", "table.csv", "--to", "model", "--json", "--onnx")
    found, new = json.loads(output[output.index("{\n") :]), frame(sites=1, rows=50)
    assert (found["metric"], list(found["sites"])) == ("accuracy", ["s0", "s1", "s2"])
    assert found["expected_score"] == pytest.approx(np.mean(list(found["sites"].values())))
    assert sum(found["weights"].values()) == pytest.approx(1)
    shares = udgcli.load_bundle("model").predict(new, probabilities=True)[["p_other", "p_same"]]
    inputs = {"samples": new[["a", "b"]].to_numpy(np.float32)}
    (exported,) = onnxruntime.InferenceSession("model/model.onnx").run(["probabilities"], inputs)
    np.testing.assert_allclose(exported, shares, atol=1e-3)
    words = "predict", "model", "table.csv", "--to", "labels.csv"
    imported = shell(sys.executable, "-X", "importtime", "-m", "udgcli", *words)
    assert "udgcli.model.model" in imported
    assert not re.search(r"\| +(torch|lightgbm|sklearn)$", imported, re.M)


def test_a_site_has_no_say_in_the_weights_that_score_it():
    store = make_store("store", [60] * 3, shape=(4,))
    request = Request(Settings(dataset="table", probes=["linear", "kernel"]), frozenset({"probes"}), 180, 180)
    held_out = Search(Problem.of(store, request.settings), candidates_for(request)).run().held_out
    changed = replace(held_out)
    vars(changed)["outputs"] = held_out.outputs.copy()
    # The second member turns perfect at the first site alone.
    changed.outputs[1, changed.fold == 0] = np.log(0.01 + 0.98 * np.eye(2)[changed.truth[changed.fold == 0]])
    np.testing.assert_array_equal(changed.fold_weights[0], held_out.fold_weights[0])
    assert changed.fold_weights[1][1] > 0.9


def test_a_time_limit_keeps_the_first_member_and_names_the_rest():
    bundle = udgcli.fit(frame(), "model", time_limit=1e-3)
    assert [member.name for member in bundle.model.members] == ["raw, linear"]
    assert "left out raw, boosting" in Path("model/card.md").read_text()


def test_each_site_is_scored_by_the_others_and_the_refit_uses_every_label():
    table = frame().assign(label=lambda rows: np.where(rows.a + np.sin(40 * rows.b) > 0, "high", "low"))
    bundle = udgcli.fit(table, "model", outliers="clip", **QUICK)

    def script(rows):
        # The probe's C is 0.1, but it has a weight vector for each of two classes, where scikit-learn has one.
        return make_pipeline(StandardScaler(), LogisticRegression(C=0.2)).fit(rows[["a", "b"]], rows.label)

    for site, held_out in table.groupby("site"):
        expected = 100 * script(table[table.site != site]).score(held_out[["a", "b"]], held_out.label)
        assert bundle.description.expected.sites[site]["accuracy"] == pytest.approx(expected, abs=4), "two rows of 60"
    logits = np.diff(bundle.model.members[0].probe.logits(bundle.embed(table)))[:, 0]
    np.testing.assert_allclose(logits, script(table).decision_function(table[["a", "b"]]), atol=0.01)
    assert bundle.model.calibration.origin == "held-out sites"


def test_many_sites_are_held_out_in_five_even_groups(tmp_path):
    groups = [fold.target for fold in Problem.of(make_store(tmp_path, [12] * 12 + [36]), Settings()).site_folds(5)]
    assert sorted(site for group in groups for site in group.split("+")) == [f"d{at:02}" for at in range(13)]
    assert sorted(group.count("+") for group in groups) == [0, 2, 2, 2, 2]


def test_one_site_is_cross_validated_without_splitting_a_patient():
    random = np.random.default_rng(0)
    people = (
        pd.DataFrame(random.normal(size=(40, 30))).add_prefix("x").assign(label=["a", "b"] * 20, patient_id=range(40))
    )
    visits = pd.concat([people] * 4, ignore_index=True)
    expected = udgcli.fit(visits, "model", methods="raw", probes="trees").description.expected
    assert expected.score < 75, "the labels are noise, which only a leak can predict"
    assert "cross-validation" in Path("model/card.md").read_text()


def test_numbers_get_an_interval_from_held_out_sites():
    table = frame(4, 100).assign(label=lambda rows: 3 * rows.a + np.random.default_rng(1).normal(size=400))
    predicted = udgcli.fit(table[:300], "model", **QUICK).predict(table[300:])
    assert 0.8 < table.label[300:].reset_index(drop=True).between(predicted.low, predicted.high).mean() < 0.98


def test_uneven_classes_are_judged_by_balanced_accuracy():
    table = frame().assign(label=lambda rows: np.where(rows.a + np.sin(40 * rows.b) > 1, "ill", "well"))
    assert udgcli.fit(table, "model", **QUICK).description.expected.metric == "balanced_accuracy"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-S targets=s1", "takes no `targets`"),
        ("-S probes=knn", "knn"),
        ("--effort most", "quick, normal or full"),
        ("--to table.csv", "is a file"),
    ],
)
def test_a_mistake_is_refused_before_any_work(words, message):
    frame().to_csv("table.csv", index=False)
    assert message in udg("fit", "table.csv", "--to", "model", *words.split(), status=2)
    assert not list(Path().glob(".udg/fit/*/data"))


def test_images_fit_with_no_label_then_with_one_for_each_class_on_the_same_features(monkeypatch):
    write_images("labelled"), write_tiny_model(Path("tiny"))
    for path in Path("labelled").rglob("*.png"):
        Path("images", path.parts[1]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("images", path.parts[1], f"{path.parent.name}-{path.name}"))
    command = "fit", "images", "--to", "model", "-S", "backbone=./tiny", "-S", "steps=3", "--offline"
    assert "embeds but cannot predict" in udg(*command, layout="domain")
    assert udgcli.load_bundle("model").embed("images").shape[0] == 72
    for name in ("bar", "pole"):
        Path("images/north", name).mkdir()
        Path(f"images/north/{name}-0.png").rename(f"images/north/{name}/0.png")
    with monkeypatch.context() as patch:
        patch.delattr("udgcli.encoders.trunk.FeatureCache.embed")
        udg(*command, layout="domain/class")
    udg("predict", "model", "labelled", "--to", "labels.csv")
    assert {row["label"] for row in read_csv("labels.csv")} == {"bar", "pole"}
    assert "pretrained and frozen" in Path("model/card.md").read_text()


def test_a_failed_download_names_the_flag_that_trains_from_scratch(monkeypatch):
    def unreachable(name):
        raise DownloadFailed(f"Could not reach huggingface.co for {name}.")

    monkeypatch.setattr("udgcli.networks.factory.describe", unreachable)
    write_images("images", count=4)
    assert "--offline" in udg("fit", "images", "--to", "model", status=2)
    udg("fit", "images", "--to", "model", "--offline", steps=2, methods="[simclr,untrained]")
    assert "strided" in Path("model/card.md").read_text()


def test_init_adds_frozen_variants_and_keeps_the_other_networks_small():
    udg("init", "demo", "--source", write_images("images", count=1, size=96))
    settings = load_settings(Path("demo/params.yaml"))
    assert settings.methods[4:] == ["dinov2", "dinov2-scl", "dinov2-domclp"]
    assert (settings.image_size, settings.of("scl").input_size, settings.of("scl").freeze) == (96, 64, False)
    assert (settings.of("dinov2").input_size, settings.of("dinov2-scl").freeze) == (224, True)


@pytest.mark.parametrize(("sites", "count"), [(10, 0), (11, 1)])
def test_many_sites_bring_a_candidate_with_weak_views(sites, count):
    request = Request(Settings(dataset="images"), frozenset(), 500, 500, is_offline=True, sites=sites)
    assert [candidate.settings.augment for candidate in candidates_for(request)].count("weak") == count
