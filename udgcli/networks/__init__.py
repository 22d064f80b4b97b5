"""Backbones through timm's factory, heads, and the encoder that joins them."""

from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import create_backbone

__all__ = ["Backbone", "create_backbone"]
