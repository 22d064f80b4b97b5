"""Choosing the device and precision, and preparing the process for training."""

import ctypes
import os
import re
import shutil
import sys
import sysconfig
from contextlib import AbstractContextManager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
import torch

from udgcli.common.errors import InputError
from udgcli.common.text import counted
from udgcli.settings.schema import DEVICE_NAMES

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
# Two views in float32, and six such tensors at once: the warp's input, grid and output, and the first layer's.
LEAST_BYTES_FOR_A_VALUE = 2 * 4 * 6


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if not re.fullmatch(DEVICE_NAMES, name):
        raise InputError(f"Unknown device '{name}'. Use auto, cpu, mps, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", device.index or 0))
        if index >= torch.cuda.device_count():
            raise InputError(
                f"CUDA device {index} is needed, and torch sees {torch.cuda.device_count()}. "
                "Set `device: cpu`, or lower `processes`."
            )
        return torch.device("cuda", index)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("`device: mps` needs a Mac with Apple's GPU support. Set `device: auto`.")
    return device


def choose_precision(name: str, device: torch.device, is_small: bool) -> str:
    if name != "auto":
        return name
    if is_small:
        return "float32"
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    # Emulated bfloat16 is far slower than float32, so it takes the processor's own instructions.
    return (
        "bfloat16" if device.type == "cpu" and _has_bfloat16() and torch.backends.mkldnn.is_available() else "float32"
    )


def _has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return sys.platform == "linux" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def can_compile() -> bool:
    """Triton builds its launcher from C, against Python's headers."""
    has_compiler = any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    return has_compiler and Path(sysconfig.get_path("include"), "Python.h").exists() and find_spec("triton") is not None


def check_memory(device: torch.device, values_in_a_batch: int) -> None:
    """Linux ends a process that outgrows the memory without a word, so what cannot fit is refused beforehand."""
    needed, total = LEAST_BYTES_FOR_A_VALUE * values_in_a_batch, psutil.virtual_memory().total
    if device.type == "cpu" and needed > total:
        raise InputError(
            f"A training step needs over {needed / 2**30:.0f} GiB of memory, and this machine has {total / 2**30:.0f}. "
            "Lower `batch_size`, `input_size` or `image_size`."
        )


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    is_mixed = precision != "float32"
    return torch.autocast(device.type, getattr(torch, precision) if is_mixed else None, enabled=is_mixed)


def tune_process(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    elif sys.platform == "linux":
        # By default glibc hands large buffers back after each step, and the next step faults them in again.
        with suppress(OSError, AttributeError):
            libc = ctypes.CDLL(None)
            libc.mallopt(M_MMAP_MAX, 0)
            libc.mallopt(M_TRIM_THRESHOLD, 2**30)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{device.type}, {counted(torch.get_num_threads(), 'thread')}"
