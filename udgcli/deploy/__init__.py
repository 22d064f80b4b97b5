"""A trained encoder as a self-contained bundle."""
