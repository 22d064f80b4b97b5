"""Time and private memory of each stage at 60,000 and 600,000 samples, which is DomainNet's size. Linux only.

    python -m benchmarks.scale [--save]

It needs about 2.5 GB of disk. The samples are the embedded digits, repeated with shifts and noise.
"""

import json
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.memory import watch
from benchmarks.shared import processor, write_rows
from udgcli.cli.display import show_table
from udgcli.kinds.images import mnist

SIZES = (60_000, 600_000)
STEPS = 300
STAGES = (("prepare-data", ""), ("pretrain", "scl"), ("pretrain", "domclp"), ("extract", "scl"), ("probe", "scl"))


def write_digits(folder: Path, count: int) -> None:
    (images, labels), random = mnist.embedded_digits(), np.random.default_rng(0)
    copies = count // len(images)
    (folder / mnist.LABELS).write_bytes(struct.pack(">2I", 2049, count) + labels.tobytes() * copies)
    with (folder / mnist.IMAGES).open("wb") as file:
        file.write(struct.pack(">4I", 2051, count, 28, 28))
        for _ in range(copies):
            moved = np.roll(images, random.integers(-2, 3, 2), (1, 2))
            file.write(np.maximum(moved, random.integers(0, 40, images.shape, np.uint8)).tobytes())


def measure(count: int) -> list[dict[str, object]]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_digits(Path(folder), count)
        for stage, method in STAGES:
            command = [sys.executable, "-m", "udgcli", stage, *(["--method", method] if method else [])]
            seconds, peak = watch([*command, "-S", "digits=full", "-S", "source=.", "-S", f"steps={STEPS}"], folder)
            per_step = ""
            if stage == "pretrain":
                record = json.loads(Path(folder, f"runs/pretrain/{method}-warped-0/run.json").read_text())
                per_step = f"{1000 * record['seconds'] / STEPS:.0f}"
            measured = {"seconds": f"{seconds:.1f}", "ms_per_step": per_step, "private_mib": peak // 2**20}
            rows.append({"stage": f"{stage} {method}".strip(), "samples": count, **measured, "machine": processor()})
    return rows


if __name__ == "__main__":
    results = [row for size in SIZES for row in measure(size)]
    show_table(list(results[0])[:-1], [list(row.values())[:-1] for row in results])
    if "--save" in sys.argv:
        write_rows("scale", results)
