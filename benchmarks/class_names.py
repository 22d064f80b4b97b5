"""`udg fit --classes` on every fourth picture of PACS, with each domain held out in turn.

    python -m benchmarks.class_names --source PACS_FOLDER

The folder holds <domain>/<class>/<file>. Each picture passes through each backbone once, which takes most of the time.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.shared import WORK, make_parser, write_rows
from udgcli.common.console import quiet
from udgcli.datasets.added_labels import labels_of, with_labels
from udgcli.datasets.store import Store
from udgcli.evaluation.probes import to_unit_length
from udgcli.kinds.images import BACKBONES
from udgcli.kinds.images.source import ImageSource
from udgcli.model.model import Model
from udgcli.networks.published import describe
from udgcli.networks.text_tower import embed_texts
from udgcli.stages.fit import Options, plan, search
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Workspace

SEEDS = (0, 1, 2)
# The share of each class's pictures that stays. Each seed deals these to the classes anew.
MIXES = {"even": [1] * 7, "absent": [1, 1, 1, 1, 1, 1, 0], "skewed": [1, 0.6, 0.3, 0.15, 0.1, 0.05, 0.03]}
# These stand in for a field whose terms the model hardly knows.
VAGUE = {
    "dog": "pet",
    "elephant": "trunk",
    "giraffe": "long neck",
    "guitar": "music",
    "horse": "riding",
    "house": "residential area",
    "person": "someone",
}
# Labels for each class and site, the mix, and whether the names are vague.
CASES = [(0, "even", False), (0, "absent", False), (0, "skewed", False), (0, "even", True), (1, "even", False)]


def link(files: list[Path], folder: Path) -> Path:
    """As <site>/<class>-<file>, in which udg finds no label."""
    for file in files:
        path = folder / file.parts[-3] / f"{file.parts[-2]}-{file.name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.symlink_to(file.absolute())
    return folder


def classes_of(ids: list[str]) -> np.ndarray:
    return np.array([Path(name).name.partition("-")[0] for name in ids])


def draw_labels(truth: np.ndarray, sites: np.ndarray, count: int, seed: int) -> np.ndarray:
    random, labels = np.random.default_rng(seed), np.full(len(truth), "", truth.dtype)
    for site, name in sorted(set(zip(sites, truth, strict=True))):
        labels[random.choice(np.flatnonzero((sites == site) & (truth == name)), count, replace=False)] = name
    return labels


def measure(files: list[Path]) -> Iterator[dict[str, Any]]:
    names, domains = (sorted({file.parts[place] for file in files}) for place in (-2, -3))
    for has_heads, (count, mix, is_vague) in product((False, True), CASES):
        described = VAGUE if is_vague else dict(zip(names, names, strict=True))
        captions = embed_texts(describe(BACKBONES["siglip"]), [f"a photo of a {described[name]}." for name in names])
        assert captions is not None
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            shares = dict(zip(names, random.permutation(MIXES[mix]), strict=True))
            kept = [file for file in files if random.random() < shares[file.parts[-2]]]
            for target in domains:
                folder = WORK / "class-names" / f"{target}-{mix}-{0 if mix == 'even' else seed}"
                sources = link([file for file in kept if file.parts[-3] != target], folder / "sources")
                new = link([file for file in kept if file.parts[-3] == target], folder / "target")
                model, store = fit_model(sources, described, count, has_heads, seed)
                case = {"labels": count, "mix": mix, "vague": is_vague, "heads": has_heads, "seed": seed}
                yield case | {"target": target} | accuracies(model, store, new, names, captions)


def fit_model(sources: Path, described: dict[str, str], count: int, has_heads: bool, seed: int) -> tuple[Model, Store]:
    """`udg fit` without its bundle and card. With labels, a seed draws those anew and keeps the heads."""
    given: dict[str, Any] = {"layout": "domain", "seeds": [0 if count else seed]}
    if not has_heads:
        given["methods"] = ["untrained"]
    candidates, survey = plan(sources, given, Options(), described, count)
    workspace = Workspace(candidates[0].settings, sources.parent, sources.parent / "data")
    store = prepare_data(workspace, only_if_stale=True, source=survey.source)
    labels = draw_labels(classes_of(store.index.ids), store.index.domain, count, seed)
    store = with_labels(store, labels.tolist(), "classification")
    return search(store, candidates, Options(), sources.parent, described).model, store


def accuracies(model: Model, store: Store, new: Path, names: list[str], captions: np.ndarray) -> dict[str, Any]:
    ids, chunks = zip(*ImageSource(new, store.meta).read(), strict=True)
    truth, encoded = classes_of(np.concatenate(ids).tolist()), model.encode(np.concatenate(chunks))
    trunk = next(extractor.reads for name, extractor in model.extractors.items() if name.startswith("siglip")) or ""
    features = encoded[trunk]["backbone"]
    answers = {
        "fit": np.array(model.classes)[model.outputs(encoded).argmax(1)],
        "zero-shot": np.array(names)[(features @ to_unit_length(captions).T).argmax(1)],
    }
    labels = np.array(labels_of(store))
    if (is_labelled := labels != "").any():
        known = model.extractors[trunk](store.samples[is_labelled])["backbone"]
        script = make_pipeline(StandardScaler(), LogisticRegression()).fit(known, labels[is_labelled])
        answers["script"] = script.predict(features)
    scores = {name: round(100 * np.mean(found == truth), 2) for name, found in answers.items()}
    return {"script": ""} | scores | {"pictures": len(truth), "keeps_dinov2": "dinov2" in model.extractors}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--every", type=int, default=4, help="take one picture in this many")
    options, rows = parser.parse_args(), []
    with quiet():
        for row in measure(sorted(options.source.glob("*/*/*"))[:: options.every]):
            print(row, flush=True)
            rows.append(row)
            write_rows("class-names", rows)


if __name__ == "__main__":
    main()
