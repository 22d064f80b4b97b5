"""Improving a bundle at one site: which samples to label, and a new bundle from those labels or from none."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from udgcli.common.console import notice
from udgcli.common.errors import InputError, some
from udgcli.common.files import hash_file, hash_json
from udgcli.datasets.tables.label_file import read_label_file
from udgcli.datasets.tables.row_keys import ROW_KEY
from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.answers import ENOUGH_SAMPLES, NO_RECORD, TOO_FEW
from udgcli.deploy.destinations import check_file, check_suffix, writing_csv
from udgcli.deploy.folder import check_destination, check_not_ancestor
from udgcli.deploy.manifest import MANIFEST, Adaptation, Mode
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.streams import KEPT_PREFIX, model_answers, placed_chunks
from udgcli.evaluation.subsets import positions_by_value, subsample
from udgcli.model.expectation import FEWEST_SAMPLES

# A larger site is represented by a sample of this size, and by all its labelled samples.
MOST_SAMPLES = 10_000
MOST_SUGGESTIONS = 2000
B = TypeVar("B", bound=SavedModel)


def suggest(
    bundle: SavedModel, samples: NewSamples, count: int, destination: Path | None, keep: Sequence[str]
) -> pd.DataFrame:
    """See `Bundle.suggest`."""
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"The count cannot be {count}. Give 1 to {MOST_SUGGESTIONS:,}.")
    kept = {KEPT_PREFIX * (name.casefold() in ("id", "label", ROW_KEY)) + name: samples.column(name) for name in keep}
    if destination:
        check_suffix(destination, ".csv")
        refusal = "may hold labels or other work of yours, so it stays as it is. Choose another --to."
        check_file(destination, samples.inputs(), refusal=refusal)
    places, logits, features = _answers(bundle, samples, 1)
    sites = samples.sites()[places]
    # Clusters should follow the classes, and not the sites.
    centre = features.mean(0)
    for own in positions_by_value(sites).values():
        if len(own) >= FEWEST_SAMPLES:
            features[own] += centre - features[own].mean(0)
    adapter = ADAPTERS["classification" if bundle.classes else "regression"](logits, features)
    if count > len(places):
        notice(f"There are only {len(places):,} samples, so all of them are listed.")
    chosen = places[adapter.suggest(count, sites=sites)]
    ids = [samples.listing.ids[place] for place in chosen]
    table = pd.DataFrame({"id": ids, "label": ""} | {name: cells[chosen] for name, cells in kept.items()})
    if keys := samples.source.row_keys():
        table[ROW_KEY] = keys.of(chosen)
    if destination:
        # Without the mark, Excel garbles the other letters, and the ids would not come back as they went.
        with writing_csv(destination, "utf-8" if table.to_csv().isascii() else "utf-8-sig") as write:
            write([list(table), *table.itertuples(index=False)])
    return table


def adapt(
    bundle: B, samples: NewSamples, labels: Any, same_mix: bool, destination: Path | None, force: bool, onnx: bool
) -> B:
    """See `Bundle.adapt`."""
    bundle.require_members()
    if (labels is not None) == same_mix:
        raise InputError(
            "Give either --labels FILE, which `udg suggest` prepares, or --same-mix. The second needs no labels, and "
            "is your statement that this site's classes occur about as often as among the training labels (for "
            "numbers: that their mean is the same). Where that is untrue, it can cost ten points of accuracy."
        )
    if destination:
        check_not_ancestor(destination, bundle.description)
        check_destination(destination, ())
    mode: Mode = "same-mix" if same_mix else "labels"
    mix = bundle.require_summary().mix if same_mix else None
    was_forced = _consult_trial(bundle, mode, force)
    given = {} if same_mix else _read_labels(bundle, samples, labels)
    places, logits, features = _answers(bundle, samples, ENOUGH_SAMPLES if same_mix else FEWEST_SAMPLES, given)
    adapter = ADAPTERS[bundle.description.task](logits, features)
    if mix is not None:
        correction, rows = adapter.with_same_mix(mix), []
    else:
        ids = [samples.listing.ids[place] for place in places]
        rows = [row for row, name in enumerate(ids) if name in given]
        if lost := sorted(given.keys() - set(ids)):
            notice(f"Left out the labels of samples that hold nothing readable: {some(lost)}.")
        if not rows:
            raise InputError("None of the labelled samples can be read. Label some others.")
        truth = [bundle.classes.index(given[ids[row]]) if bundle.classes else given[ids[row]] for row in rows]
        correction = adapter.with_labels(np.array(rows), np.array(truth))
    description = bundle.description.model_copy(deep=True)
    description.adaptations.append(
        Adaptation(
            mode=mode,
            parent=hash_file(bundle.path / MANIFEST) if bundle.path else hash_json(description.model_dump(mode="json")),
            parent_name=bundle.path.resolve().name if bundle.path else "",
            site=samples.name,
            samples=len(places),
            labels=len(rows),
            was_forced=was_forced,
        )
    )
    if not bundle.classes and 0 < len(rows) < FEWEST_SAMPLES:
        description.disclosures.append(
            f"Its correction rests on fewer than {FEWEST_SAMPLES} labels, and reveals their mean error."
        )
        notice(description.disclosures[-1])
    adapted = replace(bundle, description=description, model=bundle.model.corrected(correction), path=None)
    if destination:
        adapted.save(destination, onnx)
    return adapted


def _consult_trial(bundle: SavedModel, mode: Mode, force: bool) -> bool:
    """Say how this kind of adaptation fared in `udg fit`. Returns whether it takes `force` to go on."""
    if (trial := bundle.description.trials.get(mode)) is None:
        notice(f"{NO_RECORD}, so nothing shows whether adapting helps. Compare the two bundles with `udg evaluate`.")
        return False
    if trial.is_harmful and not force:
        raise InputError(f"--{mode} did harm at held-out sites. {trial.sentence()} Pass --force to adapt all the same.")
    notice(trial.sentence())
    return trial.is_harmful


def _read_labels(bundle: SavedModel, samples: NewSamples, labels: Any) -> dict[str, Any]:
    if isinstance(labels, Mapping | pd.Series):
        labels = pd.DataFrame(list(labels.items()), columns=["id", "label"])
    source = labels if isinstance(labels, pd.DataFrame) else Path(labels)
    opened = samples.source
    return read_label_file(source, opened.listing.ids, bundle.classes, opened.reading, opened.row_keys())


def _answers(
    bundle: SavedModel, samples: NewSamples, fewest: int, labelled: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places of the samples that stand for the site, and the model's logits and features there."""
    is_wanted = np.array([name in labelled for name in samples.listing.ids])
    is_wanted[subsample(np.arange(len(is_wanted)), MOST_SAMPLES, "site")] = True
    answers = model_answers if bundle.model.members else _features_alone
    parts = list(answers(bundle, samples, is_wanted))
    if (count := sum(len(places) for places, *_ in parts)) < fewest:
        raise InputError(
            f"{samples.name} has {count} usable samples, {TOO_FEW} what it is like. Give {fewest} or more."
        )
    places, logits, features = map(np.concatenate, zip(*parts, strict=True))
    return places, logits, features


def _features_alone(
    bundle: SavedModel, samples: NewSamples, is_wanted: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """As `model_answers`, for a model that only embeds. Its one logit is always 0."""
    for places, chunk in placed_chunks(bundle, samples, is_wanted):
        is_kept = ~chunk.is_blank
        yield places[is_kept], np.zeros((is_kept.sum(), 1)), bundle.model.features(chunk.encoded)[is_kept]
