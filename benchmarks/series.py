"""Time series: `udg fit` beside a plain script at people whom neither saw, and its cost at ten times the size.

    python -m benchmarks.series {fit,cost} --source FOLDER

FOLDER holds har_phone.npz and emg_gestures.npz, which docs/results-series.md describes. Each seed holds out a quarter
of the people. They are drawn from every second person, since the other half served to choose the features.
"""

import resource
import sys
from collections.abc import Iterator
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import udgcli
from benchmarks.memory import watch
from benchmarks.shared import parse_options, processor, write_rows
from udgcli.common.console import quiet

Rows = Iterator[dict[str, Any]]
SETS, SEEDS = ("har_phone", "emg_gestures"), range(3)


def six_statistics(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.float32)
    return np.hstack([x.mean(2), x.std(2), x.min(2), x.max(2), np.median(x, 2), np.abs(np.diff(x)).mean(2)])


def fit_study(folder: Path) -> Rows:
    for name, seed in product(SETS, SEEDS):
        data, random = dict(np.load(folder / f"{name}.npz")), np.random.default_rng(seed)
        x, label, site = data["x"], data["label"], data["site"]
        people = np.unique(site)
        is_new = np.isin(site, random.choice(people[1::2], len(people) // 4, replace=False))
        shuffled = random.permutation(np.flatnonzero(~is_new))
        one_each = shuffled[np.unique(np.char.add(site, label)[shuffled], return_index=True)[1]]
        for labels, rows in (("1 each", one_each), ("all", shuffled)):
            forest = RandomForestClassifier(300, random_state=seed).fit(six_statistics(x[rows]), label[rows])
            known = np.where(np.isin(np.arange(len(x)), rows), label, "")
            with TemporaryDirectory() as work, chdir(work), quiet():
                np.savez("train.npz", x=x[~is_new], label=known[~is_new], site=site[~is_new])
                model = udgcli.fit("train.npz", "model", seeds=[seed])
                fitted = model.predict(x[is_new])["label"].to_numpy()
            for method, answers in (("script", forest.predict(six_statistics(x[is_new]))), ("fit", fitted)):
                accuracy = round(100 * float(np.mean(answers == label[is_new])), 2)
                yield {"data": name, "labels": labels, "seed": seed, "method": method, "accuracy": accuracy}


def cost_study(folder: Path) -> Rows:
    """The larger data are noisy copies, as of ten times the people."""
    cases = [(name, 1, "npz", "normal") for name in SETS]
    cases += [("emg_gestures", 10, "npz", "quick"), ("har_phone", 10, "csv", "quick")]
    for name, copies, form, effort in cases:
        with TemporaryDirectory() as work:
            count = write_copies(dict(np.load(folder / f"{name}.npz")), copies, Path(work, f"train.{form}"))
            before = processor_seconds()
            command = [sys.executable, "-m", "udgcli", "fit", f"train.{form}", "--to", "model", "--effort", effort]
            _, peak = watch(command, work)
        cost = {"processor_seconds": round(processor_seconds() - before), "megabytes": round(peak / 1e6)}
        yield {"data": name, "recordings": count, "form": form, "effort": effort} | cost | {"machine": processor()}


def write_copies(data: dict[str, np.ndarray], copies: int, path: Path) -> int:
    x, label = np.tile(data["x"], (copies, 1, 1)).astype(np.float32), np.tile(data["label"], copies)
    site = np.concatenate([np.char.add(data["site"], f"-{copy}") for copy in range(copies)])
    if copies > 1:
        x += 0.05 * x.std(2, keepdims=True) * np.random.default_rng(0).standard_normal(x.shape, np.float32)
    count, channels, length = x.shape
    if path.suffix == ".npz":
        np.savez(path, x=x, label=label, site=site)
        return count
    columns = {"recording": np.arange(count), "site": pd.Categorical(site), "label": pd.Categorical(label)}
    table = pd.DataFrame({name: values.repeat(length) for name, values in columns.items()})
    table["time"] = np.tile(np.arange(length) * 20, count)
    table[[f"sensor{channel}" for channel in range(channels)]] = x.transpose(0, 2, 1).reshape(-1, channels).round(4)
    table.to_csv(path, index=False)
    return count


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


STUDIES = {"fit": fit_study, "cost": cost_study}

if __name__ == "__main__":
    options = parse_options(__doc__, STUDIES)
    write_rows(f"series-{options.name}", list(STUDIES[options.name](Path(options.source).absolute())))
