"""Choosing the device and precision, and preparing the process for training."""

import ctypes
import os
import re
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch

from udgcli.common.errors import InputError
from udgcli.settings.schema import DEVICE_NAMES

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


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


def choose_precision(name: str, device: torch.device, is_table: bool) -> str:
    if name != "auto":
        return name
    if is_table:
        return "float32"
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    # Emulated bfloat16 is far slower than float32, so it takes the processor's own instructions.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() and torch.backends.mkldnn.is_available()
    return "bfloat16" if device.type == "cpu" and has_bfloat16 else "float32"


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
    threads = torch.get_num_threads()
    return f"{device.type}, {threads} thread{'s' * (threads > 1)}"
