"""The checks that every built-in method passes, for your own."""

import inspect
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from udgcli.datasets.draft import Draft
from udgcli.datasets.prepare import write_store
from udgcli.datasets.store import TRAIN, Column, Store
from udgcli.encoders.encoder import Encoder
from udgcli.kinds import open_store
from udgcli.methods.base import Method
from udgcli.settings.loading import build_settings
from udgcli.settings.methods import METHODS
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.learner import Learner
from udgcli.training.processes import process_group
from udgcli.training.trainer import Trainer

CPU, STEPS = torch.device("cpu"), 6
IMAGE, ROW = (1, 16, 16), (6,)


def check_method(
    cls: type[Method], name: str | None = None, options: dict[str, Any] | None = None, processes: int = 1
) -> None:
    """Train the class on small generated data, and raise an AssertionError that names the first check that it fails.

    It needs finite losses and gradients under the same names at every step, also with one domain, a lone row or many
    domains; weights that depend on the seed and on nothing in the target; an exact resume; and an encoder that a
    bundle can rebuild. Unless the class sets `images_only`, it must do all that on tables too.

    Args:
        cls: Your subclass of `Method`.
        name: The name of its variant. By default, that of the class in lower case.
        options: That variant's `options`.
        processes: With 2, two processes must also end with the same weights. Then call this under
            `if __name__ == "__main__":`.

    Example:
        >>> check_method(Aligned, options={"pull_weight": 0.5})
    """
    builtin = {f"udgcli.methods.{entry.path}": key for key, entry in METHODS.items()}
    path = builtin.get(f"{cls.__module__}:{cls.__name__}")
    name = name or cls.__name__.lower()
    name = f"own-{name}" if name in METHODS else name
    is_for_tables = not (cls.images_only or (path and METHODS[path].images_only))
    with TemporaryDirectory() as folder:
        case = _Case(cls, name, {"method": path or f"own.py:{cls.__name__}", "options": options or {}}, Path(folder))
        for shape in (IMAGE, ROW)[: 1 + is_for_tables]:
            for sizes in ((20,), (8, 7, 1), (2,) * 40):
                _check_steps(case.trainer(case.store(shape, sizes), "none")[1])
            _check_state(case, shape)
        if processes > 1:
            _check_ranks(case, cls, processes)


@dataclass(frozen=True)
class _Case:
    cls: type[Method] | None
    name: str
    variant: dict[str, Any]
    folder: Path

    def store(self, shape: Sequence[int], sizes: Sequence[int], last_seed: int = 0) -> Store:
        """`last_seed` redraws the last domain alone."""
        domains = [f"d{number:02}" for number, size in enumerate(sizes) for _ in range(size)]
        seeds, is_table = [*[0] * (len(sizes) - 1), last_seed], len(shape) == 1
        parts = [
            np.random.default_rng([at, seeds[at]]).integers(0, 256, (size, *shape)) for at, size in enumerate(sizes)
        ]

        def read(path: Path) -> Draft:
            np.save(path, np.concatenate(parts).astype(np.float32 if is_table else np.uint8))
            columns = [Column(name=f"x{number}", kind="number") for number in range(shape[0])] if is_table else []
            ids, count = list(map(str, range(len(domains)))), len(domains)
            return Draft("table" if is_table else "images", ids, domains, [""] * count, [TRAIN] * count, columns)

        settings = build_settings({"dataset": "table" if is_table else "images"})
        folder = self.folder / f"{shape}{hash(tuple(sizes))}{last_seed}"
        return Store(folder, write_store(read, settings, folder))

    def trainer(self, store: Store, target: str, seed: int = 0) -> tuple[Learner, Trainer]:
        values = {"dataset": store.meta.dataset, "steps": STEPS, "batch_size": 16, "precision": "float32"}
        settings = build_settings(values | {"variants": {self.name: self.variant}})
        learner = Learner(run_spec(Run(self.name, target, seed), settings, store, CPU, self.cls), store)
        return learner, Trainer(learner, store.samples, CPU)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _check_steps(trainer: Trainer, steps: range = range(STEPS)) -> dict[str, torch.Tensor]:
    before, names = [tensor.clone() for tensor in trainer.method.backbone.parameters()], set()
    for step in steps:
        terms = trainer.step(step)
        names.add(tuple(terms))
        gradients = [tensor.grad for tensor in trainer.method.parameters() if tensor.grad is not None]
        _require(
            all(each.isfinite().all() for each in (*terms.values(), *gradients)), "A loss or gradient is not finite."
        )
    _require(len(names) == 1, "`forward` must return the same names at every step.")
    _require(not all(map(torch.equal, before, trainer.method.backbone.parameters())), "The backbone does not learn.")
    return trainer.method.state_dict()


def _is_same(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> bool:
    return all(torch.equal(first[key], second[key]) for key in first)


def _check_state(case: _Case, shape: Sequence[int]) -> None:
    store, other_target = (case.store(shape, (24, 24, 24), last_seed) for last_seed in (0, 1))
    learner, unbroken = case.trainer(store, "d02")
    checkpoints = Checkpoints(case.folder / "state")
    _check_steps(unbroken, range(STEPS - 2))
    checkpoints.save(unbroken.state_dict())
    weights = _check_steps(unbroken, range(STEPS - 2, STEPS))

    def ends_alike(store: Store, seed: int = 0) -> bool:
        return _is_same(weights, _check_steps(case.trainer(store, "d02", seed)[1]))

    _require(ends_alike(store), "Two runs of one seed differ. Draw from `batch.random`.")
    _require(not ends_alike(store, seed=1), "The seed changes nothing.")
    _require(ends_alike(other_target), "The target's samples change the weights.")
    resumed = case.trainer(store, "d02")[1]
    resumed.load_state_dict(checkpoints.load() or {})
    _require(
        _is_same(weights, _check_steps(resumed, range(STEPS - 2, STEPS))),
        "A resumed run differs from an unbroken one. Keep all state in parameters and buffers.",
    )
    learner.encoder().save(case.folder / "weights")
    rebuilt = Encoder.load(learner.spec, case.folder / "weights", "")
    ours, theirs = (next(encoder.embed(store.samples))["projection"] for encoder in (learner.encoder(), rebuilt))
    _require(
        np.allclose(ours, theirs, atol=1e-4), "A bundle would give other vectors. Leave the backbone's layers alone."
    )


def _check_ranks(case: _Case, cls: type[Method], processes: int) -> None:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    # By its file, since a class that was loaded from one cannot be pickled.
    own = {} if case.variant["method"] in METHODS else {"method": f"{inspect.getfile(cls)}:{cls.__name__}"}
    arguments = (
        replace(case, cls=None, variant=case.variant | own),
        case.store(IMAGE, (24, 24, 13)).path,
        processes,
        port,
    )
    torch.multiprocessing.spawn(_train_rank, arguments, processes)
    first, *others = (torch.load(case.folder / f"rank{rank}") for rank in range(processes))
    _require(
        all(_is_same(first, other) for other in others),
        "The processes end with different state. Pass what you compute from `batch.views` through `gathered`.",
    )


def _train_rank(rank: int, case: _Case, store: Path, processes: int, port: int) -> None:
    environ.update(RANK=str(rank), WORLD_SIZE=str(processes), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    with process_group(CPU):
        torch.save(_check_steps(case.trainer(open_store(store), "none")[1]), case.folder / f"rank{rank}")
