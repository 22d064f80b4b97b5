"""Training in this process, or in several through torchrun."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from udgcli.common.cores import usable_cores
from udgcli.common.errors import Interrupted, UdgError
from udgcli.common.lifetime import end_with_parent
from udgcli.datasets.store import Store
from udgcli.settings.methods import method_entry
from udgcli.settings.rendering import render_params
from udgcli.stages.workspace import Run, Workspace


def check_run(workspace: Workspace, store: Store, run: Run) -> None:
    """Refuse now whatever this run could not train with."""
    from udgcli.stages.resolve import run_spec
    from udgcli.training.devices import choose_device, tune_process
    from udgcli.training.learner import Learner

    device = choose_device(workspace.settings.device)
    tune_process(device)
    Learner(run_spec(run, workspace.settings, store, device), store)


def launch_pretrain(workspace: Workspace, store: Store, run: Run) -> None:
    store.target_domains(run.target)
    processes = workspace.settings.processes
    if (
        processes == 1
        or "WORLD_SIZE" in os.environ
        or not method_entry(workspace.settings.method_of(run.method)).trains
    ):
        from udgcli.stages.pretrain import pretrain

        return pretrain(workspace, store, run)

    check_run(workspace, store, run)
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        params = Path(folder) / "params.yaml"
        params.write_text(render_params(workspace.settings), encoding="utf-8")
        torchrun = [
            "torch.distributed.run",
            f"--nproc-per-node={processes}",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        ]
        options = {**vars(run), "params": params, "out": workspace.out, "data": workspace.data}
        command = [
            sys.executable,
            "-m",
            *torchrun,
            "-m",
            "udgcli",
            "pretrain",
            *(f"--{key}={value}" for key, value in options.items()),
        ]
        before_start = end_with_parent if sys.platform == "linux" else None
        threads = {"OMP_NUM_THREADS": str(max(1, usable_cores() // processes))}
        with subprocess.Popen(command, env=threads | dict(os.environ), preexec_fn=before_start) as launcher:
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            try:
                status = launcher.wait()
            except KeyboardInterrupt:
                raise Interrupted(f"Stopped {run.key}. Run the same command to carry on.") from None
            finally:
                signal.signal(signal.SIGTERM, earlier)
                # On Windows that would end it unsaved, and Ctrl-C reaches every process of the console anyway.
                if sys.platform != "win32":
                    launcher.terminate()
                launcher.wait()
    if status != 0:
        raise UdgError(
            f"{run.key} stopped under torchrun: see the message above. The same command carries on from there."
        )
