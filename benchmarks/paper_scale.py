"""What the papers' own recipes would cost, from a few steps of each on a generated tree of images.

    python -m benchmarks.paper_scale

The networks, views and image sizes are the presets'. The batch is small, so that it fits in any machine's memory.
"""

import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.shared import machine, make_learner, settings_for, write_noise_picture, write_rows
from udgcli.report.pages.grid.published import DOMAINNET_CLASSES, DOMAINNET_SCL, PACS_CLASSES, PACS_DOMAINS
from udgcli.stages.prepare import prepare_store
from udgcli.training.devices import choose_device, hardware, tune_process
from udgcli.training.trainer import Trainer

BATCH = 16
TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Data:
    images: int
    domains: tuple[str, ...]
    classes: set[str]


PACS = Data(9_991, PACS_DOMAINS, PACS_CLASSES)
PRESETS = {
    "scl-paper-pacs": PACS,
    "domclp-paper": PACS,
    "domainnet-scl": Data(586_575, DOMAINNET_SCL.domains, DOMAINNET_CLASSES),
    "domclp-paper-domainnet": Data(40_509, DOMAINNET_SCL.domains, DOMAINNET_CLASSES),
}


def measure(preset: str, data: Data, folder: Path) -> dict[str, Any]:
    """The cost of one sample in an epoch of the preset's first method, which for DomCLP includes its clustering."""
    given = [f"source={folder / 'images'}", "layout=domain/class", f"batch_size={BATCH}", "compile=false"]
    settings, random = settings_for(given, preset), np.random.default_rng(0)
    copies = range(21 // len(data.classes))
    for domain, name, number in product(data.domains, settings.classes or sorted(data.classes), copies):
        write_noise_picture(folder / "images" / domain / name / f"{number}.png", 224, random)
    store, device = prepare_store(settings, folder / "store"), choose_device(settings.device)
    tune_process(device)
    model = make_learner(settings.methods[0], settings, store, settings.targets[0], device)
    trainer, steps = Trainer(model, store.samples, device), model.method.context.steps_per_epoch

    def epoch(number: int) -> float:
        return [trainer.step(step) for step in range(number * steps, (number + 1) * steps)][-1]["loss"].item()

    with FlopCounterMode(display=False) as counter:
        epoch(0)
    began = time.perf_counter()
    loss = epoch(1)
    seconds, samples = time.perf_counter() - began, steps * BATCH
    source_shares = [1 - len(target.split("+")) / len(data.domains) for target in settings.targets]
    return {
        "preset": preset,
        "method": settings.methods[0],
        "steps_taken": 2 * steps,
        "loss": f"{loss:.3f}",
        "runs": len(settings.targets),
        "samples_in_all_runs": round(data.images * TRAINING_SHARE * sum(source_shares) * (settings.epochs or 0)),
        "flop_per_sample": counter.get_total_flops() // samples,
        "seconds_per_sample": f"{seconds / samples:.5f}",
        "machine": machine(hardware(device), model.settings.precision),
    }


if __name__ == "__main__":
    rows = []
    for preset, data in PRESETS.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(preset, data, Path(folder)))
    write_rows("paper-scale", rows)
