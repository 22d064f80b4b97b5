"""Tools for working on udg."""
