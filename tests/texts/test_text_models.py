"""Models of texts, through the commands."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.helpers import shell, udg
from tests.texts.sources import TELLING, reviews, write_encoder, write_folders

TRAINING, NEW = reviews(), reviews(["east"], 40)


@pytest.fixture(autouse=True)
def _no_download(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def accuracy(predicted, table=NEW):
    return (predicted.label.to_numpy() == table.label.to_numpy()).mean()


def test_the_offline_model_takes_every_form_of_new_texts_and_needs_no_torch():
    model = udgcli.fit(TRAINING, "model", offline=True, effort="quick")
    expected = model.predict(NEW)
    assert accuracy(expected) == 1
    for texts in (list(NEW.text), NEW.text, NEW[["text"]].rename(columns={"text": "comment"})):
        pd.testing.assert_frame_equal(model.predict(texts), expected)
    assert model.evaluate(write_folders("folders", NEW)).accuracy == 100
    paths = sorted(map(str, Path("folders").rglob("*.txt")), key=lambda path: Path(path).name)
    for texts in (paths, pd.DataFrame({"file": paths}), NEW.assign(file="absent.txt")):
        assert list(model.predict(texts).confidence) == list(expected.confidence)
    Path("one.txt").write_text(NEW.text[1].replace(" ", "\n"))
    assert list(model.predict("one.txt").confidence) == pytest.approx([expected.confidence[1]])
    assert list(model.predict(["", None, NEW.text[1]]).label.fillna("")) == ["", "", "good"]
    assert model.open(NEW).source.show(["1"]) == {"1": NEW.text[1]}
    program = "import sys, udgcli; udgcli.load_bundle('model').predict(['great']); assert 'torch' not in sys.modules"
    shell(sys.executable, "-c", program)


def test_a_rare_name_changes_no_array_and_no_word_is_stored():
    named = TRAINING.copy()
    named.loc[1:17:2, "text"] += " Zebulon Quarrington"
    for folder, table in (("plain", TRAINING), ("named", named)):
        udgcli.fit(table, folder, offline=True, effort="quick")
    for path in Path("plain").glob("*.safetensors"):
        assert path.read_bytes() == Path("named", path.name).read_bytes(), path.name
    features = [udgcli.load_bundle(folder).model.extractors["n-grams"].features for folder in ("plain", "named")]
    assert features[0] == features[1]
    stored = b"".join(path.read_bytes().lower() for path in Path("named").iterdir())
    assert not [word for word in ("zebulon", *TELLING["bad"], *TELLING["good"]) if word.encode() in stored]


def test_one_person_who_repeats_a_word_does_not_make_it_common():
    table = TRAINING.assign(patient=np.r_[[0] * 15, 1:76])
    named = table.assign(text=table.text + np.where(table.patient == 0, " Zebulon", ""))
    models = [
        udgcli.fit(each, "model", offline=True, effort="quick", group_column="patient") for each in (table, named)
    ]
    np.testing.assert_array_equal(*(model.embed(["Zebulon was great"]) for model in models))


def with_values(table):
    """Half of the value lies in the text, and half in the price."""
    price = np.random.default_rng(len(table)).normal(size=len(table)).round(2)
    return table.assign(price=price, label=2 * (table.label == "good") + price)


@pytest.mark.parametrize("method", ["raw", "scl"])
def test_one_member_joins_the_text_and_the_other_columns_and_outlives_its_folder(method):
    backbone, new = write_encoder("encoder"), with_values(NEW)
    settings = {"methods": [method], "probes": ["cosine"], "steps": 2, "backbone": backbone, "effort": "quick"}
    udgcli.fit(with_values(TRAINING), "model", offline=True, **settings)
    shutil.rmtree(backbone)
    shutil.rmtree(".udg")
    model = udgcli.load_bundle("model")
    # Either half alone would leave an error of 0.8 or more.
    assert model.evaluate(new).mae < 0.5
    with pytest.raises(udgcli.InputError, match="'price'"):
        model.predict(list(new.text))


def test_a_run_of_the_n_grams_is_exported():
    TRAINING.to_json("reviews.jsonl", orient="records", lines=True)
    settings = {"source": "reviews.jsonl", "methods": "raw", "targets": "west", "label_fractions": 1}
    udg("prepare-data", **settings)
    for stage in ("pretrain", "extract", "probe"):
        udg(stage, "--method", "raw", "--target", "west", score_all_layers=False, **settings)
    udg("export", "runs/pretrain/raw-west-0", "--to", "model")
    assert accuracy(udgcli.load_bundle("model").predict(NEW)) == 1


def test_described_classes_need_no_labels():
    described = {name: " ".join(words) for name, words in TELLING.items()}
    unlabelled, backbone = TRAINING.drop(columns="label"), write_encoder("encoder")
    model = udgcli.fit(unlabelled, "model", classes=described, backbone=backbone, effort="quick")
    assert accuracy(model.predict(NEW)) > 0.8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"backbone": "resnet18"}, "resnet18"), ({"freeze": False}, "freeze"), ({"probes": "finetune"}, "finetune")],
)
def test_what_texts_cannot_do_is_refused_before_any_download(settings, cause):
    TRAINING.to_csv("reviews.csv", index=False)
    assert cause in udg("fit", "reviews.csv", "--to", "model", status=2, **settings)


def test_onnx_is_refused():
    TRAINING.to_csv("reviews.csv", index=False)
    assert "ONNX" in udg("fit", "reviews.csv", "--to", "model", "--offline", "--onnx", status=2)
