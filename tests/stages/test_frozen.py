"""`freeze: true`, on a tiny published model."""

import resource
import shutil
from pathlib import Path

import numpy as np
import pytest

import udgcli
from tests.helpers import TRAINED, make_store, make_trainer, read_csv, read_json, udg, write_images
from tests.networks.tiny import write_tiny_model
from udgcli.encoders import feature_cache
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.vector_log import VectorLog
from udgcli.settings.methods import METHODS

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def images_seen(monkeypatch):
    """Counts the images that pass through the frozen backbone, in a project on 72 of them."""
    write_images("images"), write_tiny_model(Path("tiny"))
    Path("params.yaml").write_text(
        "dataset: images\nsource: images\nbackbone: ./tiny\nfreeze: true\ntargets: [west]\nmethods: [domclp]\n"
        "steps: 3\nlabel_fractions: [1]\nprobes: [cosine]\n"
    )
    counts, embed = [], Encoder.embed

    def counting(encoder, samples, *rest):
        counts.append(len(samples) * (samples.ndim == 4))
        return embed(encoder, samples, *rest)

    monkeypatch.setattr(Encoder, "embed", counting)
    return counts


def assert_bundle_gives(features):
    paths = [Path("images", row["id"]) for row in read_csv("runs/data/index.csv")]
    np.testing.assert_allclose(udgcli.load_bundle("bundle").embed(paths), np.load(features), atol=1e-4)


def test_every_run_shares_one_pass_and_relabelled_images_need_none(images_seen):
    methods = [name for name in TRAINED if not METHODS[name].images_only]
    udg("run", methods=f"[untrained,{','.join(methods)}]")
    udg("run", targets="[north,none]", seeds="[1]")
    assert sum(images_seen) == 72
    assert Path("runs/pretrain/untrained-west-0/model.safetensors").stat().st_size < 1000
    Path("images/north/pole/3.png").rename("images/north/bar/moved.png")
    udg("run", methods="untrained")
    assert sum(images_seen) == 72
    udg("export", "untrained-west-0", "--to", "bundle")
    assert_bundle_gives("runs/extract/untrained-west-0/backbone.npy")
    assert "brad cannot run on frozen features" in udg("run", methods="brad", status=2)


def extracted():
    shutil.rmtree("runs/extract", ignore_errors=True)
    udg("extract", methods="untrained")
    return np.load("runs/extract/untrained-west-0/backbone.npy")


def test_a_full_disk_is_named_and_the_pass_then_carries_on(images_seen, monkeypatch):
    monkeypatch.setattr(feature_cache, "ROWS_BETWEEN_SAVES", 10)
    add, limits = VectorLog.add, resource.getrlimit(resource.RLIMIT_FSIZE)

    def add_with_little_room(log, *records):
        # Each record has 164 bytes, so the limit cuts the 31st.
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        try:
            add(log, *records)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(VectorLog, "add", add_with_little_room)
        assert "no room" in udg("pretrain", methods="untrained", status=1)
    udg("pretrain", methods="untrained")
    resumed = extracted()
    assert sum(images_seen) == 72 + 10
    shutil.rmtree(".udg")
    np.testing.assert_allclose(resumed, extracted(), atol=1e-5)


def overwritten(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 64 for byte in content[middle : middle + 40]) + content[middle + 40 :]


@pytest.mark.parametrize("damage", [overwritten, lambda content: content[:-7], lambda content: content[5:]])
def test_a_damaged_cache_is_rebuilt(damage, images_seen):
    udg("pretrain", methods="untrained")
    clean = extracted()
    files = [path for path in Path(".udg/features").rglob("*") if path.is_file() and path.stat().st_size]
    assert len(files) == 4
    for damaged in [*([path] for path in files), files]:
        for path in damaged:
            path.write_bytes(damage(path.read_bytes()))
        np.testing.assert_allclose(extracted(), clean, atol=1e-5)
    seen = sum(images_seen)
    extracted()
    assert sum(images_seen) == seen


def test_export_finds_the_very_backbone_or_refuses(images_seen):
    udg("run")
    shutil.rmtree(".udg")
    udg("export", "domclp-west-0", "--to", "bundle")
    write_tiny_model(Path("tiny"), seed=1)
    assert "has changed since" in udg("export", "domclp-west-0", "--to", "other", status=2)
    assert "the backbone's folder was" in udg("extract", status=2)
    shutil.rmtree("tiny")
    assert_bundle_gives("runs/extract/domclp-west-0/projection.npy")


def test_a_published_model_can_be_trained_further(images_seen):
    udg("run", freeze="false", methods="[simclr,sagnet]", batch_size=8)
    run = read_json("runs/pretrain/simclr-west-0/run.json")
    assert (run["settings"]["learning_rate"], run["settings"]["input_size"]) == (1e-4, 32)
    assert run["encoder"]["published"]["revision"]


def test_a_neighbour_view_is_one_of_the_ten_nearest_rows_of_the_same_domain(tmp_path):
    store = make_store(tmp_path, (60, 36, 1), shape=(6,))
    trainer = make_trainer(store, "simclr", "augment=neighbours", "augment_exclude=[dropout]", "batch_size=65")
    inputs, domains, batch = trainer.data.load(np.arange(65)).numpy(), trainer.data.domains, trainer.make_batch(0)
    shown = [np.abs(inputs - view).sum(1).argmin() for view in batch.views.numpy()]
    assert len(set(shown)) > 30
    for row, other in zip(batch.rows.repeat(2).tolist(), shown, strict=True):
        own = np.flatnonzero(domains == domains[row])
        centred = inputs - inputs[own].mean(0)
        cosines = centred[own] @ centred[row] / (np.linalg.norm(centred[own], axis=1) + 1e-9)
        assert other in own[np.argsort(-cosines)[:11]]
