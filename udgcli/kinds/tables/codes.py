"""The constants that a table's scaling shares with its layer in torch."""

NUMBER, IS_MISSING = -1, -2
"""The codes of the inputs that stand for no category."""
LARGEST_VALUE = 10.0
"""In standard deviations. One wild cell at a new site should not drown the other columns."""
