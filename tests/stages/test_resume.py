"""Real processes, really killed."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.graphs.sources import write_matrices
from tests.helpers import ENVIRONMENT, overrides, read_csv, udg, write_images
from udgcli.common.errors import Interrupted
from udgcli.training.trainer import Trainer

WEIGHTS = "pretrain/domclp-west-0/model.safetensors"
SETTINGS = {
    "dataset": "images",
    "source": "images",
    "targets": "west",
    "methods": "domclp",
    "steps": 80,
    "batch_size": 16,
    "device": "cpu",
    "domclp.cluster_steps": 10,
}
COMMAND = ["udg", "pretrain", *overrides(**SETTINGS)]


def stop_midway(number, *more):
    """Signal the run once it has saved a checkpoint, and return its status and messages."""
    command = [*COMMAND, "-S", "checkpoint_seconds=0", *more]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        while not list(Path(".udg/resume").glob("*/previous.pt")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(number)
        messages = process.communicate()[1]
    assert not Path("runs", WEIGHTS).exists()
    return process.returncode, messages


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(number):
    write_images("images")
    status, messages = stop_midway(number)
    assert status == (-number if number == signal.SIGKILL else 1)
    assert number == signal.SIGKILL or "Run the same command to carry on" in messages
    assert "Traceback" not in messages
    assert "Resuming domclp-west-0 at step" in udg("pretrain", **SETTINGS)
    assert "Resuming" not in udg("pretrain", "--out", "unbroken", **SETTINGS)
    assert Path("runs", WEIGHTS).read_bytes() == Path("unbroken", WEIGHTS).read_bytes()
    resumed, unbroken = (read_csv(Path(out, WEIGHTS).with_name("history.csv")) for out in ("runs", "unbroken"))
    assert resumed == unbroken
    assert not list(Path(".udg/resume").iterdir())


def test_two_processes_resume_exactly_too(capfd):
    write_images("images")
    shared = overrides(processes=2, steps=12, optimizer="muon")
    stop_midway(signal.SIGTERM, *shared)
    udg(*COMMAND[1:], *shared)
    assert "Resuming" in capfd.readouterr().err
    udg(*COMMAND[1:], *shared, "--out", "unbroken")
    assert Path("runs", WEIGHTS).read_bytes() == Path("unbroken", WEIGHTS).read_bytes()


def test_graphs_resume_exactly():
    graphs = {"dataset": "graphs", "source": write_matrices()}
    stop_midway(signal.SIGTERM, *overrides(**graphs))
    assert "Resuming" in udg("pretrain", **SETTINGS | graphs)
    udg("pretrain", "--out", "unbroken", **SETTINGS | graphs)
    assert Path("runs", WEIGHTS).read_bytes() == Path("unbroken", WEIGHTS).read_bytes()


def test_changed_settings_code_or_data_start_afresh(monkeypatch):
    write_images("images")
    stop_midway(signal.SIGTERM)
    assert "Resuming" not in udg("pretrain", **SETTINGS, weight_decay=0)
    assert "Resuming" not in udg("pretrain", **SETTINGS, data_seed=1)
    with monkeypatch.context() as patch:
        patch.setattr("udgcli.stages.dependencies.code_hash", lambda modules, **_: "newer")
        assert "Resuming" not in udg("pretrain", **SETTINGS)
    assert "Resuming" in udg("pretrain", **SETTINGS)


def test_a_run_does_not_resume_once_auto_means_something_else(monkeypatch):
    write_images("images")
    settings, step = SETTINGS | {"steps": 4, "checkpoint_seconds": 0}, Trainer.step

    def stop_at_the_third(trainer, number):
        if number == 2:
            raise Interrupted("Stopped.")
        return step(trainer, number)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", stop_at_the_third)
        udg("pretrain", **settings, status=1)
    with monkeypatch.context() as patch:
        patch.setattr("udgcli.kinds.images.inputs.SMALL_IMAGE", 8)
        assert "Resuming" not in udg("pretrain", **settings)
    assert "Resuming domclp-west-0 at step 2" in udg("pretrain", **settings)
