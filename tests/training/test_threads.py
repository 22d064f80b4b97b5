from types import SimpleNamespace

import pytest
import torch

from udgcli.training import threads


@pytest.fixture
def machine(monkeypatch):
    """Four cores, with a clock and other programs that the test drives."""
    state = SimpleNamespace(now=0.0, others=0.0, threads=4)
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(threads, "_others_seconds", lambda: (state.others, 4))
    monkeypatch.setattr(torch, "get_num_threads", lambda: state.threads)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: setattr(state, "threads", count))
    return state


@pytest.mark.parametrize(("is_fixed", "expected"), [(False, [4, 3, 1, 4, 2]), (True, [4] * 5)])
def test_threads_follow_the_free_cores_unless_their_number_is_fixed(machine, monkeypatch, is_fixed, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", "4") if is_fixed else monkeypatch.delenv("OMP_NUM_THREADS")
    seen = []
    with threads.FairThreads(torch.device("cpu")) as fair:
        for load in (0.2, 0.9, 4, 0, 2):
            machine.now, machine.others = machine.now + 2, machine.others + 2 * load
            fair.adjust()
            seen.append(machine.threads)
    assert (seen, machine.threads) == (expected, 4)
