"""How long the encoders of `udg fit` will take, from a few timed steps."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from udgcli.common.console import notice, quiet
from udgcli.datasets.store import Store
from udgcli.encoders.trunk import FeatureCache
from udgcli.kinds.candidates import Candidate
from udgcli.settings.evaluation import FINETUNE
from udgcli.settings.schema import NO_TARGET
from udgcli.stages.finetune import finetune_seconds
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.devices import choose_device, tune_process
from udgcli.training.learner import Learner
from udgcli.training.trainer import Trainer

# Rough costs on one core of what cannot be timed beforehand.
FROZEN_STEP_SECONDS, RUN_SECONDS, PROBED_ROW_SECONDS = 0.015, 0.5, 5e-4
TIMED_SAMPLES = 4


def announce_time(candidates: Sequence[Candidate], store: Store, runs: int) -> None:
    """Each candidate has this many `runs`."""
    device = choose_device(candidates[0].settings.device)
    tune_process(device)
    seconds, caches = 0.0, {}
    for candidate in candidates:
        run = Run(candidate.method, NO_TARGET, candidate.settings.seeds[0])
        spec, step = run_spec(run, candidate.settings, store, device), FROZEN_STEP_SECONDS
        if spec.network.is_frozen:
            cache = FeatureCache(spec.network, store)
            caches[cache.folder] = cache
        elif spec.training.steps:
            with quiet():
                step = _seconds_each(Trainer(Learner(spec, store), store.samples, device).step, 0, 1)
        seconds += runs * (spec.training.steps * step + RUN_SECONDS + PROBED_ROW_SECONDS * len(store.samples))
        if FINETUNE in spec.settings.scored_probes:
            seconds += runs * finetune_seconds(run, candidate.settings, store, device)
    for cache in caches.values():
        if missing := cache.missing(store):
            few = store.samples[:TIMED_SAMPLES]
            seconds += missing * _seconds_each(cache.embed, few, few) / len(few)
    about = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(1, round(seconds / 60))} min"
    notice(f"Estimated time: about {about}. After Ctrl-C, the same command carries on.")
    # Here, where their notices are shown, and not inside the first run.
    for cache in caches.values():
        cache.features(store)


def _seconds_each(work: Callable[[Any], object], warm_up: Any, timed: Any) -> float:
    work(warm_up)
    began = time.perf_counter()
    work(timed)
    return time.perf_counter() - began
