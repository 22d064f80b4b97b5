"""The figures of a grid's report."""
