"""What the finetune probe starts from, and the settings that it trains under."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from udgcli.datasets.store import Store
from udgcli.encoders.encoder import Encoder, new_backbone
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.trunk import find_trunk
from udgcli.evaluation.probes import Probe
from udgcli.evaluation.results import TUNED, TUNED_ENCODER
from udgcli.kinds import kind_named
from udgcli.records import Trained
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.loading import default_values
from udgcli.stages.extract import load_encoder, write_layers
from udgcli.stages.resolve import SGD_FACTOR, run_spec, scratch_rate
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.devices import choose_device, choose_precision, tune_process
from udgcli.training.finetuning import MOST_EPOCHS, Finetuner, TunedProbe
from udgcli.training.spec import RunSpec


def finetuner(workspace: Workspace, store: Store, run: Run, trained: Trained) -> Finetuner:
    device, folder = choose_device(workspace.settings.device), workspace.folder("pretrain", run)
    tune_process(device)
    spec = finetune_spec(run, workspace.settings, store, device)
    encoder = load_encoder(trained, folder, f"Run {workspace.command('pretrain', run)}.")
    encoder.is_joined = spec.settings.features == "joined"
    if encoder.spec.trunk:
        encoder.trunk = find_trunk(encoder.spec.trunk, spec.network.pretrained, folder)
    return Finetuner(spec, encoder, store, device)


def write_tuned(probe: Probe, folder: Path, run: Run) -> None:
    """The probe's encoder, and those of its layers from which a bundle learns about the training sites."""
    assert isinstance(probe, TunedProbe)
    probe.encoder.save(folder / TUNED_ENCODER)
    chunks = (
        {TUNED + name: layers[name] for name in (probe.layer, "backbone")}
        for layers in probe.encoder.embed(probe.samples, probe.device)
    )
    fault = f"{run.key} gives NaN or infinite features once fine-tuned. Lower `finetune_learning_rate`."
    write_layers(chunks, len(probe.samples), folder, f"{run.key}, fine-tuned", fault)


def finetune_spec(run: Run, settings: Settings, store: Store, device: torch.device) -> RunSpec:
    """The run's optimiser and its limits on the views still hold. Even under `freeze`, it reads the samples."""
    spec, asked = run_spec(run, settings, store, device), settings.of(run.method)
    kind = kind_named(settings.dataset)
    backbone, rate = spec.network.backbone, asked.finetune_learning_rate
    if rate == "auto":
        rate = scratch_rate(backbone)
        if spec.network.pretrained:
            rate = 1e-5 if is_published(backbone) else 1e-4
        rate *= SGD_FACTOR if asked.optimizer == "sgd" else 1
    own = {
        "steps": asked.finetune_steps,
        "batch_size": asked.finetune_batch_size,
        "learning_rate": rate,
        "augment": kind.inputs.mild_policy,
        "flip": kind.inputs.choices(spec.settings, store.meta.shape)["flip"] if asked.flip == "auto" else asked.flip,
        "precision": choose_precision(asked.precision, device, not kind.has_large_networks),
        "compile": False,
    } | {key: default_values()[key] for key in ("learning_rate_warmup", "learning_rate_hold", "local_crops")}
    return replace(spec, training=spec.training.model_copy(update=own))


def finetune_seconds(run: Run, settings: Settings, store: Store, device: torch.device) -> float:
    """Roughly, for all the labels. A step costs about three forward passes, and scoring two for every sample."""
    spec = finetune_spec(run, settings, store, device)
    first = EncoderSpec.fit(store, np.arange(len(store.samples)), spec.network)
    encoder, few = Encoder(*new_backbone(first, spec.network.pretrained), None, None).to(device), store.samples[:16]
    for _ in range(2):
        began = time.perf_counter()
        list(encoder.embed(few, device))
    drawn = min(spec.training.steps * spec.training.batch_size, MOST_EPOCHS * len(store.samples))
    return (time.perf_counter() - began) / len(few) * (3 * drawn + 2 * len(store.samples))
