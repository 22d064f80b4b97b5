"""The one training loop. It knows no method by name."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from udgcli.common.console import notice, progress
from udgcli.common.errors import InputError, Interrupted
from udgcli.common.ranks import mean_over_ranks, rank, world_size
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.history import History
from udgcli.training.threads import FairThreads
from udgcli.training.trainer import Trainer

STEPS_BETWEEN_CHECKS = 10
MONITOR_POINTS = 5


def train(
    trainer: Trainer,
    title: str,
    checkpoints: Checkpoints | None = None,
    monitor: Callable[[], float] | None = None,
    points: int = MONITOR_POINTS,
) -> History:
    """Train to the end, from the latest checkpoint. `monitor` is recorded at `points` steps, and never fed back."""
    settings, history = trainer.training, History(trainer.training.steps)
    if checkpoints and (state := checkpoints.load()):
        trainer.load_state_dict(state["trainer"])
        history.load_state_dict(state["history"])
        notice(f"Resuming {title} at step {history.steps} of {settings.steps}.")
    monitored = {round(settings.steps * point / points) for point in range(1, points + 1)}
    # A check waits for the device and the other ranks. A lone CPU process has nothing to wait for.
    interval = 1 if trainer.device.type == "cpu" and world_size() == 1 else STEPS_BETWEEN_CHECKS
    checked = saved = time.perf_counter()

    with (
        _stop_requests() as stop,
        progress(title, settings.steps, history.steps) as advance,
        FairThreads(trainer.device) as threads,
    ):
        for step in range(history.steps, settings.steps):
            threads.adjust()
            history.add(trainer.step(step))
            if history.steps % interval and history.steps not in monitored:
                continue
            latest = history.collect()
            if not latest.isfinite().all():
                raise _diverged(trainer, history.steps - len(latest) + int(latest.isfinite().all(1).int().argmin()) + 1)
            if monitor and rank() == 0 and history.steps in monitored:
                history.monitored[history.steps] = monitor()
            now = time.perf_counter()
            history.seconds, checked = history.seconds + now - checked, now
            terms = "  ".join(
                f"{name} {value:.3g}" for name, value in zip(history.names, latest[-1].tolist(), strict=True)
            )
            advance(history.steps, f"{history.steps * settings.batch_size / history.seconds:,.0f} samples/s  {terms}")

            is_stopping = stop.is_set() if world_size() == 1 else _on_any_rank(stop.is_set(), trainer.device)
            is_last = history.steps == settings.steps
            if is_stopping or is_last or now - saved >= settings.checkpoint_seconds:
                if not all(tensor.isfinite().all() for tensor in trainer.method.state_dict().values()):
                    raise _diverged(trainer, history.steps)
                if checkpoints and rank() == 0:
                    checkpoints.save({"trainer": trainer.state_dict(), "history": history.state_dict()})
                saved = time.perf_counter()
            if is_stopping:
                raise Interrupted(f"Stopped {title} at step {history.steps}. Run the same command to carry on.")
    return history


class Diverged(InputError):
    """The loss or the weights are no longer finite."""


def _diverged(trainer: Trainer, step: int) -> Diverged:
    return Diverged(
        f"The loss or the weights became NaN or infinite at step {step}. Lower `learning_rate` (it is "
        f"{trainer.training.learning_rate:g}), or raise the temperature. Earlier outputs and the last good "
        "checkpoint are untouched."
    )


def _on_any_rank(flag: bool, device: torch.device) -> bool:
    return bool(mean_over_ranks(torch.tensor(float(flag), device=device)) > 0)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the state is saved between two steps and never inside one."""
    requested = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: requested.set()) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
