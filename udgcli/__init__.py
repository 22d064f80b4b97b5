"""Unsupervised domain generalization. `load_bundle` opens an exported model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from udgcli.deploy.bundle import Bundle

__version__ = "0.1.0"


def load_bundle(path: "str | Path", device: str = "cpu") -> "Bundle":
    """Open a folder written by `udg export`."""
    from udgcli.deploy.bundle import Bundle

    return Bundle.load(path, device)
