"""Real worker processes. They skip `import torch`, which these tasks do not need."""

import os
import signal
import time
from functools import partial
from pathlib import Path

import pytest

from udgcli.common.errors import UdgError
from udgcli.stages.workers import side_by_side


@pytest.fixture(autouse=True)
def _without_torch(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("def set_num_threads(count): pass")
    monkeypatch.syspath_prepend(tmp_path)


def test_a_worker_that_dies_loses_its_own_task_alone():
    first, lost, *others = side_by_side([partial(abs, -1), partial(os._exit, 9), partial(abs, -2), partial(abs, -3)], 2)
    assert [first, *others] == [1, 2, 3]
    assert isinstance(lost, UdgError)


def work_until_stopped():
    # No signal may be needed, since Windows lets no process catch one from its parent.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        Path("started").touch()
        for _ in range(6000):
            time.sleep(0.01)
    except KeyboardInterrupt:
        Path("saved").touch()


def interrupt_once_the_other_works():
    while not Path("started").exists():
        time.sleep(0.01)
    raise KeyboardInterrupt


def test_workers_save_before_they_are_stopped():
    with pytest.raises(KeyboardInterrupt):
        side_by_side([work_until_stopped, interrupt_once_the_other_works, Path("never").touch], 2)
    assert Path("saved").exists()
    assert not Path("never").exists()
