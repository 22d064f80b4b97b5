"""The extract stage: a run's feature layers for every row of the store."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import ValidationError

from udgcli.common.console import progress
from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import WEIGHTS, Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.trunk import FeatureCache
from udgcli.records import Extracted, Trained
from udgcli.stages.outputs import replacing_output
from udgcli.stages.records import StoredRun, inputs_of, write_record
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.devices import choose_device, tune_process


def load_encoder(trained: Trained, folder: Path, remedy: str) -> Encoder:
    """Of the pretrain folder whose record is `trained`."""
    try:
        return Encoder.load(EncoderSpec.model_validate(trained.encoder), folder / WEIGHTS, remedy)
    except ValidationError:
        raise InputError(f"The record in {folder} is damaged at `encoder`. {remedy}") from None


def extract(workspace: Workspace, store: Store, run: Run) -> None:
    with workspace.lock(run.key):
        trained = StoredRun(workspace, store, run).trained
        remedy = f"Run {workspace.command('pretrain', run)}."
        device = choose_device(workspace.settings.device)
        tune_process(device)
        encoder = load_encoder(trained, workspace.folder("pretrain", run), remedy).to(device)
        encoder.is_joined, samples = workspace.settings.of(run.method).features == "joined", store.samples
        if encoder.spec.trunk:
            cache = FeatureCache(run_spec(run, workspace.settings, store, device).network, store)
            cache.use(encoder.spec.trunk, workspace.folder("pretrain", run))
            samples = encoder.behind_trunk(cache.features(store), samples)
        with replacing_output(workspace.folder("extract", run), "extract") as folder:
            fault = f"{run.key} gives NaN or infinite features. Lower `learning_rate`. {remedy}"
            names = write_layers(encoder.embed(samples, device), len(samples), folder, run.key, fault)
            inputs = inputs_of(workspace, store, "extract", run, trained)
            write_record(Extracted, folder, run, inputs, trained.model, layers=names)


def write_layers(chunks: Iterable[dict[str, np.ndarray]], total: int, folder: Path, key: str, fault: str) -> list[str]:
    """One .npy file of `total` rows for each name in the chunks. `fault` is the message for a NaN."""
    # Plain writes: on a full disk they fail with a reason, where a memory map would crash the process.
    files: dict[str, BinaryIO] = {}
    with ExitStack() as stack, progress(f"Extracting {key}", total) as advance:
        done = 0
        for layers in chunks:
            for name, values in layers.items():
                if not np.isfinite(values).all():
                    raise InputError(fault)
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.npy").open("wb"))
                    header = {"descr": values.dtype.str, "fortran_order": False, "shape": (total, values.shape[1])}
                    np.lib.format.write_array_header_1_0(files[name], header)
                files[name].write(values.tobytes())
            advance(done := done + len(values))
    return list(files)
