"""The extract stage: a run's feature layers for every row of the store."""

from contextlib import ExitStack
from typing import BinaryIO

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import InputError
from udgcli.common.files import replacing_folder
from udgcli.datasets.store import Store
from udgcli.networks.encoder import WEIGHTS, Encoder, EncoderSpec
from udgcli.stages.records import current_records, stage_inputs, write_record
from udgcli.stages.workspace import Run, Workspace
from udgcli.training.devices import choose_device, tune_process


def extract(workspace: Workspace, store: Store, run: Run) -> None:
    with workspace.lock(run.key):
        trained = current_records(workspace, store, run, "pretrain")["pretrain"]
        remedy = f"Run {workspace.command('pretrain', run)}."
        device = choose_device(workspace.settings.device)
        tune_process(device)
        spec = EncoderSpec.model_validate(trained["encoder"])
        encoder = Encoder.load(spec, workspace.folder("pretrain", run) / WEIGHTS, remedy).to(device)
        total, done = len(store.samples), 0
        with replacing_folder(workspace.folder("extract", run)) as folder:
            with ExitStack() as stack, progress(f"Extracting {run.key}", total) as advance:
                # Plain writes: on a full disk they fail with a reason, where a memory map would crash the process.
                files: dict[str, BinaryIO] = {}
                for layers in encoder.embed(store.samples, device):
                    for name, values in layers.items():
                        if not np.isfinite(values).all():
                            raise InputError(
                                f"{run.key} gives NaN or infinite features. Lower `learning_rate`. {remedy}"
                            )
                        if name not in files:
                            files[name] = stack.enter_context((folder / f"{name}.npy").open("wb"))
                            header = {
                                "descr": values.dtype.str,
                                "fortran_order": False,
                                "shape": (total, values.shape[1]),
                            }
                            np.lib.format.write_array_header_1_0(files[name], header)
                        files[name].write(values.tobytes())
                    done += len(layers["backbone"])
                    advance(done)
            inputs = stage_inputs(workspace, "extract", run, trained["fingerprint"])
            write_record(folder, "extract", run, inputs, {"model": trained["model"], "layers": list(files)})
