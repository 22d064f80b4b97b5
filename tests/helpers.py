"""Small generated data, and ways to run udg on it."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from udgcli.cli import app
from udgcli.datasets.store import INDEX_COLUMNS, Column, StoreMeta
from udgcli.kinds import open_store
from udgcli.settings import load_settings
from udgcli.settings.methods import METHODS
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.learner import Learner
from udgcli.training.trainer import Trainer

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
TRAINED = [name for name, entry in METHODS.items() if entry.trains]
# DVC looks for udg on the PATH.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def udg(*words, status=0, **settings):
    """Run a command in this process. Keyword arguments become -S overrides."""
    result = CliRunner().invoke(app, [*map(str, words), *overrides(**settings)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def overrides(**settings):
    return [word for key, value in settings.items() for word in ("-S", f"{key}={value}")]


def shell(*words, status=0, **options):
    options = {"env": ENVIRONMENT, "timeout": 600} | options
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def near(expected, **tolerance):
    return pytest.approx(float(expected), **tolerance)


def read_json(path):
    return json.loads(Path(path).read_text())


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def make_store(folder, sizes=(24, 24, 24), shape=(1, 16, 16), seed=0):
    """Random samples in domains d00, d01 and so on, of two classes. Every fifth pair is held back from training."""
    folder, random, count = Path(folder), np.random.default_rng(seed), sum(sizes)
    folder.mkdir(parents=True, exist_ok=True)
    is_table = len(shape) == 1
    samples = random.normal(size=(count, *shape)) if is_table else random.integers(0, 256, (count, *shape))
    np.save(folder / "samples.npy", samples.astype(np.float32 if is_table else np.uint8))
    domains = [f"d{number:02}" for number in range(len(sizes))]
    splits = ["train"] * 8 + ["validation"] * 2 + ["test"] * 2
    with (folder / "index.csv").open("w", newline="") as file:
        rows = [(name, row) for name, size in zip(domains, sizes, strict=True) for row in range(size)]
        csv.writer(file).writerows(
            [INDEX_COLUMNS, *((f"{name}/{row}", name, "ab"[row % 2], splits[row % 12]) for name, row in rows)]
        )
    meta = StoreMeta(
        kind="table" if is_table else "images",
        dataset="table" if is_table else "images",
        shape=list(shape),
        domains=domains,
        slugs={name: name for name in domains},
        classes=["a", "b"],
        columns=[Column(name=f"x{number}", kind="number") for number in range(shape[0] if is_table else 0)],
    )
    (folder / "meta.json").write_text(meta.model_dump_json())
    return open_store(folder)


def make_learner(method, settings, store, target, seed, device):
    return Learner(run_spec(Run(method, target, seed), settings, store, device), store)


def make_trainer(store, method, *changes, target="none", seed=0, device=CPU):
    base = [f"dataset={store.meta.dataset}", "steps=6", "batch_size=16", "precision=float32", "domclp.cluster_steps=1"]
    return Trainer(
        make_learner(method, load_settings(None, [*base, *changes]), store, target, seed, device), store.samples, device
    )


def run_steps(trainer, start=0, stop=None):
    """The last step's terms."""
    return [trainer.step(step) for step in range(start, stop or trainer.settings.steps)][-1]


def same_state(first, second):
    first, second = first.state_dict(), second.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def write_images(folder, domains=("north", "south", "west"), classes=("bar", "pole"), count=12, size=16):
    """Level and upright strokes, on a ground whose colour depends on the domain."""
    random = np.random.default_rng(0)
    for shade, domain in enumerate(domains):
        for turned, name in enumerate(classes):
            (Path(folder) / domain / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(0, 30, (size, size, 3)) + np.array([30 * shade, 10, 40])
                pixels[size // 2 - 2 + number % 3 :][:3] = 250
                picture = (pixels.transpose(1, 0, 2) if turned else pixels).astype(np.uint8)
                Image.fromarray(picture).save(Path(folder) / domain / name / f"{number}.png")
    return Path(folder)


def write_table(path, sites=("north", "south", "west"), labels=("no", "yes"), rows=40):
    """Two noisy measurements of the label, one with gaps, a category and a constant."""
    random = np.random.default_rng(0)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["site", "label", "height", "weight", "colour", "unit"])
        for site in sites:
            for row in range(rows):
                height, weight = random.normal(2 * (row % 2), 1, 2).round(3)
                writer.writerow(
                    [site, labels[row % 2], height, "" if row % 7 == 0 else weight, random.choice(["red", "blue"]), 1]
                )
    return Path(path)


def rewritten(*words, **settings):
    """The stage folders under `runs` that a command writes, as stage/key."""

    def stamps():
        return {path.parent: path.stat().st_mtime_ns for path in Path("runs").glob("[pe]*/*/*.json")}

    before = stamps()
    udg(*words, **settings)
    return sorted(path.relative_to("runs").as_posix() for path, stamp in stamps().items() if before.get(path) != stamp)
