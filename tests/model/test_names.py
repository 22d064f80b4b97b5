"""Class names, on a tiny two-tower model that has been told what three words mean."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import udgcli
from tests.helpers import read_csv, udg
from tests.networks.tiny import tiny_model, write_tiny_model, write_two_towers
from udgcli.datasets.tables.class_file import read_class_list
from udgcli.encoders.encoder import Encoder
from udgcli.kinds import images
from udgcli.model.names import background_levels

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}
SITES = ("north", "south")
BARE = {"backbone": "./towers", "methods": ["untrained"], "probes": ["cosine"]}


def pictures(name, count, seed):
    noise = np.random.default_rng(seed).integers(-40, 40, (count, 3, 16, 16))
    return (np.array(COLOURS[name])[:, None, None] + noise).astype(np.uint8)


def write_photos(folder, counts, folders=None, sites=SITES):
    """Files are named after their colour. `folders` gives the class folder of each colour that has one."""
    for shift, site in enumerate(sites):
        for name, count in counts.items():
            place = Path(folder, site, (folders or {}).get(name, ""))
            place.mkdir(parents=True, exist_ok=True)
            for number, pixels in enumerate(pictures(name, count, [shift, len(folder), len(name)])):
                Image.fromarray(pixels.transpose(1, 2, 0)).save(place / f"{name}-marker{number}.png")
    return folder


def colour_of(name):
    return Path(name).name.partition("-")[0]


def assert_predicts_colours(bundle, classes=None):
    found = bundle.predict("new")
    assert found["label"].tolist() == [(classes or {}).get(colour_of(name), colour_of(name)) for name in found["id"]]


@pytest.fixture(scope="module")
def towers(tmp_path_factory):
    return write_two_towers(tmp_path_factory.mktemp("towers"), {name: pictures(name, 30, 9) for name in COLOURS})


@pytest.fixture(autouse=True)
def project(towers):
    shutil.copytree(towers, "towers")
    write_photos("new", dict.fromkeys(COLOURS, 4), sites=["east"])


@pytest.fixture
def images_seen(monkeypatch):
    counts, embed = [], Encoder.embed

    def counting(encoder, samples, *rest):
        counts.append(len(samples) if samples.ndim == 4 else 0)
        return embed(encoder, samples, *rest)

    monkeypatch.setattr(Encoder, "embed", counting)
    return counts


def test_from_names_alone_to_a_scored_model(images_seen, monkeypatch):
    write_photos("photos", dict.fromkeys(COLOURS, 8))
    monkeypatch.setitem(images.BACKBONES, "siglip", "./towers")
    blind = tiny_model()
    blind.embeddings.patch_embeddings.projection.weight.detach().zero_()
    blind.save_pretrained(write_tiny_model(Path("second")))
    monkeypatch.setitem(images.BACKBONES, "dinov2", "./second")
    monkeypatch.setitem(images.HEADS, "normal", ["domclp"])
    fit = ["fit", "photos", "--classes", "red,green,blue", "--to", "model", "-S", "steps=2"]
    assert "no score" in udg(*fit)
    model, card = udgcli.load_bundle("model"), Path("model/card.md").read_text()
    assert model.description.expected is None
    assert "33%" in card
    assert "red-marker" not in card
    assert Path("model-classes.html").read_text().count("<img") == 3
    assert not any("text_model" in name for file in Path("model").glob("*.safetensors") for name in load_file(file))
    assert not any(b"marker" in file.read_bytes() for file in Path("model").iterdir())

    before = sum(images_seen)
    udg("check", "model", "new")
    assert_predicts_colours(model)
    udg("suggest", "model", "photos", "--count", 12, "--to", "asked.csv")
    assert sum(images_seen) - before == 12

    asked = [row["id"] for row in read_csv("asked.csv")]
    assert sum(name.startswith("north") for name in asked) == 6
    Path("asked.csv").write_text("id,label\n" + "".join(f"{name},{colour_of(name).upper()}\n" for name in asked))
    assert "./second added nothing" in udg(*fit, "--labels", "asked.csv")
    model = udgcli.load_bundle("model")
    assert model.description.expected.score > 80
    assert [member.name for member in model.model.members if "names" in member.name] == ["siglip, names+spread"]
    assert "second" not in Path("model/bundle.json").read_text()
    assert not Path("model-classes.html").exists()
    assert_predicts_colours(model)


@pytest.mark.parametrize("counts", [{"red": 12, "green": 12}, {"red": 25, "green": 6, "blue": 1}, {"red": 12}])
def test_an_absent_or_rare_class_is_neither_forced_on_the_data_nor_lost(counts):
    described = {"a": "red", "b": "green", "c": "blue"}
    model = udgcli.fit(write_photos("photos", counts), "model", classes=described, **BARE)
    names = {colour: name for name, colour in described.items()}
    found = model.predict("photos")
    assert found["label"].tolist() == [names[colour_of(name)] for name in found["id"]]
    assert_predicts_colours(udgcli.load_bundle("model"), names)


def test_a_class_with_a_name_and_no_label_is_predicted():
    write_photos("photos", {"red": 6, "green": 6}, {"red": "red", "green": "green"})
    assert_predicts_colours(udgcli.fit("photos", "model", classes=list(COLOURS), onnx=True, **BARE))
    script = [sys.executable, "model/predict.py", "new", "--to", "by_script.csv"]
    subprocess.run(script, check=True)
    assert all(row["label"] == colour_of(row["id"]) for row in read_csv("by_script.csv"))
    assert "No sample is labelled 'blue'" in Path("model/card.md").read_text()
    # With a labelled class left out too, it is more likely a slip.
    assert "'green'" in udg("fit", "photos", "--classes", "red,gren", "--to", "other", status=2, backbone="./towers")


@pytest.mark.parametrize("classes", [None, ["green", "type_b", "0", "red"]])
def test_names_that_mean_nothing_or_mislead_do_no_harm(classes):
    folders = {"red": "green", "green": "type_b", "blue": "0"}
    write_photos("photos", dict.fromkeys(COLOURS, 6), folders)
    assert_predicts_colours(udgcli.fit("photos", "model", classes=classes, **BARE), folders)


def test_clip_reads_names_too_and_other_models_say_that_they_cannot():
    write_two_towers(Path("clip"), {name: pictures(name, 30, 9) for name in COLOURS}, "clip")
    write_photos("photos", dict.fromkeys(COLOURS, 2))
    assert_predicts_colours(udgcli.fit("photos", "model", classes="red, green, blue", **BARE | {"backbone": "./clip"}))
    fit = ["fit", "photos", "--classes", "red,green", "--to", "other"]
    assert "cannot read names" in udg(*fit, status=2, backbone=write_tiny_model(Path("plain")).absolute())
    assert "pretrained model" in udg(*fit, "--offline", status=2)


def test_a_name_that_suits_every_sample_is_lowered_and_a_common_class_is_not():
    truth = np.repeat([0, 1, 2], [80, 15, 5])
    logits = 10.0 * (truth[:, None] == np.arange(4)) + [0, 0, 4, 0]
    levels = background_levels(logits)
    np.testing.assert_allclose(levels - levels[3], [0, 0, 4, 0], atol=0.5)


def test_a_table_of_classes():
    Path("classes.csv").write_text("Class;Description\nMEL;a melanoma, on skin\n01;\n", encoding="utf-8-sig")
    assert read_class_list("classes.csv") == {"MEL": "a melanoma, on skin", "01": ""}
    Path("pasted.csv").write_text("```csv\nclass,description\ndog,a pet\ncat\n```\n")
    assert read_class_list("pasted.csv") == {"dog": "a pet", "cat": ""}
    for given, fact in [("dog", "'dog'"), ("dog,Dog", "twice"), ("gone.csv", "gone.csv")]:
        with pytest.raises(udgcli.InputError, match=fact):
            read_class_list(given)
