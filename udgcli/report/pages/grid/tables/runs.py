"""What needs no target: how variants differ, the diagnostics, the discovered domains and the cost of training."""

from collections.abc import Iterable

import numpy as np

from udgcli.report.pages.grid.fairness import budget, network
from udgcli.report.pages.grid.study import RunResult, Study
from udgcli.report.toolkit.blocks import NOTHING, Row, Table
from udgcli.settings.rendering import yaml_value
from udgcli.settings.schema import flatten

_IN_OTHER_COLUMNS = ("method", "backbone", "pretrained", "input_size", "freeze", "features", "probe")


def _mean(values: Iterable[float | None], spec: str = ",.1f") -> str:
    known = [value for value in values if value is not None]
    return format(np.mean(known), spec) if known else NOTHING


def _by_method(study: Study) -> dict[str, list[RunResult]]:
    return {method: [run for run in study.runs if run.method == method] for method in study.methods}


def variants_table(study: Study) -> Table | None:
    """Every method, where any of them is a variant."""
    variants, rows = study.settings.variants, []
    if not variants.keys() & set(study.methods):
        return None
    for method, runs in _by_method(study).items():
        run, own = runs[0], flatten({"variants": {method: variants.get(method, {})}})
        values = {key.removeprefix(f"variants.{method}."): value for key, value in own.items()}
        changes = [f"{key}: {yaml_value(value)}" for key, value in values.items() if key not in _IN_OTHER_COLUMNS]
        cells = [
            "control" if run.is_control and run.backbone else run.base,
            network(study, run),
            f"{study.task.probe_title(run.headline['probe'])} on {run.layer}",
            _mean(map(budget, runs), ",.0f"),
            ", ".join(changes),
        ]
        rows.append(Row([method, *(cell or NOTHING for cell in cells)]))
    caption = "The budget is steps x batch. Only methods with one network, budget and amount of labels compare fairly."
    header = ["Name", "Method", "Network", "Probe", "Budget", "Own settings"]
    return Table("variants", "How the variants differ", caption, header, rows, len(header))


def diagnostics_table(study: Study) -> Table:
    rows = []
    for method, runs in _by_method(study).items():
        for layer in filter(runs[0].probed.diagnostics.__contains__, runs[0].layers):
            found = [run.probed.diagnostics[layer] for run in runs]
            measures = ("effective_rank", "condition_number", "domain_accuracy", "domain_chance")
            rows.append(
                Row([method, layer, *(_mean(getattr(each, measure) for each in found) for measure in measures)])
            )
    caption = (
        "On the sources alone, as means over a method's runs. A low effective rank means that few directions are in "
        "use. The domain probe (balanced accuracy, %) is near chance where a layer hides the domain."
    )
    header = ["Method", "Layer", "Effective rank", "Condition", "Domain probe", "Chance"]
    title, is_folded = "Diagnostics", len(rows) > 20
    return Table("diagnostics", title, caption, header, rows, 2, is_grouped=True, is_folded=is_folded)


def discovery_table(study: Study) -> Table:
    rows = []
    for method, runs in _by_method(study).items():
        if found := [run.trained.discovery for run in runs if run.trained.discovery]:
            measures = ("outlier_share", "adjusted_rand_index", "normalized_mutual_information")
            sizes = ", ".join(map(str, found[0].sizes))
            rows.append(
                Row([method, sizes, *(_mean((getattr(each, key) for each in found), ".2f") for key in measures)])
            )
    caption = "Agreement with the data's own domains, which the method never saw: 1 is perfect, and 0 is none."
    header = ["Method", "Sizes in the first run", "Outlier fraction", "Adjusted Rand index", "Mutual information"]
    return Table("discovery", "Discovered domains", caption, header, rows, 2)


def cost_table(study: Study) -> Table:
    rows, machines = [], set()
    for method, runs in _by_method(study).items():
        if records := [run.trained for run in runs if run.trained.settings.steps]:
            machines |= {record.hardware for record in records}
            cells = [
                _mean((record.settings.steps for record in records), ",.0f"),
                _mean((record.settings.batch_size for record in records), ",.0f"),
                _mean(record.seconds for record in records),
                _mean((record.samples_per_second for record in records), ",.0f"),
            ]
            rows.append(Row([method, network(study, runs[0]), str(len(records)), *cells]))
    caption = f"Pretraining alone, as the mean of one run, on {'; '.join(sorted(machines))}."
    if any(run.is_frozen for run in study.runs):
        caption += " A frozen backbone's one pass is not counted."
    header = ["Method", "Backbone", "Runs", "Steps", "Batch", "Seconds", "Samples a second"]
    return Table("cost", "Training cost", caption, header, rows, 2)
