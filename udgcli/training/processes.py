"""Joining the process group that torchrun sets up."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

from udgcli.common.errors import InputError
from udgcli.common.lifetime import end_with_parent


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "mps":
        raise InputError("Apple's GPU cannot be shared between processes. Set `processes: 1` or `device: cpu`.")
    if dist.is_torchelastic_launched():
        end_with_parent()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()
