"""A model made of members, and how `udg fit` finds one. Arrays in memory only: `deploy` stores it."""
