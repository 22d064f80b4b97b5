"""Processor time to embed JPEG files with a frozen backbone, beside a plain transformers script.

    python -m benchmarks.embedding

Both have loaded their model before the clock starts. udg's time includes its cache, which has not seen these files.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

import udgcli
from benchmarks.shared import processor, write_noise_picture, write_rows
from udgcli.kinds.images import BACKBONES

BATCH, SIDE, ROUNDS = 32, 512, 3


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def time_script(name: str, files: list[Path]) -> float:
    torch.set_num_threads(1)
    process, model = transformers.AutoImageProcessor.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model)

    def embed(some: list[Path]) -> None:
        with torch.no_grad():
            model(**process([Image.open(file).convert("RGB") for file in some], return_tensors="pt"))

    embed(files[:1])
    return seconds(partial(embed, files))


def measure(name: str, warm_up: Path, batches: list[list[Path]]) -> dict[str, Any]:
    bundle = udgcli.fit("training", Path(name).name, backbone=name)
    bundle.embed([warm_up])
    # A process of its own, so that the script does not inherit udg's allocator settings.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as theirs:
        rounds = [
            (seconds(partial(bundle.embed, files)), theirs.submit(time_script, name, files).result())
            for files in batches
        ]
    ours, script = (round(BATCH / median(times), 2) for times in zip(*rounds, strict=True))
    return {"backbone": name, "udg": ours, "script": script, "machine": f"{processor()}; 1 thread"}


def main() -> None:
    torch.set_num_threads(1)
    random, home = np.random.default_rng(0), Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        batches = [[Path(f"new{turn}", f"{number}.jpg") for number in range(BATCH)] for turn in range(ROUNDS)]
        for file in [*chain(*batches), Path("first.jpg"), Path("training/0.jpg"), Path("training/1.jpg")]:
            write_noise_picture(file, SIDE, random)
        rows = [measure(name, Path("first.jpg"), batches) for name in BACKBONES.values()]
        os.chdir(home)
    print(rows)
    write_rows("embedding", rows)


if __name__ == "__main__":
    main()
