"""What udg spends around its training, each as a ratio to a plain counterpart in the same run.

    python -m benchmarks.overheads {busy,wide,jpeg,cold,dvc,disk}

Every contender is a fresh process, and the machine must be quiet. The rows of the other cases stay as they are stored.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.shared import RESULTS, parse_options, processor, read_rows, write_noise_picture, write_rows
from udgcli.common.cores import usable_cores

Found = Iterator[tuple[str, float, float]]
"""What is compared, udg's figure, and its counterpart's."""
ROUNDS, DINO = 3, "facebook/dinov2-small"
PICTURES = "-S dataset=images -S source=pictures -S targets=none"
TRANSFORMERS_SCRIPT = f"""
import numpy, torch, torchvision, transformers
process = transformers.AutoImageProcessor.from_pretrained("{DINO}")
model = transformers.AutoModel.from_pretrained("{DINO}").eval()
data = torchvision.datasets.ImageFolder("new", lambda image: process(image, return_tensors="pt").pixel_values[0])
with torch.inference_mode():
    batches = torch.utils.data.DataLoader(data, 32, num_workers=1)
    numpy.save("theirs.npy", torch.cat([model(images).pooler_output for images, _ in batches]))
"""


def seconds(command: str, **variables: str) -> float:
    path, began = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", time.perf_counter()
    done = subprocess.run(
        shlex.split(command), env=os.environ | {"PATH": path} | variables, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"This failed: {command}\n{done.stdout}{done.stderr}")
    return time.perf_counter() - began


def in_turns(ours: str, code: str) -> tuple[float, float]:
    rounds = [(seconds(ours), seconds(f"python -c {shlex.quote(code)}")) for _ in range(ROUNDS)]
    return median(each[0] for each in rounds), median(each[1] for each in rounds)


def write_pictures(folder: str, count: int, side: int) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        write_noise_picture(Path(folder, f"site{number % 2}", f"class{number // 2 % 2}", f"{number}.jpg"), side, random)


def make_bundle(method: str, settings: str) -> None:
    seconds(f"udg run -S methods={method} -S probes=linear -S label_fractions=1 {settings}")
    seconds(f"udg export runs/pretrain/{method}-none-0 --to model")


def busy() -> Found:
    def speed(rivals: int, **variables: str) -> float:
        processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(rivals)]
        try:
            with TemporaryDirectory() as out:
                seconds(f"udg pretrain -S steps=80 --out {shlex.quote(out)} --data data", **variables)
                return json.loads(next(Path(out).glob("pretrain/*/run.json")).read_text())["samples_per_second"]
        finally:
            for process in processes:
                process.kill()
                process.wait()

    fixed = {"OMP_NUM_THREADS": str(usable_cores())}
    rounds = [(speed(0, **fixed), speed(0), speed(1), speed(1, **fixed)) for _ in range(ROUNDS)]
    alone, quiet, beside, beside_fixed = map(median, zip(*rounds, strict=True))
    yield "Training speed on a quiet machine, over that with fixed threads", quiet, alone
    yield "The same beside one busy process", beside, alone
    yield "The same with `OMP_NUM_THREADS` set", beside_fixed, alone


def wide() -> Found:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(120, 20_000)).round(4)).add_prefix("x")
    table.assign(site=random.choice(list("abc"), 120), label=table.x0 > 0).to_csv("wide.csv", index=False)
    source, code = "-S dataset=table -S source=wide.csv -S targets=none", "import pandas; pandas.read_csv('wide.csv')"
    make_bundle("raw", source)
    yield "`prepare-data` on 120 rows of 20,000 columns, over `read_csv`", *in_turns(f"udg prepare-data {source}", code)
    yield "`predict` on the same", *in_turns("udg predict model wide.csv --to labels.csv", code)


def jpeg() -> Found:
    write_pictures("pictures", 16, 64)
    write_pictures("new", 256, 1024)
    make_bundle("untrained", f"{PICTURES} -S backbone={DINO} -S image_size=224 -S precision=float32")
    times = in_turns("udg embed model new --to ours.npy", TRANSFORMERS_SCRIPT)
    yield "`embed` with DINOv2 on 256 JPEG files of 1,024 pixels, over a transformers script", *times


def cold() -> Found:
    write_pictures("pictures", 40, 64)
    make_bundle("scl", f"{PICTURES} -S steps=2")
    code = "import torch, safetensors.torch, PIL.Image, pydantic, typer, rich.table"
    times = in_turns("udg predict model pictures/site0/class0/0.jpg --to labels.csv", code)
    yield "`predict` on one image, over its libraries' import", *times


def dvc() -> Found:
    for name in ("dvc.yaml", "params.yaml"):
        Path(name).write_bytes((RESULTS.parents[1] / name).read_bytes())
    seconds("dvc init --no-scm")
    yield "`dvc repro` on the default grid, over `udg run`", seconds("dvc repro"), seconds("udg run")


def disk() -> Found:
    def size(keep: str) -> float:
        seconds(f"udg run -S steps=2 -S seeds=[0,1,2] -S probes=knn -S label_fractions=0.1 -S keep_features={keep}")
        return sum(path.stat().st_size for path in Path("runs").glob("[pe]*/*/*"))

    kept = size("true")
    yield "The default grid's runs on disk with `keep_features: false`, over those without", size("false"), kept


CASES = {case.__name__: case for case in (busy, wide, jpeg, cold, dvc, disk)}

if __name__ == "__main__":
    name = parse_options(__doc__, CASES).name
    with TemporaryDirectory() as folder, chdir(folder):
        rows = [
            {"case": name, "what": what, "udg": f"{ours:.2f}", "counterpart": f"{theirs:.2f}", "machine": processor()}
            for what, ours, theirs in CASES[name]()
        ]
    others = [row for row in read_rows("overheads") if row["case"] != name]
    write_rows("overheads", sorted(others + rows, key=lambda row: list(CASES).index(row["case"])))
