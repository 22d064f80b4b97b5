"""Whole-batch tensor transforms with a separate draw for each row, and the named policies."""
