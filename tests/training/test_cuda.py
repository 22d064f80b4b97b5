from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import TRAINED, make_store, make_trainer, read_json, run_steps, udg, write_images
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.loop import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize("precision", ["auto", "float16", "float32"])
@pytest.mark.parametrize("method", TRAINED)
def test_every_method_trains_and_resumes(method, precision, tmp_path):
    store, checkpoints = make_store(tmp_path / "store"), Checkpoints(tmp_path / "state")
    trained, loaded = (
        make_trainer(store, method, f"precision={precision}", "discover_domains=2", device=CUDA) for _ in range(2)
    )
    assert train(trained, "", checkpoints).values.isfinite().all()
    loaded.load_state_dict(checkpoints.load()["trainer"])
    torch.testing.assert_close(loaded.method.state_dict(), trained.method.state_dict())


@pytest.mark.parametrize("method", ["scl", "domclp", "simclr"])
def test_views_and_the_first_loss_match_the_cpus(method, tmp_path):
    store = make_store(tmp_path, shape=(3, 16, 16))
    on_cpu, on_gpu = make_trainer(store, method), make_trainer(store, method, device=CUDA)
    assert (on_gpu.make_batch(0).views.cpu() - on_cpu.make_batch(0).views).abs().mean() < 1e-3
    assert on_gpu.step(0)["loss"].item() == pytest.approx(on_cpu.step(0)["loss"].item(), rel=0.02)


@pytest.mark.parametrize("method", ["scl", "domclp", "simclr"])
def test_a_step_never_waits_for_the_device(method, tmp_path):
    trainer = make_trainer(make_store(tmp_path), method, "domclp.cluster_steps=50", "precision=auto", device=CUDA)
    run_steps(trainer, stop=5)
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = trainer.step(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert terms["loss"].isfinite()


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_muon_local_crops_and_domclps_views_never_wait_for_the_device(precision, tmp_path):
    changes = "optimizer=muon", "local_crops=2", "backbone=paper_cnn", "normalize=image", "augment=randaugment-domclp"
    store = make_store(tmp_path, shape=(3, 16, 16))
    on_cpu, on_gpu = (
        make_trainer(store, "scl", *changes),
        make_trainer(store, "scl", *changes, f"precision={precision}", device=CUDA),
    )
    assert (on_gpu.make_batch(0).local_views.cpu() - on_cpu.make_batch(0).local_views).abs().mean() < 0.01
    run_steps(on_gpu, stop=5)
    # Half precision has to ask whether the gradients overflowed.
    torch.cuda.set_sync_debug_mode("error" if on_gpu.training.precision == "bfloat16" else "default")
    try:
        terms = on_gpu.step(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert terms["local"].isfinite()


@pytest.mark.parametrize("method", ["scl", "domclp", "simclr"])
def test_a_step_is_replayed_as_a_cuda_graph_and_follows_the_eager_one(method, tmp_path):
    from torch._dynamo.utils import counters

    store, changes = make_store(tmp_path, shape=(3, 16, 16)), ("steps=12", "optimizer=sgd", "learning_rate=0.01")
    eager, captured = (
        make_trainer(store, method, *changes, "domclp.warmup=0", f"compile={mode}", device=CUDA)
        for mode in ("false", "graphs")
    )
    for step in range(12):
        assert captured.step(step)["loss"].item() == pytest.approx(eager.step(step)["loss"].item(), rel=0.05)
    assert not counters["inductor"]["cudagraph_skips"]


def test_fine_tuning_runs_on_a_gpu():
    settings = {"dataset": "images", "source": write_images("images"), "targets": "west", "methods": "untrained"}
    for stage in ("pretrain", "extract", "probe"):
        udg(stage, **settings, probes="finetune", label_fractions=1, finetune_steps=30)
    scores = read_json("runs/probe/untrained-west-0/scores.json")["scores"]
    assert [row["accuracy"] for row in scores if (row["role"], row["features"]) == ("ood", "projection")] == [100]


@pytest.mark.parametrize("processes", [1, 2])
def test_the_stages_run_on_gpus(processes):
    if processes > torch.cuda.device_count():
        pytest.skip("there is only one CUDA device")
    settings = {
        "dataset": "images",
        "source": write_images("images"),
        "targets": "west",
        "steps": 20,
        "processes": processes,
    }
    udg("pretrain", **settings)
    udg("extract", **settings)
    run = read_json("runs/pretrain/scl-west-0/run.json")
    assert (run["settings"]["device"], run["processes"]) == ("cuda", processes)
    assert np.isfinite(np.load(Path("runs/extract/scl-west-0/projection.npy"))).all()
