"""What a bundle holds, what it was made from, and how it adapts."""

import numpy as np

from udgcli.common.errors import some
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.summary import site_members
from udgcli.evaluation.metrics import METRICS, plain_number
from udgcli.kinds import kind_named
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.extractors import EncoderExtractor
from udgcli.model.problem import Problem
from udgcli.report.toolkit.blocks import NOTHING, Row, Statements, Table

MOST_CLASS_COLUMNS = 12


def holdings(bundle: SavedModel) -> Statements:
    description, names = bundle.description, ["the sites"]
    if bundle.classes:
        names.append("the classes")
    if description.columns:
        names.append("the columns and their categories")
    summaries = "means and covariances"
    if bundle.summary and bundle.summary.histograms:
        summaries = "means, covariances and the columns' quantiles"
    statements = [
        "It holds the model's fitted weights, and how to read new samples, with the names of any columns or channels. "
        "It needs no network connection.",
        f"It holds the names of {', of '.join(names)}, and counts of samples and labels.",
        f"It holds this card's scores and pictures, and summaries of the training sites: {summaries}. Each sums up "
        f"{FEWEST_SAMPLES} samples or more.",
        "It holds no training sample, and no sample's id or file name.",
        "udg gives no formal privacy, such as differential privacy. Any fitted weights say something about the data "
        "behind them, so share a bundle only where you may share such statistics.",
    ]
    return Statements("What the bundle holds", statements)


def trial_table(bundle: SavedModel) -> Table:
    rows, notes = [], []
    for mode, trial in bundle.description.trials.items():
        verdict = "not tried"
        if trial.sites:
            verdict = "declined without --force" if trial.is_harmful else "accepted"
        scores = map(METRICS[trial.metric].format, trial.means if trial.sites else (None, None))
        rows.append(Row([f"udg adapt --{mode}", verdict, *scores]))
        notes.append(f"--{mode}: {trial.sentence()}")
    caption = "Each was made on half of a held-out site, and scored on the other half."
    header = ["Command", "Status", "Before", "After"]
    return Table("adapting", "Adapting to a new site", caption, header, rows, 2, notes, is_folded=True)


def data_table(problem: Problem, subject: str) -> Table:
    meta, rows = problem.store.meta, []
    shown = problem.classes if len(problem.classes) <= MOST_CLASS_COLUMNS else []
    for name, own in site_members(problem.store, np.arange(len(problem.truth))).items():
        labels = problem.truth[own[problem.is_labelled[own]]]
        counts = [NOTHING] * len(shown)
        if len(labels) >= FEWEST_SAMPLES:
            counts = [f"{(labels == code).sum():,}" for code in range(len(shown))]
        rows.append(Row([name, f"{len(own):,}", f"{len(labels):,}", *counts]))
    notes = []
    if (cells := kind_named(meta.kind).cells(problem.store.samples[:1])) is not None:
        title = "Columns" if list(cells.shape[1:]) == meta.shape else "Other columns, read with each sample"
        notes.append(f"{title}: {some((column.name for column in meta.columns[: cells.shape[1]]), 40)}.")
    if shown != problem.classes:
        notes.append(f"Classes: {some(problem.classes, 100)}.")
    header = ["Site", "Samples", "Labelled", *shown]
    return Table("data", "Training data", f"From {subject}.", header, rows, 1, notes, is_folded=True)


def making_table(bundle: SavedModel) -> Table:
    model, origin = bundle.model, bundle.description.origin
    facts, versions = [], dict(origin.versions)
    for extractor in model.extractors.values():
        if not isinstance(extractor, EncoderExtractor) or extractor.reads:
            continue
        spec = extractor.encoder.spec.first
        if not (base := spec.published):
            facts.append(("Network", spec.backbone))
            continue
        facts += [
            ("Network", f"{base.name}, pretrained and {'frozen' if spec.weights_hash else 'trained further'}"),
            ("Its revision", base.revision or NOTHING),
            ("Its licence", base.licence or "not stated: see its own model card"),
        ]
        versions[base.library] = base.library_version
    facts = list(dict.fromkeys(facts)) or [("Network", "none: the members read the inputs themselves")]
    calibration = model.calibration
    if calibration.margin is not None:
        facts.append(("90% interval", f"usually ± {plain_number(calibration.margin)}, from {calibration.origin}"))
    elif calibration.origin:
        facts.append(("Confidence", f"temperature {calibration.temperature:.2f}, from {calibration.origin}"))
    facts.append(("Seed", str(origin.seed)))
    facts.append(("Versions", ", ".join(f"{name} {number}" for name, number in versions.items())))
    caption = "bundle.json records the rest."
    rows = [Row(list(fact)) for fact in facts]
    return Table("model", "How it was made", caption, ["Part", "Description"], rows, 2, is_folded=True)
