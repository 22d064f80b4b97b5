"""The settings that every kind with a frozen, published model shares."""

from typing import Any

FROZEN_CONTROL: dict[str, Any] = {
    "freeze": True,
    "features": "joined",
    "probes": ["cosine+spread", "cosine", "spread"],
}
FROZEN_HEAD = FROZEN_CONTROL | {"steps": 400, "learning_rate": 0.003}
FROZEN_RECIPE: dict[str, Any] = FROZEN_HEAD | {
    "tau_s": 0.5,
    "simclr": {"temperature": 0.5},
    "domclp": {"temperature": 0.5},
}
"""For a small network on the features of a frozen, published model."""
HEADS = {"quick": [], "normal": ["domclp", "scl"], "full": ["domclp", "scl", "simclr"]}
"""The methods whose heads `udg fit` tries, by its effort."""
