"""The docs' block on what `make gpu` measured."""

from benchmarks import shared
from scripts.markdown import Row, grouped, having, machine, table
from scripts.scores import over_seeds


def _tests(rows: list[Row]) -> str:
    return "Of the CUDA tests, {passed} passed, {failed} failed and {skipped} were skipped.".format_map(rows[0])


def _speed(rows: list[Row]) -> str:
    lines = [(row["contender"], f"{int(row['samples_per_second']):,}") for row in rows]
    return table(["ResNet-18 at 64 pixels", "Samples a second"], lines) + machine(rows)


def _pacs(rows: list[Row]) -> str:
    methods = list(grouped(rows, "method"))
    lines = [
        [domain, len(grouped(own, "seed")), *(over_seeds(having(own, method=method)) for method in methods)]
        for domain, own in grouped(rows, "domain").items()
    ]
    caption = (
        f"Accuracy (%) after {rows[0]['epochs']} epochs from random weights, as the mean over 1, 5 and 10% of labels."
    )
    return f"{table(['Held out of PACS', 'Seeds', *methods], lines)}{machine(rows)} {caption}"


def gpu() -> str:
    parts = {"gpu-tests": _tests, "gpu-speed": _speed, "gpu-pacs": _pacs}
    stored = [name for name in parts if (shared.RESULTS / f"{name}.csv").exists()]
    return "\n\n".join(parts[name](shared.read_rows(name)) for name in stored) or "It has not yet been run on a GPU."


BLOCKS = {"gpu": gpu}
