"""Typed settings, presets, overrides and fingerprints. Nothing here imports torch, timm or pandas."""

from udgcli.settings.loading import load_settings
from udgcli.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
