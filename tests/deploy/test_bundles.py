import os
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

from tests.helpers import ENVIRONMENT, read_csv, read_json, shell, udg, write_images, write_table
from udgcli import load_bundle
from udgcli.kinds import open_store


def train(method="scl", stages=("pretrain", "extract", "probe"), **settings):
    """The run's folder and its extracted projection, by id."""
    settings = {"targets": "none", "methods": method, "steps": 3, "device": "cpu", "label_fractions": 1} | settings
    for stage in stages:
        udg(stage, **settings)
    ids = open_store(Path("runs/data")).index.ids
    vectors = np.load(f"runs/extract/{method}-none-0/projection.npy") if "extract" in stages else ids
    return f"runs/pretrain/{method}-none-0", dict(zip(ids, vectors, strict=True))


def train_on_images(method="scl", **settings):
    return train(method, dataset="images", source=write_images("images", classes=("=1+1", "pole"), size=32), **settings)


def assert_extracted(path, extracted):
    table = pd.read_csv(path, dtype={"id": str}) if path.endswith(".csv") else pd.read_parquet(path)
    assert sorted(table["id"]) == sorted(extracted)
    np.testing.assert_allclose(table.iloc[:, 1:], [extracted[key] for key in table["id"]], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("method", "backbone"), [("scl", "auto"), ("ddm", "auto"), ("untrained", "test_vit")])
def test_a_bundle_alone_in_a_fresh_offline_process_gives_the_extracted_vectors(method, backbone):
    run, extracted = train_on_images(method, backbone=backbone)
    udg("export", run, "--to", "bundle")
    shutil.rmtree("runs")
    shell("udg", "embed", "bundle", "images", "--to", "all.csv", env=ENVIRONMENT | {"HF_HUB_OFFLINE": "1"})
    assert_extracted("all.csv", extracted)
    udg("embed", "bundle", "images/west/pole/3.png", "--to", "one.npy")
    np.testing.assert_allclose(np.load("one.npy"), [extracted["west/pole/3.png"]], atol=1e-5, rtol=1e-4)
    assert read_csv("one.ids.csv") == [{"id": "3.png"}]


def test_predictions_name_the_classes_and_keep_them_text():
    udg("export", train_on_images()[0], "--to", "bundle")
    udg("predict", "bundle", "images/west", "--to", "labels.csv")
    rows = read_csv("labels.csv")
    assert list(rows[0]) == ["id", "label", "confidence"]
    assert {(row["id"].partition("/")[0], row["label"]) for row in rows} == {("'=1+1", "'=1+1"), ("pole", "pole")}
    in_python = load_bundle("bundle").predict([Image.open("images/west/=1+1/0.png"), "images/west/pole/0.png"])
    assert in_python["label"].tolist() == ["=1+1", "pole"]
    assert in_python["confidence"].between(0.5, 1).all()


@pytest.mark.parametrize("method", ["domclp", "raw"])
def test_a_tables_columns_are_matched_by_name(method):
    run, extracted = train(method, dataset="table", source=write_table("table.csv"))
    udg("export", run, "--to", "bundle")
    table = pd.read_csv("table.csv").drop(columns=["site", "label"]).iloc[:, ::-1]
    table.to_csv("new.csv", index=False)
    udg("embed", "bundle", "new.csv", "--to", "vectors.parquet")
    assert_extracted("vectors.parquet", extracted)
    np.testing.assert_allclose(load_bundle("bundle").embed(table[:1]), [extracted["0"]], atol=1e-5)
    assert np.isfinite(load_bundle("bundle").embed(table.assign(colour="green"))).all()
    table.drop(columns="height").to_csv("new.csv", index=False)
    assert "height" in udg("predict", "bundle", "new.csv", "--to", "labels.csv", status=2)
    assert not Path("labels.csv").exists()


@pytest.mark.parametrize(("kind", "method"), [("images", "scl"), ("table", "scl"), ("table", "raw")])
def test_the_onnx_graph_gives_the_bundles_answers_at_any_batch_size(kind, method):
    source = write_images("images", size=48) if kind == "images" else write_table("table.csv")
    run, extracted = train(method, dataset=kind, source=source)
    udg("export", run, "--to", "bundle", "--onnx")
    session, store = onnxruntime.InferenceSession("bundle/model.onnx"), open_store(Path("runs/data"))
    confidence = load_bundle("bundle").predict(source).set_index("id")["confidence"]
    for count in (1, 64):
        projection, probabilities = session.run(
            ["projection", "probabilities"], {"samples": np.array(store.samples[:count])}
        )
        np.testing.assert_allclose(projection, list(extracted.values())[:count], atol=1e-4)
        np.testing.assert_allclose(probabilities.max(1), confidence[store.index.ids[:count]], atol=1e-3)


def test_a_run_with_no_probe_embeds_and_a_stale_probe_is_refused():
    table = {"dataset": "table", "source": write_table("table.csv")}
    run, _ = train(stages=["pretrain"], **table)
    assert "can embed but not predict" in udg("export", run, "--to", "bundle")
    assert load_bundle("bundle").embed("table.csv", layer="domain").shape == (120, 128)
    assert "has no probe" in udg("predict", "bundle", "table.csv", "--to", "labels.csv", status=2)
    train(**table)
    train(stages=["pretrain"], steps=4, **table)
    assert "fitted on an earlier model" in udg("export", run, "--to", "bundle", status=2)


def test_mistakes_with_a_bundle_are_named():
    run, _ = train(dataset="table", source=write_table("table.csv"))
    udg("export", run, "--to", "bundle")
    assert "RUN_DIR is a folder that" in udg("export", "runs", "--to", "other", status=2)
    assert "already holds model.safetensors" in udg("export", run, "--to", run, status=2)
    assert "`udg export` wrote" in udg("embed", run, "table.csv", "--to", "a.npy", status=2)
    assert "must end in" in udg("embed", "bundle", "table.csv", "--to", "a.txt", status=2)
    assert "overwrite the input" in udg("predict", "bundle", "table.csv", "--to", "table.csv", status=2)
    assert "Unknown layer" in udg("embed", "bundle", "table.csv", "--to", "a.npy", "--layer", "top", status=2)
    os.truncate("bundle/model.safetensors", 100)
    assert "damaged" in udg("embed", "bundle", "table.csv", "--to", "a.npy", status=2)


@pytest.mark.hub
def test_published_weights_stay_frozen_or_train_further_and_travel_in_the_bundle(tmp_path):
    import timm
    import torch
    from safetensors.torch import load_file

    try:
        published = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    except Exception as error:
        pytest.skip(f"huggingface.co cannot be reached: {type(error).__name__}")
    run, extracted = train_on_images("untrained", pretrained="true")
    config = published.pretrained_cfg
    image = (np.asarray(Image.open("images/west/pole/3.png")) / 255 - config["mean"]) / config["std"]
    expected = published(torch.tensor(image).float().permute(2, 0, 1)[None])[0].detach()
    np.testing.assert_allclose(extracted["west/pole/3.png"], expected, atol=1e-3)
    udg("export", run, "--to", "bundle")
    no_hub = ENVIRONMENT | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    shell("udg", "embed", "bundle", "images", "--to", "all.csv", env=no_hub)
    assert_extracted("all.csv", extracted)

    run, _ = train("domclp", ["pretrain"], dataset="images", source="images", pretrained="true", batch_size=8)
    moved = (load_file(f"{run}/model.safetensors")["backbone.model.conv1.weight"] - published.conv1.weight).abs().max()
    assert 0 < moved < 1e-2
    assert read_json(f"{run}/run.json")["settings"]["learning_rate"] == 1e-3
