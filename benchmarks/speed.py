"""Training speed against a lightly script and against the model alone, in samples a second with two views each.

    python -m benchmarks.speed [--rounds N] [--save]             udg, lightly and the limit, on four backbones
    python -m benchmarks.speed --methods [--rounds N] [--save]   every method's cost over SimCLR's

It uses CUDA where there is one. Both sides run in float32, and again in half precision where the hardware has it.
Contenders take turns within each round, and a ratio is the median of the rounds' own.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.shared import make_learner, processor, settings_for, write_noise_picture, write_rows
from udgcli import __version__
from udgcli.cli.display import show_table
from udgcli.common.cores import usable_cores
from udgcli.datasets.store import Store
from udgcli.settings import Settings
from udgcli.settings.methods import METHODS
from udgcli.stages.prepare import prepare_store


@dataclass(frozen=True)
class Case:
    name: str
    overrides: str
    steps: int
    """Of one timing on the CPU."""


PHOTOS = "dataset=images domclp.clusters=[7,14,28] image_size=48"
CASES = [
    Case("Digit CNN, 29 px, batch 256", "", 30),
    Case("edge_cnn, 48 px, batch 128", f"{PHOTOS} backbone=edge_cnn channels=1 batch_size=128", 30),
    Case("strided_cnn4, 48 px, batch 256", f"{PHOTOS} backbone=strided_cnn4", 10),
    Case("ResNet-18, 64 px, batch 64", f"{PHOTOS} backbone=resnet18 image_size=64 batch_size=64", 5),
]
GPU_STEPS, GPU_STEPS_IN_A_TURN = 40, 10
ALONE, CAPTURED = "model alone", "simclr as a CUDA graph"


def prepare(case: Case, folder: Path, steps: int) -> tuple[Settings, Store]:
    settings = settings_for([*case.overrides.split(), f"steps={steps}"])
    if settings.dataset != "mnist-c":
        # As on PACS, DomCLP clusters once in three epochs.
        random = np.random.default_rng(0)
        for number in range(steps * settings.batch_size * 5 // 12):
            write_noise_picture(folder / "images" / f"domain{number % 3}" / "picture" / f"{number}.png", 64, random)
        settings = settings.model_copy(update={"source": str(folder / "images"), "layout": "domain/class"})
    return settings, prepare_store(settings, folder / "store")


def time_udg(settings: Settings, store: Store, names: list[str]) -> dict[str, float]:
    """Whole training steps: reading, views, clustering, both passes and the optimiser. ALONE repeats one fixed batch.

    The contenders alternate every few steps, because a shared machine's speed drifts within seconds.
    """
    from udgcli.training.devices import choose_device, tune_process
    from udgcli.training.trainer import Trainer

    device = choose_device(settings.device)
    tune_process(device)
    target, steppers = "warped" if settings.dataset == "mnist-c" else "none", {}
    for name in names:
        own = settings.model_copy(update={"compile": "graphs"}) if name == CAPTURED else settings
        model = make_learner("simclr" if name in (ALONE, CAPTURED) else name, own, store, target, device)
        trainer = Trainer(model, store.samples, device)
        again = partial(trainer.learn, trainer.make_batch(0))
        # A CUDA graph is recorded on its second call.
        warm_up = [trainer.step(step) for step in range(5)][-1] if name == CAPTURED else again()
        warm_up["loss"].item()
        steppers[name] = (lambda _, again=again: again()) if name == ALONE else trainer.step
    seconds, turn = dict.fromkeys(names, 0.0), 1 if device.type == "cpu" else GPU_STEPS_IN_A_TURN
    for start in range(0, settings.steps, turn):
        for name in np.random.default_rng(start).permutation(names):
            began = time.perf_counter()
            [steppers[name](step) for step in range(start, start + turn)][-1]["loss"].item()
            seconds[name] += time.perf_counter() - began
    return {name: settings.steps * trainer.settings.batch_size / spent for name, spent in seconds.items()}


def count_operators(settings: Settings, store: Store, name: str) -> int:
    """Those that an eager step dispatches, between two clusterings. On a GPU, each costs Python a launch."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    from udgcli.training.trainer import Trainer

    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            self.count += not operator.is_view
            return operator(*args, **kwargs or {})

    device, target = torch.device("cpu"), "warped" if settings.dataset == "mnist-c" else "none"
    trainer = Trainer(make_learner(name, settings, store, target, device), store.samples, device)
    trainer.step(settings.steps - 2)
    with Counter() as counter:
        trainer.learn(trainer.make_batch(settings.steps - 1))
    return counter.count


def time_lightly(settings: Settings, store: Store, workers: int) -> float:
    from benchmarks.lightly_script import samples_per_second
    from udgcli.stages.resolve import resolve
    from udgcli.training.devices import choose_device

    device = choose_device(settings.device)
    chosen = resolve(settings, store.meta.shape, len(store.samples), device)
    # Workers deliver in bursts, so each is timed over several batches.
    steps = max(6, 3 * workers)
    given = chosen.backbone, chosen.augment, chosen.batch_size, steps, workers, device.type, chosen.precision
    return samples_per_second(store.samples, *given)


def describe_machine() -> tuple[str, str, bool]:
    """Its name, the precision that `auto` takes on it, and whether it has a GPU."""
    import torch

    from udgcli.training.devices import choose_device, choose_precision, hardware

    device = choose_device("auto")
    has_gpu = device.type != "cpu"
    parts = [processor(), hardware(device)] if has_gpu else [processor()]
    name = "; ".join([*parts, f"torch {torch.__version__}", f"udg {__version__}"])
    return name, choose_precision("auto", device, False), has_gpu


def best_workers(time_with: Callable[[int], float], rounds: int) -> int:
    # With many cores, a loader of one worker or none has no chance, and takes minutes to show it.
    counts = sorted({usable_cores() // 2, usable_cores(), *([0, 1] if usable_cores() < 8 else [])})
    return max(counts * min(2, rounds), key=time_with)


def summarise(
    case: Case, precision: str, rounds: list[dict[str, float]], operators: dict[str, int], machine: str
) -> list[dict[str, object]]:
    rates = {name: [each[name] for each in rounds] for name in rounds[0]}
    return [
        {
            "case": case.name,
            "precision": precision,
            "contender": name,
            "samples_per_second": round(median(own)),
            "lowest": round(min(own)),
            "highest": round(max(own)),
            "time_over_simclr": f"{median(base / rate for base, rate in zip(rates['simclr'], own, strict=True)):.2f}",
            "operators": operators.get(name, ""),
            "rounds": len(own),
            "machine": machine,
        }
        for name, own in rates.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--methods", action="store_true")
    parser.add_argument("--case", default="", help="only the backbones with this in their name, such as ResNet")
    parser.add_argument("--precision", choices=["float32", "bfloat16", "float16"], help="time both sides in this alone")
    parser.add_argument("--workers", type=int, help="of lightly's loader (default: the fastest in a trial)")
    parser.add_argument("--save", action="store_true", help="replace the stored figures that the docs show")
    options = parser.parse_args()
    # A process each, so that lightly does not inherit udg's allocator settings.
    ours, theirs = (ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in range(2))

    def lightly(settings: Settings, store: Store, workers: int) -> float:
        return theirs.submit(time_lightly, settings, store, workers).result()

    machine, usual, has_gpu = ours.submit(describe_machine).result()
    if options.methods:
        names, precisions = [name for name, entry in METHODS.items() if entry.trains], [usual]
    else:
        names, precisions = ["simclr", "scl", "domclp", CAPTURED, ALONE], ["float32", usual]
        if not has_gpu:
            names.remove(CAPTURED)
    if options.precision:
        precisions = [options.precision]
    rows = []
    for case in CASES[:1] if options.methods else [case for case in CASES if options.case in case.name]:
        with tempfile.TemporaryDirectory() as folder:
            settings, store = prepare(case, Path(folder), GPU_STEPS if has_gpu else case.steps)
            workers = options.workers
            for precision in dict.fromkeys(precisions):
                given, rounds = (settings.model_copy(update={"precision": precision}), store), []
                if workers is None and not options.methods:
                    workers = best_workers(partial(lightly, *given), options.rounds)
                for _ in range(options.rounds):
                    rounds.append(ours.submit(time_udg, *given, names).result())
                    if not options.methods:
                        rounds[-1][f"lightly, {workers} workers"] = lightly(*given, workers)
                counts = {
                    name: ours.submit(count_operators, *given, name).result() for name in names if name in METHODS
                }
                rows += summarise(case, precision, rounds, counts, machine)
    print(machine)
    show_table(list(rows[0])[:-1], [list(row.values())[:-1] for row in rows], text_columns=3)
    if options.save:
        name = "method-costs" if options.methods else "speed"
        write_rows(f"{name}-gpu" if has_gpu else name, rows)


if __name__ == "__main__":
    main()
