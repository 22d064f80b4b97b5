"""Moved to udgcli.settings.methods. This file goes once its last users import that."""

from udgcli.settings.methods import METHODS, RAW, method_entry

__all__ = ["METHODS", "RAW", "method_entry"]
