"""The generated blocks of docs/recipes.md."""

from collections.abc import Callable
from statistics import mean

from benchmarks.shared import read_rows
from scripts.markdown import grouped, table


def recipe(name: str, key: str, title: str) -> str:
    """A search's candidates, with one column for each value of `key` and the best of each in bold."""
    stored, scores = read_rows(f"recipe-{name}"), {}
    for layer in dict.fromkeys(row.get("features") for row in stored):
        for candidate, own in grouped((row for row in stored if row.get("features") == layer), "candidate").items():
            scores[f"`{candidate}`{f', {layer}' if layer else ''}"] = {
                value: mean(float(row["accuracy"]) for row in runs) for value, runs in grouped(own, key).items()
            }
    best = {value: max(own[value] for own in scores.values()) for value in grouped(stored, key)}
    rows = [
        [label, *(f"**{own[value]:.2f}**" if own[value] == top else f"{own[value]:.2f}" for value, top in best.items())]
        for label, own in scores.items()
    ]
    return table(["Candidate", *map(title.format, best)], rows)


BLOCKS: dict[str, Callable[[], str]] = {
    "recipe-mnist-c": lambda: recipe("mnist-c", "method", "`{}`"),
    "recipe-scl-paper": lambda: recipe("scl-paper", "method", "`{}`"),
    "recipe-rotated-mnist": lambda: recipe("rotated-mnist", "for_target", "For target {}"),
    "recipe-pacs": lambda: recipe("pacs", "for_target", "For {}"),
    "recipe-pacs-imagenet": lambda: recipe("pacs-imagenet", "for_target", "For {}"),
    "recipe-tables": lambda: recipe("tables", "for_target", "For group {}"),
}
