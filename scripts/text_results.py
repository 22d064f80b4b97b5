"""The generated blocks of docs/results-texts.md."""

from benchmarks.shared import read_rows
from scripts.markdown import grouped, machine, table
from scripts.scores import over_seeds
from udgcli.common.text import counted

MODELS = {
    "fit": "`udg fit`, on pretrained E5",
    "without heads": "The same without DomCLP's and SCL's heads",
    "encoder": "A cosine probe on E5",
    "spread": "The same with labels spread",
    "offline": "`udg fit --offline`",
    "script": "A scikit-learn script",
}


def reviews() -> str:
    by_labels = grouped(read_rows("texts-reviews"), "labels")
    titles = [_title(labels, len(grouped(own, "seed"))) for labels, own in by_labels.items()]
    rows = [[title, *(over_seeds(own, column) for own in by_labels.values())] for column, title in MODELS.items()]
    return table(["Balanced accuracy (%)", *titles], rows)


def _title(labels: str, seeds: int) -> str:
    amount = "All labels" if labels == "all" else f"{labels} labels for each class and site"
    return f"{amount}, {counted(seeds, 'seed')}"


def speed() -> str:
    stored = read_rows("texts-speed")
    rows = [[row["sample"].capitalize(), row["udg"], row["sentence-transformers"], row["difference"]] for row in stored]
    header = [f"{stored[0]['texts']} reviews", "udg", "sentence-transformers", "Largest difference of the vectors"]
    return table(header, rows)


def scale() -> str:
    stored = read_rows("texts-scale")
    rows = [[f"`udg {row['command']}`", row["seconds"], row["megabytes"]] for row in stored]
    return table([f"{int(stored[0]['texts']):,} reviews", "Processor seconds", "Memory (MB)"], rows) + machine(stored)


BLOCKS = {"texts-reviews": reviews, "texts-speed": speed, "texts-scale": scale}
