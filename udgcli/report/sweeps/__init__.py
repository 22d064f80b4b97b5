"""Sweeps among DVC experiments."""
