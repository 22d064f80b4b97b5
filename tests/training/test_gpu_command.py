"""The logic of `make gpu`, on a CPU and with a tiny plan."""

import subprocess
from pathlib import Path

import pytest
import torch

from benchmarks import gpu, shared, speed
from scripts.gpu_results import gpu as docs_block
from tests.helpers import write_images
from udgcli.training.trainer import Trainer

TINY = gpu.Plan(
    tests="test_three.py",
    recipe=(*gpu.RECIPE, "backbone=paper_cnn", "output_stride=auto", "image_size=16", "batch_size=8", "local_crops=0"),
    timed_steps=6,
    epochs=1,
    methods=("untrained", "domclp"),
    targets=("west", "north"),
    seeds=(0,),
)
THREE_TESTS = """
import pytest
def test_good(): pass
def test_bad(): assert False
def test_skipped(): pytest.skip()
"""


def test_it_stops_when_the_time_is_up_resumes_and_stores_what_the_docs_show(monkeypatch):
    def cannot_compile(*_, **__):
        raise RuntimeError("no compiler")

    class Alarm:
        """Rings at the third step of the second target, in place of a clock."""

        def __init__(self, seconds, ring, arguments):
            self.start = lambda: alarms.append(lambda: ring(*arguments))
            self.cancel = alarms.clear

    def step(trainer, number):
        if alarms:
            steps.append(number)
            if len(steps) == 8:
                alarms[0]()
        return real_step(trainer, number)

    alarms, steps, real_step = [], [], Trainer.step
    monkeypatch.setattr(shared, "RESULTS", Path("results"))
    monkeypatch.setattr(torch, "compile", cannot_compile)
    monkeypatch.setattr(gpu.threading, "Timer", Alarm)
    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path(TINY.tests).write_text(THREE_TESTS)
    source = str(write_images("pacs"))
    assert "not yet" in docs_block()

    assert "time is up" in gpu.use_the_gpu(TINY, source, minutes=0)
    assert [list(row.values())[:3] for row in shared.read_rows("gpu-tests")] == [["1", "1", "1"]]
    assert [row["contender"] for row in shared.read_rows("gpu-speed")] == [speed.ALONE, "simclr"]

    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("The tests ran again."))
    assert "time is up" in gpu.use_the_gpu(TINY, source, minutes=10)
    assert [row["domain"] for row in shared.read_rows("gpu-pacs")] == ["west", "west"]
    assert "finished" in gpu.use_the_gpu(TINY, source, minutes=10)
    assert steps == [0, 1, 2, 3, 4] * 2
    assert all(fact in docs_block() for fact in ("1 failed", speed.ALONE, "| north | 1 |"))


@pytest.mark.parametrize(("captured", "expected"), [(50_000, True), (5_500, False)])
def test_pacs_is_compiled_only_where_that_saves_time(captured, expected):
    rates = {"simclr": 5_000, speed.CAPTURED: captured}
    timings = [{"contender": name, "samples_per_second": rate} for name, rate in rates.items()]
    assert gpu.is_worth_compiling(timings, gpu.Plan()) is expected
