"""Processor time to embed JPEG files with a frozen backbone, beside a plain transformers script.

    python -m benchmarks.embedding

Both have loaded their model before the clock starts. udg's time includes its cache, which has not seen these files.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

import udgcli
from benchmarks.shared import processor, write_noise_picture, write_rows
from udgcli.kinds.images import BACKBONES

BATCH, SIDE = 32, 512


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def plain_script(process: Any, model: Any, files: list[Path]) -> None:
    with torch.no_grad():
        model(**process([Image.open(file).convert("RGB") for file in files], return_tensors="pt"))


def measure(name: str, files: list[Path]) -> dict[str, Any]:
    process, model = transformers.AutoImageProcessor.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model)
    bundle = udgcli.fit("training", Path(name).name, backbone=name)
    plain_script(process, model, files[:1])
    bundle.embed(files[:1])
    # udg goes before and after the script, so that a drift in the machine's speed favours neither.
    timed, half = files[1:], BATCH // 2
    ours = seconds(partial(bundle.embed, timed[:half]))
    theirs = seconds(partial(plain_script, process, model, timed))
    ours += seconds(partial(bundle.embed, timed[half:]))
    speeds = {"udg": round(BATCH / ours, 2), "script": round(BATCH / theirs, 2)}
    return {"backbone": name, **speeds, "machine": f"{processor()}; {torch.get_num_threads()} thread"}


def main() -> None:
    torch.set_num_threads(1)
    random, home = np.random.default_rng(0), Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        files = [Path("new", f"{number}.jpg") for number in range(BATCH + 1)]
        for file in [*files, Path("training/0.jpg"), Path("training/1.jpg")]:
            write_noise_picture(file, SIDE, random)
        rows = [measure(name, files) for name in BACKBONES.values()]
        os.chdir(home)
    print(rows)
    write_rows("embedding", rows)


if __name__ == "__main__":
    main()
