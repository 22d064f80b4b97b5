"""Training beside other busy programs. Threads wait for each other, so one that shares a core holds up all of them."""

import math
import os
import time
from typing import Self

import psutil
import torch

from udgcli.common.console import notice

WINDOW_SECONDS = 1.0
# Of one core. A desktop's background work stays below this.
TOLERATED_LOAD = 0.5


def _others_seconds() -> tuple[float, int]:
    """The processor time that other processes have had on this one's cores, and how many those are."""
    process, cores = psutil.Process(), psutil.cpu_times(percpu=True)
    if hasattr(process, "cpu_affinity"):
        allowed = process.cpu_affinity()
        cores = [core for number, core in enumerate(cores) if number in allowed] or cores
    busy = sum(core.user + core.system + getattr(core, "nice", 0) for core in cores)
    return busy - time.process_time(), len(cores)


class FairThreads:
    """Keeps to one thread for each core that is free, unless OMP_NUM_THREADS fixes their number."""

    def __init__(self, device: torch.device) -> None:
        self.most, self.has_told = torch.get_num_threads(), False
        self.is_on = device.type == "cpu" and self.most > 1 and "OMP_NUM_THREADS" not in os.environ
        self.since, self.others = time.monotonic(), _others_seconds()[0] if self.is_on else 0.0

    def adjust(self) -> None:
        if not self.is_on or (now := time.monotonic()) - self.since < WINDOW_SECONDS:
            return
        others, cores = _others_seconds()
        taken = math.ceil((others - self.others) / (now - self.since) - TOLERATED_LOAD)
        self.since, self.others = now, others
        threads = max(1, min(self.most, cores - taken))
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        if threads < self.most and not self.has_told:
            self.has_told = True
            notice(
                "Other programs are busy, so training takes fewer threads, which changes its rounding. "
                "Set OMP_NUM_THREADS for runs that repeat bit for bit."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_on:
            torch.set_num_threads(self.most)
