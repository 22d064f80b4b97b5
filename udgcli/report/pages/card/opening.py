"""The card's first words: what the model predicts, and how well beside a constant guess."""

from udgcli.common.errors import some
from udgcli.deploy.saved import SavedModel
from udgcli.evaluation.metrics import Metric, plain_number
from udgcli.model.comparison import Comparison

MOST_NAMED_CLASSES = 8
_MEANINGS = {
    "balanced_accuracy": "Balanced accuracy is the share of each class that is found, averaged over the classes.",
    "auroc": "AUROC is the chance that a sample of a class gets a higher probability of it than another sample does.",
}


def label_name(bundle: SavedModel) -> str:
    """As it stands in a sentence."""
    if column := bundle.description.reading.get("label_column"):
        return f"'{column}'"
    if len(bundle.classes) == 2:
        return " or ".join(f"'{name}'" for name in bundle.classes)
    return f"one of {len(bundle.classes):,} classes" if bundle.classes else "a number"


def finding(bundle: SavedModel, comparison: Comparison | None) -> list[str]:
    """The first sentence is the headline."""
    expected, label = bundle.description.expected, label_name(bundle)
    if not bundle.model.members:
        return ["This model embeds but cannot predict, for lack of labels."]
    if expected is None or comparison is None:
        sentences = [f"This model predicts {label}, but had too few labels to be scored."]
        sentences.append("Label two of each class or more." if bundle.classes else "Label more samples.")
    elif expected.score is None or expected.constant is None:
        sentences = [f"This model predicts {label}, but there is no expected score."]
        sentences.append(expected.reason or "The held-out samples do not allow one in this metric.")
    else:
        sentences = _verdict(comparison, label, expected.score, expected.constant)
    return sentences + _answers(bundle)


def _verdict(comparison: Comparison, label: str, score: float, constant: float) -> list[str]:
    held_out, sites = comparison.held_out, comparison.sites
    metric = held_out.problem.metric
    place = "at a new site" if held_out.is_by_site else "on new samples"
    guess, how_well = f"always answering {held_out.constant.title}", _how_well(metric, score)
    lead = f"This model predicts {label} {place} {how_well}, against {metric.format(constant)} for a constant guess"
    if comparison.is_better:
        sentences = [f"{lead}.", f"The best constant guess is {guess}."]
    elif comparison.is_ahead:
        sentences = [
            f"{lead}, but it is not clearly ahead at every site.",
            f"The sites differ so much that the next one may do as well by {guess}.",
        ]
    else:
        sentences = [
            f"This model is no better than a constant guess {place}.",
            f"It predicts {label} {how_well}, and {guess} gives {metric.format(constant)}.",
        ]
        if metric.sign * (score - constant) > 0:
            sentences[-1] += " That difference is within the noise."
    if len(sites) > 1:
        worst = min(sites, key=lambda site: metric.sign * site.score)
        sentences[-1] += (
            f" The model beat that guess at {(comparison.gains > 0).sum():,} of {len(sites):,} sites that it had not "
            f"seen, and did worst at {worst.name}, with {metric.format(worst.score)}."
        )
    return sentences + ([_MEANINGS[metric.name]] if metric.name in _MEANINGS else [])


def _how_well(metric: Metric, score: float) -> str:
    if metric.name == "mae":
        return f"with an average error of {metric.format(score)}"
    article = "an" if metric.title[0] in "aAR" else "a"
    return f"with {article} {metric.title} of {metric.format(score)}"


def _answers(bundle: SavedModel) -> list[str]:
    """What an answer looks like."""
    calibration, classes = bundle.model.calibration, bundle.classes
    if not classes:
        if calibration.margin is None:
            return []
        return [f"Each prediction comes with a 90% interval, which is usually ± {plain_number(calibration.margin)}."]
    names = [f"'{name}'" for name in classes]
    if len(names) == 2:
        sentences = [f"It answers {names[0]} or {names[1]}, with a probability."]
    else:
        listed = some(names, MOST_NAMED_CLASSES)
        sentences = [f"It gives a probability to each of {len(names):,} classes: {listed}."]
    if calibration.shift:
        sentences[0] += (
            " The probabilities follow the classes' true rates. So that each class counts the same, the label is the "
            "class whose probability lies furthest above its rate."
        )
    return sentences
