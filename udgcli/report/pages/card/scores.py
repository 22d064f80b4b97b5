"""How the model did on labels that it had not seen."""

import numpy as np

from udgcli.evaluation.metrics import plain_number, predicted
from udgcli.model.comparison import MOST_INTERVALS, Comparison
from udgcli.model.expectation import FEWEST_SAMPLES, Expectation
from udgcli.model.held_out import HeldOut
from udgcli.report.toolkit.blocks import NOTHING, Row, Table
from udgcli.report.toolkit.charts import Axis, Estimate, Forest, Line, Panel, Plots
from udgcli.report.toolkit.measure import Measure, capital

MOST_BINS, MOST_OPEN_ROWS = 10, 12


def forest(comparison: Comparison, expected: Expectation) -> Forest | None:
    metric = comparison.held_out.problem.metric
    shown = [site for site in comparison.sites[:MOST_INTERVALS] if site.labels >= FEWEST_SAMPLES]
    if not shown:
        return None
    measure = Measure.of(metric, [site.score for site in shown])

    def text(score: float) -> str:
        return f"{score:,.{measure.decimals}f}{metric.unit}"

    rows = [
        Estimate(site.name, site.score, text(site.score), site.interval, [site.constant])
        for site in sorted(shown, key=lambda site: -metric.sign * site.score)
    ]
    if len(rows) > 1 and expected.score is not None and expected.constant is not None:
        name = f"Mean of all {len(comparison.sites):,}"
        rows.append(Estimate(name, expected.score, text(expected.score), None, [expected.constant], is_summary=True))
    values = [value for row in rows for value in (row.value, *row.others, *(row.interval or ()))]
    if expected.is_by_site:
        title, caption = "At sites that it had not seen", "Each site was scored by a model made without it."
    else:
        title, caption = "On samples that it had not seen", "Each sample was scored by a model made without it."
    caption += " A line is the 95% interval over the labelled samples."
    if len(comparison.sites) > len(shown):
        caption += f" The {len(shown)} largest of {len(comparison.sites):,} sites are shown."
    axis = Axis.around(capital(measure.label), values)
    return Forest(title, caption, axis, rows, "The model", "A constant guess")


def agreement(held_out: HeldOut, label: str) -> Plots | None:
    """Predictions against what was true, in bins."""
    if len(held_out.rows) < 2 * FEWEST_SAMPLES:
        return None
    return _calibration(held_out) if held_out.problem.classes else _true_against_predicted(held_out, label)


def _bins(values: np.ndarray) -> list[np.ndarray]:
    count = int(np.clip(len(values) // (3 * FEWEST_SAMPLES), 2, MOST_BINS))
    return np.array_split(np.argsort(values, kind="stable"), count)


def _calibration(held_out: HeldOut) -> Plots:
    from udgcli.evaluation.statistics import sampling_interval

    classes, shares = held_out.problem.classes, np.exp(held_out.answers)
    if len(classes) == 2:
        chosen = np.ones(len(shares), int)
        across, up = f"Predicted probability of '{classes[1]}'", f"Share that truly were '{classes[1]}'"
    else:
        chosen = predicted(held_out.answers, held_out.calibration.shift)
        across, up = "The model's confidence in its label", "Share of those labels that were right"
    stated, came_true = 100 * shares[np.arange(len(shares)), chosen], 100 * (held_out.truth == chosen)
    bins = _bins(stated)
    points = [(stated[rows].mean(), came_true[rows].mean()) for rows in bins]
    intervals = [sampling_interval(came_true[rows].mean(), len(rows)) for rows in bins]
    # A rare class's points would huddle in a corner of the whole square.
    ends = [0, max(np.max(points), np.max(intervals))]
    panel = Panel(Axis.around(across, ends, "%"), Axis.around(up, ends, "%"), [Line("", points, intervals)], True)
    caption = (
        f"Each point sums up about {len(bins[0]):,} held-out samples, with its 95% interval. On the dashed line, a "
        "probability means what it says."
    )
    return Plots("Can its probabilities be trusted?", caption, [panel])


def _true_against_predicted(held_out: HeldOut, label: str) -> Plots:
    truth, answers, bins = held_out.truth, held_out.answers, _bins(held_out.answers)
    points = [(answers[rows].mean(), truth[rows].mean()) for rows in bins]
    # Quantiles would be single samples' labels.
    spreads = np.array([truth[rows].mean() + truth[rows].std() * np.array([-1, 1]) for rows in bins])
    spreads = held_out.calibration.floored(spreads)
    ends = [*np.ravel(points), *spreads.ravel()]
    across, up = Axis.around("Predicted value", ends), Axis.around(f"True value of {label}", ends)
    caption = (
        f"Each point is the mean of about {len(bins[0]):,} held-out samples with like predictions, and its bar reaches "
        "one standard deviation each way. On the dashed line, predictions are right on average."
    )
    line = Line("", points, [(low, high) for low, high in spreads])
    return Plots("Predicted against true", caption, [Panel(across, up, [line], True)])


def outcome_table(held_out: HeldOut) -> Table:
    """The errors in the terms of one sample."""
    return _class_table(held_out) if held_out.problem.classes else _error_table(held_out)


def _error_table(held_out: HeldOut) -> Table:
    truth, rows = held_out.truth, []
    errors = [np.abs(truth - answers) for answers in (held_out.answers, held_out.constant.answers(len(truth)))]
    if len(truth) >= 2 * FEWEST_SAMPLES:
        for reach in sorted({float(f"{factor * errors[0].mean():.0e}") for factor in (0.25, 0.5, 1, 2, 4)}):
            rows.append(Row([f"± {plain_number(reach)}", *(f"{(own <= reach).mean():.0%}" for own in errors)]))
    caption = "The share of all held-out samples whose prediction lay this close to the true value."
    return Table("errors", "How close it comes", caption, ["Within", "The model", "A constant guess"], rows)


def _class_table(held_out: HeldOut) -> Table:
    truth, rows = held_out.truth, []
    chosen = predicted(held_out.answers, held_out.calibration.shift)
    for code, name in enumerate(held_out.problem.classes):
        found, right = chosen[truth == code] == code, truth[chosen == code] == code
        shares = [f"{hits.mean():.0%}" if len(hits) >= FEWEST_SAMPLES else NOTHING for hits in (found, right)]
        rows.append(Row([name, f"{len(found):,}", *shares]))
    caption = (
        "Over all held-out samples. Found is the share of a class that got its label (sensitivity). Right is the share "
        "of that label's predictions that were true (predictive value)."
    )
    header = ["Class", "Samples", "Found", "Right"]
    return Table("classes", "Each class", caption, header, rows, is_folded=len(rows) > MOST_OPEN_ROWS)


def short_site_table(comparison: Comparison) -> Table | None:
    """The largest sites' scores."""
    metric, sites = comparison.held_out.problem.metric, comparison.sites
    if len(sites) < 2:
        return None
    rows = [Row([site.name, metric.format(site.score), metric.format(site.constant)]) for site in sites]
    if len(rows) > MOST_OPEN_ROWS:
        rows = [*rows[: MOST_OPEN_ROWS - 1], Row([f"and {len(rows) - MOST_OPEN_ROWS + 1:,} more", "", ""])]
    return Table("sites", "", "", ["Held-out site", capital(metric.title), "A constant guess"], rows)


def site_table(comparison: Comparison, expected: Expectation) -> Table:
    problem, rows = comparison.held_out.problem, []
    metric, compared = problem.metric, {site.name: site for site in comparison.sites}
    others = [each for each in problem.task.metrics if each is not metric]
    for name, scores in expected.sites.items():
        site = compared.get(name)
        interval = " to ".join(map(metric.format, site.interval)) if site and site.interval else NOTHING
        own = [metric.format(scores[metric.name]), interval, metric.format(site.constant if site else None)]
        rows.append(Row([name, *own, *(each.format(scores[each.name]) for each in others)]))
    header = ["Held-out site", capital(metric.title), "95% interval", "A constant guess"]
    header += [capital(each.title) for each in others]
    caption = f"Sites of under {FEWEST_SAMPLES} labels are scored together."
    return Table("sites", "Every score at every site", caption, header, rows, is_folded=True)


def member_table(held_out: HeldOut) -> Table:
    metric = held_out.problem.metric
    rows = [
        Row([name, f"{weight:.0%}" if weight else NOTHING, metric.format(held_out.score(outputs))])
        for name, weight, outputs in zip(held_out.members, held_out.weights, held_out.outputs, strict=True)
    ]
    caption = "The model is the weighted mean of these. Each score is that member's alone, on held-out samples."
    return Table("members", "Its members", caption, ["Member", "Weight", capital(metric.title)], rows, is_folded=True)
