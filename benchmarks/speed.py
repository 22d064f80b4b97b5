"""Training speed against a lightly script and against the model alone, in samples a second with two views each.

    python -m benchmarks.speed [--rounds N] [--save]             udg, lightly and the limit, on three backbones
    python -m benchmarks.speed --methods [--rounds N] [--save]   every method's cost over SimCLR's

It uses CUDA where there is one. Contenders take turns within each round, and a ratio is the median of the rounds' own.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.shared import processor, settings_for, write_noise_picture, write_rows
from udgcli.cli.display import show_table
from udgcli.common.cores import usable_cores
from udgcli.datasets.prepare import prepare_store
from udgcli.datasets.store import Store
from udgcli.methods.registry import METHODS
from udgcli.settings import Settings


@dataclass(frozen=True)
class Case:
    name: str
    preset: str | None
    overrides: tuple[str, ...]
    steps: int
    """Of one timing on the CPU."""


CASES = [
    Case("Digit CNN, 29 px", None, (), 60),
    Case("strided_cnn4, 48 px", "pacs", ("backbone=strided_cnn4", "channels=3", "batch_size=256"), 15),
    Case(
        "ResNet-18, 64 px, batch 64", "pacs", ("backbone=resnet18", "channels=3", "image_size=64", "batch_size=64"), 6
    ),
]
GPU_STEP_FACTOR, GPU_STEPS_IN_A_TURN = 5, 10
ALONE = "model alone"


def prepare(case: Case, folder: Path, steps: int) -> tuple[Settings, Store]:
    settings = settings_for([*case.overrides, f"steps={steps}"], case.preset)
    if not settings.is_digits:
        # As on PACS, DomCLP clusters once in three epochs.
        random = np.random.default_rng(0)
        for number in range(case.steps * settings.batch_size * 5 // 12):
            write_noise_picture(folder / "images" / f"domain{number % 3}" / "picture" / f"{number}.png", 64, random)
        settings = settings.model_copy(update={"source": str(folder / "images"), "layout": "domain/class"})
    return settings, prepare_store(settings, folder / "store")


def time_udg(settings: Settings, store: Store, names: list[str]) -> dict[str, float]:
    """Whole training steps: reading, views, clustering, both passes and the optimiser. ALONE repeats one fixed batch.

    The contenders alternate every few steps, because a shared machine's speed drifts within seconds.
    """
    from udgcli.training.devices import choose_device, tune_process
    from udgcli.training.model import Model
    from udgcli.training.trainer import Trainer

    device = choose_device(settings.device)
    tune_process(device)
    target, steppers = "warped" if settings.is_digits else "none", {}
    for name in names:
        trainer = Trainer(
            Model("simclr" if name == ALONE else name, settings, store, target, 0, device), store.samples, device
        )
        again = partial(trainer.learn, trainer.make_batch(0))
        again()["loss"].item()
        steppers[name] = (lambda _, again=again: again()) if name == ALONE else trainer.step
    seconds, turn = dict.fromkeys(names, 0.0), 1 if device.type == "cpu" else GPU_STEPS_IN_A_TURN
    for start in range(0, settings.steps, turn):
        for name in np.random.default_rng(start).permutation(names):
            began = time.perf_counter()
            [steppers[name](step) for step in range(start, start + turn)][-1]["loss"].item()
            seconds[name] += time.perf_counter() - began
    return {name: settings.steps * trainer.settings.batch_size / spent for name, spent in seconds.items()}


def time_lightly(settings: Settings, store: Store, workers: int) -> float:
    from benchmarks.lightly_script import samples_per_second
    from udgcli.training.devices import choose_device
    from udgcli.training.recipe import resolve

    device = choose_device(settings.device)
    chosen = resolve(settings, store.meta.shape, len(store.samples), device)
    steps = max(4, settings.steps // 6)
    return samples_per_second(
        store.samples, chosen.backbone, chosen.augment, chosen.batch_size, steps, workers, device.type
    )


def describe_machine() -> tuple[str, bool]:
    import torch

    from udgcli.training.devices import choose_device, choose_precision, hardware

    device = choose_device("auto")
    name = processor() if device.type == "cpu" else hardware(device)
    return f"{name}, torch {torch.__version__}, {choose_precision('auto', device, False)}", device.type != "cpu"


def summarise(case: Case, rates: dict[str, list[float]], machine: str) -> list[dict[str, object]]:
    return [
        {
            "case": case.name,
            "contender": name,
            "samples_per_second": round(median(own)),
            "lowest": round(min(own)),
            "highest": round(max(own)),
            "time_over_simclr": f"{median(base / rate for base, rate in zip(rates['simclr'], own, strict=True)):.2f}",
            "rounds": len(own),
            "machine": machine,
        }
        for name, own in rates.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--methods", action="store_true")
    parser.add_argument("--save", action="store_true", help="replace the stored figures that the docs show")
    options = parser.parse_args()
    # A process each, so that lightly does not inherit udg's allocator settings.
    ours, theirs = (ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(2))

    machine, has_gpu = ours.submit(describe_machine).result()
    trained = [name for name, entry in METHODS.items() if entry.trains]
    rows = []
    for case in CASES[:1] if options.methods else CASES:
        with tempfile.TemporaryDirectory() as folder:
            given = prepare(case, Path(folder), case.steps * (GPU_STEP_FACTOR if has_gpu else 1))
            rounds = []
            if not options.methods:
                # With many cores, a loader of one worker or none has no chance, and takes minutes to show it.
                counts = sorted({usable_cores() // 2, usable_cores(), *([0, 1] if usable_cores() < 8 else [])})
                counts *= min(2, options.rounds)
                trials = [(theirs.submit(time_lightly, *given, count).result(), count) for count in counts]
                workers = max(trials)[1]
            for _ in range(options.rounds):
                names = trained if options.methods else ["simclr", "scl", "domclp", ALONE]
                rounds.append(ours.submit(time_udg, *given, names).result())
                if not options.methods:
                    rounds[-1][f"lightly, {workers} workers"] = theirs.submit(time_lightly, *given, workers).result()
            rows += summarise(case, {name: [rates[name] for rates in rounds] for name in rounds[0]}, machine)
    print(machine)
    show_table(list(rows[0])[:-1], [list(row.values())[:-1] for row in rows], text_columns=2)
    if options.save:
        write_rows("method-costs" if options.methods else "speed", rows)


if __name__ == "__main__":
    main()
