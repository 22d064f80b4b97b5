"""State and procedures that several methods share."""
