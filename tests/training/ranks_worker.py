"""Started by torchrun: trains each method for a few steps, and saves what every rank ends with."""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from safetensors.torch import save_file
from torch import nn

from tests.helpers import CPU, TRAINED, make_trainer, run_steps
from udgcli.common.ranks import rank
from udgcli.kinds import open_store
from udgcli.networks import small
from udgcli.training.processes import process_group

COMPARED = ["simclr", "scl", "domclp"]
CASES = [
    *((method, method, "images") for method in TRAINED),
    ("discovery", "brad", "images", "discover_domains=2"),
    ("few-sites", "domclp", "images", "sites_per_batch=2"),
    ("table", "ddm", "table"),
    ("graphs", "domclp", "graphs"),
    ("muon", "domclp", "images", "optimizer=muon", "backbone=paper_cnn", "local_crops=2"),
]


@contextmanager
def without_batch_norm():
    """The CPU has no SyncBatchNorm. The heads keep theirs, since they see the global batch."""

    def plain(channels, size):
        backbone = small.strided_cnn(channels, size)
        for part in (backbone.first, backbone.second):
            for position, layer in enumerate(part):
                part[position] = nn.GroupNorm(4, layer.num_features) if isinstance(layer, nn.BatchNorm2d) else layer
        return backbone

    with patch.dict(small.SMALL_CNNS, strided_cnn=plain):
        yield


def first_gradients(store, method):
    with without_batch_norm():
        trainer = make_trainer(store, method, "domclp.warmup=0", "domclp.clusters=[2,3]")
    trainer.step(0)
    return {name: tensor.grad.contiguous() for name, tensor in trainer.method.named_parameters()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with process_group(CPU):
        for name in COMPARED:
            save_file(first_gradients(open_store(folder / "images"), name), folder / f"gradients-{name}-{rank()}")
        for case, name, kind, *changes in CASES:
            trained = make_trainer(open_store(folder / kind), name, "steps=4", *changes)
            run_steps(trained)
            state = {key: value.contiguous() for key, value in trained.method.state_dict().items()}
            save_file(state, folder / f"state-{case}-{rank()}")
