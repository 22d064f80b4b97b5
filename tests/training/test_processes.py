"""Two torchrun agents on loopback, as on two machines."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from safetensors.torch import load_file

from tests.graphs.sources import prepare, write_matrices
from tests.helpers import ROOT, make_store, shell
from tests.training.ranks_worker import CASES, COMPARED, first_gradients


def test_two_processes_match_one_and_each_other(tmp_path):
    store, _ = make_store(tmp_path / "images", (24, 24, 13)), make_store(tmp_path / "table", shape=(6,))
    prepare(write_matrices(), tmp_path / "graphs")
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = "--master-addr=127.0.0.1", f"--master-port={spare.getsockname()[1]}"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1", *address
    worker = "-m", "tests.training.ranks_worker", tmp_path
    with ThreadPoolExecutor(2) as agents:
        list(agents.map(lambda node: shell(*torchrun, f"--node-rank={node}", *worker, cwd=ROOT), (0, 1)))

    for method in COMPARED:
        alone = first_gradients(store, method)
        assert max(gradient.abs().max() for gradient in alone.values()) > 0.01
        for rank in (0, 1):
            torch.testing.assert_close(load_file(tmp_path / f"gradients-{method}-{rank}"), alone, atol=2e-5, rtol=1e-3)
    for case, *_ in CASES:
        first, second = (load_file(tmp_path / f"state-{case}-{rank}") for rank in (0, 1))
        assert [key for key in first if not torch.equal(first[key], second[key])] == [], case
