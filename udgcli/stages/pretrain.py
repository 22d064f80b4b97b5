"""The pretrain stage: one run's encoder, from the sources' training split."""

import platform
from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from udgcli import upgrades
from udgcli.common.console import notice
from udgcli.common.files import hash_file, hash_json, state_folder
from udgcli.common.ranks import rank, world_size
from udgcli.common.version import __version__
from udgcli.datasets.store import TRAIN, VALIDATION, Store
from udgcli.encoders.encoder import WEIGHTS, Encoder
from udgcli.evaluation.knn import knn_predict
from udgcli.evaluation.scores import accuracy
from udgcli.evaluation.subsets import subsample
from udgcli.records import Discovery, Inputs, Trained
from udgcli.settings import Settings
from udgcli.settings.loading import default_values
from udgcli.settings.rendering import yaml_value
from udgcli.stages.outputs import replacing_output
from udgcli.stages.records import inputs_of, write_record
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.devices import choose_device, hardware, tune_process
from udgcli.training.history import History
from udgcli.training.learner import Learner
from udgcli.training.loop import train
from udgcli.training.processes import process_group
from udgcli.training.spec import RunSpec
from udgcli.training.trainer import Trainer

HISTORY = "history.csv"
FEWEST_MONITORED, MOST_MONITORED = 50, 500


def pretrain(workspace: Workspace, store: Store, run: Run) -> None:
    device = choose_device(workspace.settings.device)
    tune_process(device)
    with process_group(device), workspace.lock(run.key) if rank() == 0 else nullcontext():
        inputs = inputs_of(workspace, store, "pretrain", run, None)
        spec = run_spec(run, workspace.settings, store, device)
        learner, training = Learner(spec, store), spec.training
        destination, encoder = workspace.folder("pretrain", run), learner.encoder()
        resolved = spec.settings.as_dict() | {"max_rotation": learner.policy.max_rotation}
        place = [str(destination.resolve()), device.type, training.precision, world_size()]
        checkpoints = _checkpoints(run, inputs, place, resolved)
        _announce(learner, workspace.settings.of(run.method), resolved)
        history = History(0)
        if training.steps:
            samples = learner.samples
            history = train(
                Trainer(learner, samples, device), run.key, checkpoints, _monitor(encoder, samples, store, spec, device)
            )
        if rank() > 0:
            return

        with replacing_output(destination, "pretrain") as folder:
            encoder.save(folder / WEIGHTS)
            history.write(folder / HISTORY, learner.method.context.steps_per_epoch)
            network = learner.spec.model_dump(mode="json")
            content = {
                "base_method": workspace.settings.method_of(run.method),
                "options": spec.options.model_dump(mode="json"),
                "settings": resolved,
                "versions": {"udg": __version__, "python": platform.python_version()}
                | {name: version(name) for name in ("torch", "timm", "numpy")},
                "hardware": hardware(device),
                "processes": world_size(),
                "samples_per_second": training.steps * training.batch_size / history.seconds if training.steps else 0.0,
                "seconds": history.seconds,
                "sources": store.source_domains(run.target),
                "held_out": store.target_domains(run.target),
                "training_rows": len(learner.rows),
                "operations": learner.policy.operations if training.steps else [],
                "method_facts": learner.method.facts,
                "discovery": _discovery_record(learner),
                "encoder": network,
                "data": store.meta,
            }
            model = hash_json([hash_file(folder / WEIGHTS), network])
            write_record(Trained, folder, run, inputs, model, **content)
        checkpoints.clear()


def _checkpoints(run: Run, inputs: Inputs, place: list[Any], resolved: dict[str, Any]) -> Checkpoints:
    """A run resumes only from the same inputs, in the same place, and under the same meaning of `auto`."""
    named = upgrades.as_first_named(inputs.settings, run.method, default_values())
    identity = [inputs.model_dump(exclude={"data"}) | {"settings": named}, *place]
    chosen = {key: resolved[key] for key in ("backbone", "augment", "learning_rate")}
    resume = state_folder() / "resume"
    folders = [resume / name for name in upgrades.checkpoint_names(identity, chosen)]
    return Checkpoints(next(filter(Path.exists, folders), folders[0]))


def _announce(learner: Learner, given: Settings, resolved: dict[str, Any]) -> None:
    run = learner.run
    shown = ["backbone", "input_size"] if run.network.input_size else ["backbone"]
    if run.training.steps:
        shown += ["learning_rate", "augment", "device", "precision", "compile", "batch_size", "steps"]
        if run.training.sites_per_batch:
            shown.append("sites_per_batch")
        if learner.spec.inputs.has_pixels:
            shown += ["flip", "max_rotation"]
    if chosen := [f"{key} {yaml_value(resolved[key])}" for key in shown if getattr(given, key) != resolved[key]]:
        notice(f"{Run(run.name, run.target, run.seed).key}: {', '.join(chosen)}")


def _monitor(
    encoder: Encoder, samples: np.ndarray, store: Store, run: RunSpec, device: torch.device
) -> Callable[[], float] | None:
    """1-NN accuracy on the sources' validation split, where that has labels."""
    training, label = run.training, store.index.label
    train_rows, validation_rows = (store.source_rows(run.target, split) for split in (TRAIN, VALIDATION))
    # Fewer rows in a short run, so that watching stays a small part of its cost.
    count = min(max(training.steps * training.batch_size // 100, FEWEST_MONITORED), MOST_MONITORED)
    bank = subsample(train_rows[label[train_rows] >= 0], 2 * count, "monitor")
    queries = subsample(validation_rows[label[validation_rows] >= 0], count, "monitor")
    if len(bank) == 0 or len(queries) == 0 or not store.meta.classes:
        return None

    def measure() -> float:
        rows = np.concatenate([bank, queries])
        features = np.concatenate([layers["projection"] for layers in encoder.embed(samples[rows], device)])
        places = np.arange(len(rows))
        # One thread: NumPy's pool would go on spinning against torch's during the next steps.
        with threadpool_limits(1, "blas"):
            (predicted,) = knn_predict(features, places[: len(bank)], label[bank], [places[len(bank) :]])
        return round(accuracy(label[queries], predicted), 2)

    return measure


def _discovery_record(model: Learner) -> Discovery | None:
    if model.discovery is None:
        return None
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    found, is_comparable = model.discovery.domains.numpy(), model.domains.max() > 0
    return Discovery(
        sizes=np.bincount(found, minlength=model.method.context.domains).tolist(),
        outlier_share=1 - float(model.discovery.known.float().mean()),
        adjusted_rand_index=adjusted_rand_score(model.domains, found) if is_comparable else None,
        normalized_mutual_information=normalized_mutual_info_score(model.domains, found) if is_comparable else None,
    )
