"""A model's outputs as the columns that `udg predict` writes."""

import numpy as np

from udgcli.common.errors import InputError
from udgcli.evaluation.metrics import predicted
from udgcli.model.model import Encoded, Model


def answer_columns(
    model: Model, encoded: Encoded, probabilities: bool = False, threshold: float | None = None
) -> dict[str, np.ndarray]:
    """`label`, `confidence` and perhaps `p_<class>`, or else `value`, `low` and `high`.

    With a `threshold`, the second of two classes is the answer from that probability up.
    """
    outputs, classes = model.outputs(encoded), model.classes
    if not classes:
        if probabilities or threshold is not None:
            raise InputError("This model predicts a number, so it has no probabilities or threshold. Leave them out.")
        low, high = model.calibration.interval(outputs, model.features(encoded))
        return {"value": outputs, "low": low, "high": high}
    shares, chosen = np.exp(outputs), predicted(outputs, model.calibration.shift)
    if threshold is not None:
        if len(classes) != 2:
            raise InputError(f"A threshold needs two classes, and this model has {len(classes)}. Leave it out.")
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is a probability, so it cannot be {threshold}. Give 0 to 1.")
        chosen = (shares[:, 1] >= threshold).astype(int)
    columns = {"label": np.array(classes, object)[chosen], "confidence": shares[np.arange(len(chosen)), chosen]}
    if probabilities:
        columns |= {f"p_{name}": shares[:, place] for place, name in enumerate(classes)}
    return columns
