"""The pretrain stage: one run's encoder, from the sources' training split."""

import platform
from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from udgcli import __version__
from udgcli.common.console import notice
from udgcli.common.files import STATE_DIR, hash_file, hash_json, replacing_folder
from udgcli.common.ranks import rank, world_size
from udgcli.datasets.store import TRAIN, VALIDATION, Store
from udgcli.evaluation.knn import knn_predict
from udgcli.evaluation.scores import accuracy
from udgcli.evaluation.subsets import thin
from udgcli.networks.encoder import WEIGHTS, Encoder
from udgcli.settings import Settings
from udgcli.settings.rendering import yaml_value
from udgcli.stages.records import stage_inputs, write_record
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.devices import choose_device, hardware, tune_process
from udgcli.training.history import History
from udgcli.training.loop import train
from udgcli.training.model import Model
from udgcli.training.processes import process_group
from udgcli.training.recipe import first_release_choices
from udgcli.training.trainer import Trainer

HISTORY = "history.csv"
FEWEST_MONITORED, MOST_MONITORED = 50, 500


def pretrain(workspace: Workspace, store: Store, run: Run) -> None:
    device = choose_device(workspace.settings.device)
    tune_process(device)
    with process_group(device), workspace.lock(run.key) if rank() == 0 else nullcontext():
        inputs = stage_inputs(workspace, "pretrain", run, store.meta.fingerprint)
        model = Model(run.method, workspace.settings, store, run.target, run.seed, device)
        destination = workspace.folder("pretrain", run)
        identity = [inputs, str(destination.resolve()), device.type, model.settings.precision, world_size()]
        checkpoints = _checkpoints(identity)
        if earlier := first_release_choices(workspace.settings, model.settings):
            if checkpoints.folder.exists():
                as_begun = workspace.settings.model_copy(update=earlier)
                model = Model(run.method, as_begun, store, run.target, run.seed, device)
            else:
                checkpoints = _checkpoints([*identity, {key: getattr(model.settings, key) for key in earlier}])
        settings, encoder = model.settings, model.encoder()
        resolved = settings.as_dict() | {"max_rotation": model.policy.max_rotation}
        _announce(run, workspace.settings, resolved)
        history = History(0)
        if settings.steps:
            trainer = Trainer(model, store.samples, device)
            history = train(trainer, run.key, checkpoints, _monitor(encoder, store, run, device, settings))
        if rank() > 0:
            return

        with replacing_folder(destination) as folder:
            encoder.save(folder / WEIGHTS)
            history.write(folder / HISTORY, model.method.context.steps_per_epoch)
            spec = model.spec.model_dump(mode="json")
            content = {
                "settings": resolved,
                "versions": {"udg": __version__, "python": platform.python_version()}
                | {name: version(name) for name in ("torch", "timm", "numpy")},
                "hardware": hardware(device),
                "processes": world_size(),
                "samples_per_second": settings.steps * settings.batch_size / history.seconds if settings.steps else 0.0,
                "seconds": history.seconds,
                "sources": store.source_domains(run.target),
                "held_out": store.target_domains(run.target),
                "training_rows": len(model.rows),
                "operations": model.policy.operations if settings.steps else [],
                "method_facts": model.method.facts,
                "discovery": _discovery_record(model),
                "encoder": spec,
                "data": store.meta.model_dump(mode="json", include={"kind", "shape", "columns", "reading"}),
                "model": hash_json([hash_file(folder / WEIGHTS), spec]),
            }
            write_record(folder, "pretrain", run, inputs, content)
        checkpoints.clear()


def _checkpoints(identity: list[Any]) -> Checkpoints:
    return Checkpoints(STATE_DIR / "resume" / hash_json(identity))


def _announce(run: Run, given: Settings, resolved: dict[str, Any]) -> None:
    shown = ["backbone"]
    if resolved["steps"]:
        shown += ["learning_rate", "augment", "device", "precision", "compile", "batch_size", "steps"]
        shown += [] if given.is_table else ["flip", "max_rotation"]
    chosen = [f"{key} {yaml_value(resolved[key])}" for key in shown if getattr(given, key) != resolved[key]]
    if chosen:
        notice(f"{run.key}: {', '.join(chosen)}")


def _monitor(
    encoder: Encoder, store: Store, run: Run, device: torch.device, settings: Settings
) -> Callable[[], float] | None:
    """1-NN accuracy on the sources' validation split, where that has labels."""
    sources, label = store.source_domains(run.target), store.index.label
    train_rows, validation_rows = (store.rows(sources, split) for split in (TRAIN, VALIDATION))
    # Fewer rows in a short run, so that watching stays a small part of its cost.
    count = min(max(settings.steps * settings.batch_size // 100, FEWEST_MONITORED), MOST_MONITORED)
    bank = thin(train_rows[label[train_rows] >= 0], 2 * count, "monitor")
    queries = thin(validation_rows[label[validation_rows] >= 0], count, "monitor")
    if len(bank) == 0 or len(queries) == 0:
        return None

    def measure() -> float:
        rows = np.concatenate([bank, queries])
        features = np.concatenate([layers["projection"] for layers in encoder.embed(store.samples[rows], device)])
        places = np.arange(len(rows))
        # One thread: NumPy's pool would go on spinning against torch's during the next steps.
        with threadpool_limits(1, "blas"):
            (predicted,) = knn_predict(features, places[: len(bank)], label[bank], [places[len(bank) :]])
        return round(accuracy(label[queries], predicted), 2)

    return measure


def _discovery_record(model: Model) -> dict[str, Any] | None:
    """How the found domains compare with the data's own, which the method never saw."""
    if model.discovery is None:
        return None
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    found, is_comparable = model.discovery.domains.numpy(), model.domains.max() > 0
    return {
        "sizes": np.bincount(found, minlength=model.method.context.domains).tolist(),
        "outlier_share": 1 - float(model.discovery.known.float().mean()),
        "adjusted_rand_index": adjusted_rand_score(model.domains, found) if is_comparable else None,
        "normalized_mutual_information": normalized_mutual_info_score(model.domains, found) if is_comparable else None,
    }
