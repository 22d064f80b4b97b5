"""Texts: `udg fit` on product reviews beside a TF-IDF script, the speed of embedding, and ten times the size.

    python -m benchmarks.texts {reviews,speed,scale} --source amazon_reviews.csv.gz

`reviews` fits once on all four sites. A site is scored by the members that were fitted without it,
under the weights that the other sites' labels choose. `speed` needs sentence-transformers.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from benchmarks.memory import watch
from benchmarks.shared import WORK, parse_options, processor, write_rows
from udgcli.encoders.encoder import Encoder, new_backbone
from udgcli.encoders.feature_cache import ROWS_BETWEEN_SAVES
from udgcli.encoders.spec import EncoderSpec
from udgcli.kinds.texts import ENGLISH_TRUNK
from udgcli.kinds.texts.inputs import TextInputs
from udgcli.kinds.texts.packed import PackedTexts
from udgcli.model.held_out import HeldOut
from udgcli.stages.fit import Options, plan, search
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Workspace

Rows = Iterator[dict[str, Any]]
SEEDS, FEW_LABELS, TIMED_TEXTS, COPIES = range(3), 4, 512, 10
MEMBERS = {"encoder": "encoder, cosine", "spread": "encoder, spread"}


def reviews(source: str) -> Rows:
    table = pd.read_csv(source)
    for labels in (FEW_LABELS, None):
        for seed in SEEDS:
            yield from site_scores(table, labels, seed)


def site_scores(table: pd.DataFrame, labels: int | None, seed: int) -> Rows:
    """With this many labels for each class and site, or with all."""
    labelled = table.groupby(["site", "label"]).sample(labels, random_state=seed) if labels else table
    training, folder = table.assign(label=labelled.label), WORK / "texts"
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        training.to_csv("reviews.csv", index=False)
        online = _held_out(seed)
    offline = replace(online, members={name: own for name, own in online.members.items() if "n-grams" in name})
    bare = {name: own for name, own in online.members.items() if "scl" not in name and "domclp" not in name}
    ensembles = {"fit": online, "without heads": replace(online, members=bare), "offline": offline}
    for number, fold in enumerate(online.folds):
        rows, classes = fold.held_out, np.array(online.problem.classes)
        outputs = {name: online.members[member][number].outputs(rows) for name, member in MEMBERS.items()}
        outputs |= {name: ensemble.fold_outputs(number, rows) for name, ensemble in ensembles.items()}
        answers = {name: classes[own.argmax(1)] for name, own in outputs.items()}
        answers["script"] = _script(training.iloc[fold.training], table.text[rows])
        scores = {name: balanced_accuracy_score(table.label[rows], own) for name, own in answers.items()}
        case = {"labels": labels or "all", "seed": seed, "site": fold.target}
        yield case | {name: f"{100 * score:.2f}" for name, score in scores.items()}


def _held_out(seed: int) -> HeldOut:
    """`udg fit` without its bundle and card."""
    candidates, survey = plan(Path("reviews.csv"), {"seeds": [seed]}, Options())
    folder = Path(f"seed-{seed}")
    workspace = Workspace(candidates[0].settings.model_copy(update={"methods": []}), folder, folder / "data")
    store = prepare_data(workspace, only_if_stale=True, source=survey.source)
    held_out = search(store, candidates, Options(), folder).held_out
    assert held_out is not None
    return held_out


def _script(training: pd.DataFrame, texts: pd.Series) -> np.ndarray:
    labelled = training.dropna(subset="label")
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    return make_pipeline(vectorizer, LogisticRegression(C=10)).fit(labelled.text, labelled.label).predict(texts)


def speed(source: str) -> Rows:
    """Each library is given the texts as it would be in use: udg a few at a time, between saves of its cache."""
    from sentence_transformers import SentenceTransformer

    texts = list(pd.read_csv(source).text.sample(TIMED_TEXTS, random_state=0))
    spec = EncoderSpec(kind="texts", inputs=TextInputs(), backbone=ENGLISH_TRUNK)
    encoder, library = Encoder(*new_backbone(spec, True), None, None), SentenceTransformer(ENGLISH_TRUNK, device="cpu")

    def with_udg(some: list[str]) -> np.ndarray:
        parts = [some[start : start + ROWS_BETWEEN_SAVES] for start in range(0, len(some), ROWS_BETWEEN_SAVES)]
        return np.concatenate([layers["backbone"] for part in parts for layers in encoder.embed(PackedTexts.of(part))])

    ways = {"udg": with_udg, "sentence-transformers": lambda some: library.encode(some, prompt="query: ")}
    for name, sample in (("whole reviews", texts), ("their first 80 characters", [text[:80] for text in texts])):
        seconds, vectors = {}, []
        for way, embed in ways.items():
            embed(["Warming up."])
            began = time.process_time()
            vectors.append(embed(sample))
            seconds[way] = f"{time.process_time() - began:.2f}"
        difference = f"{np.abs(vectors[0] - vectors[1]).max():.0e}"
        yield {"sample": name, "texts": len(sample), **seconds, "difference": difference, "machine": processor()}


def scale(source: str) -> Rows:
    """Each copy of a review has a word of its own added, so that none counts as a duplicate."""
    table = pd.read_csv(source)
    table = pd.concat([table.assign(text=table.text + f" copy{copy}") for copy in range(COPIES)])
    commands = {
        "fit --offline": ["fit", "reviews.csv", "--to", "model", "--offline"],
        "predict": ["predict", "model", "reviews.csv", "--to", "labels.csv"],
    }
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "reviews.csv"), index=False)
        for name, words in commands.items():
            began = sum(getrusage(RUSAGE_CHILDREN)[:2])
            _, peak = watch([sys.executable, "-m", "udgcli", *words], folder)
            seconds = sum(getrusage(RUSAGE_CHILDREN)[:2]) - began
            used = {"seconds": f"{seconds:.0f}", "megabytes": f"{peak / 1e6:.0f}"}
            yield {"command": name, "texts": len(table), **used, "machine": processor()}


STUDIES = {"reviews": reviews, "speed": speed, "scale": scale}

if __name__ == "__main__":
    options = parse_options(__doc__, STUDIES)
    write_rows(f"texts-{options.name}", STUDIES[options.name](options.source))
