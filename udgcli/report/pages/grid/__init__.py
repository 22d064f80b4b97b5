"""The report of a grid of runs."""
