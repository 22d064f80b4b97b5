"""The report of a grid, the model card, and the pages about a new site."""
