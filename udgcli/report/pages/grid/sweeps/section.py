"""The report's part on DVC experiments: for each sweep a figure, a ranking and the choice in words."""

from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd

from udgcli.common.errors import some
from udgcli.common.text import counted
from udgcli.report.pages.grid.study import ROLE_NAMES, ROLES
from udgcli.report.pages.grid.sweeps.drawing import draw_sweep
from udgcli.report.pages.grid.sweeps.finder import Experiment, Experiments, Sweep, find_sweeps, varying
from udgcli.report.toolkit.blocks import NOTHING, Picture, Row, Section, Table
from udgcli.report.toolkit.measure import capital

MOST_SWEEPS = 12
_CHOOSERS = {"validation": "source validation", "cv": "cross-validation"}


@dataclass(frozen=True)
class SweepReport:
    section: Section
    finding: list[str]
    warnings: list[str]
    table: Table
    """Of every experiment."""
    scores: pd.DataFrame
    """The rows of experiments.csv."""


def report_sweeps(experiments: Experiments) -> SweepReport:
    metric = experiments.finished[0].metric
    finished = [_for_readers(each, experiments) for each in experiments.finished if each.metric == metric]
    sweeps, everything = find_sweeps(finished), Sweep(tuple(varying(finished)), finished, {})
    blocks: list[Table | Picture] = []
    finding, warnings, names = [], [], Counter[str]()
    for sweep in sweeps[:MOST_SWEEPS]:
        name = "-".join(("sweep", *sweep.keys))
        names[name] += 1
        if names[name] > 1:
            name += f"-{names[name]}"
        title = f"Sweep of {' and '.join(sweep.keys)}"
        if sum(other.keys == sweep.keys for other in sweeps) > 1:
            title += f" at {_spelt(sweep.fixed)}"
        blocks += [draw_sweep(sweep, name, title), _ranking(sweep, name, f"{title}, ranked")]
        finding += [sentence for method in sweep.methods if (sentence := _choice(sweep, method, title))]
    if not sweeps:
        finding.append(f"Among {counted(len(finished), 'experiment')}, no two differ in one setting alone.")
    if len(sweeps) > MOST_SWEEPS:
        warnings.append(f"Only {MOST_SWEEPS} of {len(sweeps)} sweeps are drawn. experiments.csv has every score.")
    if others := [f"{each.name} ({each.metric})" for each in experiments.finished if each.metric != metric]:
        warnings.append(
            f"Experiments that were not scored by {metric}, as the newest was, are left out: {some(others)}."
        )
    if experiments.unfinished:
        warnings.append(f"Experiments without scores are left out: {some(experiments.unfinished, 40)}.")
    table = _ranking(everything, "experiments", "Every experiment")
    rows = [
        {"experiment": each.name, **dict(zip(everything.keys, everything.place(each), strict=True)), "method": method}
        | {role: scores.get(role) for role in [*ROLE_NAMES, *everything.roles]}
        for each in experiments.finished
        if each.metric == metric
        for method, scores in each.scores.items()
    ]
    section = Section.of("sweeps", "Sweeps", *blocks, replace(table, is_folded=bool(sweeps)))
    return SweepReport(section, finding, warnings, table, pd.DataFrame(rows))


def _for_readers(experiment: Experiment, experiments: Experiments) -> Experiment:
    """`untrained` is no name for a control that is pretrained in some experiment."""
    if not any(_is_pretrained(each.settings) for each in experiments.finished):
        return experiment
    scores = {"backbone alone" if name == "untrained" else name: own for name, own in experiment.scores.items()}
    return replace(experiment, scores=scores)


def _is_pretrained(settings: dict[str, str]) -> bool:
    """Of DVC's values, as text."""
    is_asked = any(settings.get(key, "None") not in ("None", "False") for key in ("pretrained", "freeze"))
    return is_asked or "/" in settings.get("backbone", "")


def _spelt(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _ranked(sweep: Sweep, method: str, role: str) -> list[Experiment]:
    scored = [member for member in sweep.members if role in member.scores.get(method, {})]
    sign = sweep.measure.sign
    return sorted(scored, key=lambda member: -sign * member.scores[method][role])


def _chooser(sweep: Sweep) -> str:
    """The role that may pick a setting. Cross-validation stands in where there is no validation split."""
    return next((role for role in _CHOOSERS if role in sweep.roles), "validation")


def _choice(sweep: Sweep, method: str, title: str) -> str:
    def described(member: Experiment) -> str:
        ood = member.scores[method].get("ood")
        values = _spelt(dict(zip(sweep.keys, sweep.place(member), strict=True)))
        return values if ood is None else f"{values} (OOD {sweep.measure.named(ood)})"

    fair, oracle = _ranked(sweep, method, _chooser(sweep)), _ranked(sweep, method, "ood")
    if not fair and not oracle:
        return ""
    picks = f"picks {described(fair[0])}" if fair else "has no score"
    sentence = f"{title}: {_CHOOSERS[_chooser(sweep)]} {picks} for {method}"
    if oracle and oracle[:1] != fair[:1]:
        sentence += f"; an oracle that sees the target picks {described(oracle[0])}"
    return f"{sentence}."


def _ranking(sweep: Sweep, name: str, title: str) -> Table:
    rows, measure, roles, chooser = [], sweep.measure, sweep.roles, _chooser(sweep)
    for method in sweep.methods:
        ranked, oracle = _ranked(sweep, method, chooser), _ranked(sweep, method, "ood")
        for member in ranked + [each for each in sweep.members if method in each.scores and each not in ranked]:
            scores = member.scores[method]
            cells = [measure.number(scores[role]) if role in scores else NOTHING for role in roles]
            place = str(oracle.index(member) + 1) if member in oracle else NOTHING
            rows.append(Row([method, member.name, *sweep.place(member), *cells, place]))
    header = ["Method", "Experiment", *sweep.keys, *map(ROLES.__getitem__, roles), "Oracle rank"]
    notes = [f"Held at {_spelt(sweep.fixed)}."] if sweep.fixed else []
    order = f", ranked by {_CHOOSERS[chooser]}" if chooser in roles else ""
    caption = f"{capital(measure.label)}{order}. Ranking by OOD is an oracle: it has seen the target."
    return Table(
        name, title, caption, header, rows, 2 + len(sweep.keys), notes, is_grouped=True, is_folded=len(rows) > 12
    )
