"""`udg fit` on a table in memory, leaving no file behind."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from udgcli.common.errors import InputError
from udgcli.common.files import scratch_state
from udgcli.deploy.assembly import bundle_from
from udgcli.deploy.bundle import Bundle
from udgcli.kinds.candidates import Request
from udgcli.kinds.defaults import with_defaults
from udgcli.kinds.tables.given import GivenTable, Labels
from udgcli.report.pages.card.card import Card
from udgcli.stages.fit import NOT_FOR_FIT, PROTOCOL, TRIAL_SITES, Options, candidates_for, search
from udgcli.stages.prepare import store_in_memory

SET_BY_THE_CALL = ("source", "dataset", "task", "classes", "label_column", "domain_column", "split_column")


@dataclass(frozen=True)
class Fit:
    """All that is kept. It holds no training row."""

    bundle: Bundle
    card_files: dict[str, str]
    notes: list[str]
    """What `udg fit` would have printed."""


def fit_table(frame: pd.DataFrame, labels: Labels, task: str, given: dict[str, Any], options: Options) -> Fit:
    """`given` holds the user's settings, under dotted keys."""
    if fixed := sorted(given.keys() & {*NOT_FOR_FIT, *SET_BY_THE_CALL}):
        raise InputError(f"`fit(X, y, groups)` is given the data, labels and sites, so `{fixed[0]}` does not apply.")
    settings = with_defaults(given | PROTOCOL | {"dataset": "table", "task": task})
    labelled = sum(map(bool, labels.texts))
    candidates = candidates_for(Request(settings, frozenset(given), len(frame), labelled, options.effort))
    source = GivenTable(frame, labels, settings)
    store = store_in_memory(source.as_given(settings), source)
    with ExitStack() as stack:
        folder = Path()
        if any(candidate.method for candidate in candidates):
            # Encoders are trained in a folder. It is new, so no earlier run can be mistaken for this store's.
            folder = stack.enter_context(scratch_state())
            store.meta.fingerprint = folder.name
        outcome = search(store, candidates, options, folder)
        bundle = bundle_from(outcome, TRIAL_SITES[options.effort])
        card = Card(bundle, outcome, "a table in memory", options.effort)
        return Fit(bundle, card.files(), [*store.meta.notices, *outcome.main.problem.notes, *card.lines()])
