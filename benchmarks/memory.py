"""Time and private memory of a fresh process. Linux only."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

POLL_SECONDS = 0.02


def private_bytes(pid: int) -> int:
    """Resident memory that no file backs, so that cached pages of the source and the store do not count."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


def watch(command: Sequence[str], folder: str | Path) -> tuple[float, int]:
    """Seconds and peak private bytes."""
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=folder)
    while process.poll() is None:
        peak = max(peak, private_bytes(process.pid))
        time.sleep(POLL_SECONDS)
    if process.returncode:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return time.perf_counter() - began, peak
