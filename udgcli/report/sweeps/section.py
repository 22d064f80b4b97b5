"""The report's part on DVC experiments: for each sweep a figure, a ranking and the choice in words."""

from collections import Counter
from dataclasses import dataclass, replace

import pandas as pd

from udgcli.common.errors import some
from udgcli.report.blocks import NOTHING, Picture, Row, Section, Table
from udgcli.report.study import ROLE_NAMES, counted
from udgcli.report.sweeps.drawing import draw_sweep
from udgcli.report.sweeps.finder import Experiment, Experiments, Sweep, find_sweeps, varying

MOST_SWEEPS = 12
CAPTION = "Accuracy (%), ranked by source validation. Ranking by OOD is an oracle: it has seen the target."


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
    finished = experiments.finished
    sweeps, everything = find_sweeps(finished), Sweep(tuple(varying(finished)), finished, {})
    blocks: list[Table | Picture] = []
    finding, warnings, names = [], [], Counter[str]()
    for sweep in sweeps[:MOST_SWEEPS]:
        name = "-".join(("sweep", *sweep.keys))
        names[name] += 1
        name += f"-{names[name]}" * (names[name] > 1)
        is_one_of_several = sum(other.keys == sweep.keys for other in sweeps) > 1
        title = f"Sweep of {' and '.join(sweep.keys)}" + f" at {_spelt(sweep.fixed)}" * is_one_of_several
        blocks += [draw_sweep(sweep, name, title), _ranking(sweep, name, f"{title}, ranked")]
        finding += [sentence for method in sweep.methods if (sentence := _choice(sweep, method, title))]
    if not sweeps:
        finding.append(f"Among {counted(len(finished), 'experiment')}, no two differ in one setting alone.")
    if len(sweeps) > MOST_SWEEPS:
        warnings.append(f"Only {MOST_SWEEPS} of {len(sweeps)} sweeps are drawn. experiments.csv has every score.")
    if experiments.unfinished:
        warnings.append(f"Experiments without scores are left out: {some(experiments.unfinished, 40)}.")
    table = _ranking(everything, "experiments", "Every experiment")
    rows = [
        {"experiment": each.name, **dict(zip(everything.keys, everything.place(each), strict=True)), "method": method}
        | {role: scores.get(role) for role in ROLE_NAMES}
        for each in finished
        for method, scores in each.scores.items()
    ]
    section = Section.of("sweeps", "Sweeps", *blocks, replace(table, is_folded=bool(sweeps)))
    return SweepReport(section, finding, warnings, table, pd.DataFrame(rows))


def _spelt(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _ranked(sweep: Sweep, method: str, role: str) -> list[Experiment]:
    scored = [member for member in sweep.members if role in member.scores.get(method, {})]
    return sorted(scored, key=lambda member: -member.scores[method][role])


def _choice(sweep: Sweep, method: str, title: str) -> str:
    def described(member: Experiment) -> str:
        ood = member.scores[method].get("ood")
        values = _spelt(dict(zip(sweep.keys, sweep.place(member), strict=True)))
        return values if ood is None else f"{values} (OOD {ood:.1f}%)"

    fair, oracle = _ranked(sweep, method, "validation"), _ranked(sweep, method, "ood")
    if not fair:
        return ""
    sentence = f"{title}: source validation picks {described(fair[0])} for {method}"
    if oracle and oracle[0] is not fair[0]:
        sentence += f"; an oracle that sees the target picks {described(oracle[0])}"
    return f"{sentence}."


def _ranking(sweep: Sweep, name: str, title: str) -> Table:
    rows = []
    for method in sweep.methods:
        ranked, oracle = _ranked(sweep, method, "validation"), _ranked(sweep, method, "ood")
        for member in ranked + [each for each in sweep.members if method in each.scores and each not in ranked]:
            scores = member.scores[method]
            cells = [f"{scores[role]:.1f}" if role in scores else NOTHING for role in ROLE_NAMES]
            place = str(oracle.index(member) + 1) if member in oracle else NOTHING
            rows.append(Row([method, member.name, *sweep.place(member), *cells, place]))
    header = ["Method", "Experiment", *sweep.keys, *ROLE_NAMES.values(), "Oracle rank"]
    notes = [f"Held at {_spelt(sweep.fixed)}."] if sweep.fixed else []
    return Table(
        name, title, CAPTION, header, rows, 2 + len(sweep.keys), notes, is_grouped=True, is_folded=len(rows) > 12
    )
