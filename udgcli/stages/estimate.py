"""How long `udg fit` will take, from a few timed steps."""

import time
from collections.abc import Callable
from typing import Any

from udgcli.common.console import notice, quiet
from udgcli.datasets.store import Store
from udgcli.encoders.trunk import FeatureCache
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.finetune import finetune_seconds
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.devices import choose_device, tune_process
from udgcli.training.learner import Learner
from udgcli.training.trainer import Trainer

# Rough costs on one core of what cannot be timed beforehand.
FROZEN_STEP_SECONDS, RUN_SECONDS, PROBED_ROW_SECONDS = 0.015, 0.5, 5e-4
TIMED_IMAGES = 4


def announce_time(workspace: Workspace, store: Store) -> None:
    """The last of the `targets` is the winner's alone. Frozen features are computed here, once their cost is told."""
    settings, device = workspace.settings, choose_device(workspace.settings.device)
    tune_process(device)
    seconds, caches, runs = 0.0, {}, max(1, len(settings.targets) - 1) + 1 / len(settings.methods)
    for name in settings.methods:
        spec = run_spec(Run(name, settings.targets[-1], settings.seeds[0]), settings, store, device)
        step = FROZEN_STEP_SECONDS
        if spec.network.is_frozen:
            cache = FeatureCache(spec.network, store)
            caches[cache.folder] = cache
        elif spec.training.steps:
            with quiet():
                step = _seconds_each(Trainer(Learner(spec, store), store.samples, device).step, 0, 1)
        seconds += runs * (spec.training.steps * step + RUN_SECONDS + PROBED_ROW_SECONDS * len(store.samples))
        if FINETUNE in spec.settings.scored_probes:
            seconds += runs * finetune_seconds(
                Run(name, settings.targets[-1], settings.seeds[0]), settings, store, device
            )
    for cache in caches.values():
        if missing := cache.missing(store):
            few = store.samples[:TIMED_IMAGES]
            seconds += missing * _seconds_each(cache.embed, few, few) / len(few)
    about = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(1, round(seconds / 60))} min"
    notice(f"Estimated time: about {about}. After Ctrl-C, the same command carries on.")
    for cache in caches.values():
        cache.features(store)


def _seconds_each(work: Callable[[Any], object], warm_up: Any, timed: Any) -> float:
    work(warm_up)
    began = time.perf_counter()
    work(timed)
    return time.perf_counter() - began
