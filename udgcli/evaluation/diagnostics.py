"""What the sources alone say about a feature layer."""

from typing import Any

import numpy as np

from udgcli.evaluation.linear import WITHOUT_VALIDATION, LinearFitter
from udgcli.evaluation.scores import balanced_accuracy
from udgcli.evaluation.subsets import subsample

SAMPLE = 4000
SPECTRUM_LENGTH = 64
COLLAPSED_SPREAD = 1e-3
COLLAPSED_SHARE = 0.98


def spectrum(features: np.ndarray) -> dict[str, Any]:
    """Of the centred features: effective rank (Roy and Vetterli), first over tenth singular value, and collapse."""
    values = np.asarray(features, np.float64)
    centred = values - values.mean(0)
    gram = centred.T @ centred if len(values) >= values.shape[1] else centred @ centred.T
    variances = np.linalg.eigvalsh(gram)[::-1].clip(min=0)
    total, singular = variances.sum(), np.sqrt(variances)
    if total <= COLLAPSED_SPREAD**2 * np.square(values).sum():
        return {"effective_rank": 0.0, "condition_number": None, "spectrum": [], "collapsed": True}
    shares = singular[singular > 1e-6 * singular[0]]
    shares = shares / shares.sum()
    return {
        "effective_rank": float(np.exp(-(shares * np.log(shares)).sum())),
        "condition_number": float(singular[0] / singular[9]) if len(shares) >= 10 else None,
        "spectrum": [float(f"{share:.4g}") for share in variances[:SPECTRUM_LENGTH] / total],
        "collapsed": bool(values.shape[1] > 1 and variances[0] > COLLAPSED_SHARE * total),
    }


def diagnose(fitter: LinearFitter, train: np.ndarray, validation: np.ndarray, domain: np.ndarray) -> dict[str, Any]:
    """The spectrum, and how well a linear probe tells the source domains apart (balanced, in percent)."""
    train, validation = subsample(train, SAMPLE, "diagnostics"), subsample(validation, SAMPLE, "diagnostics")
    found = spectrum(fitter.features[train]) | {"domain_accuracy": None, "domain_chance": None}
    if len(np.unique(domain[validation])) < 2:
        # Small sites have no validation rows, and many small sites are where this probe matters most.
        is_held_back = np.arange(len(train)) % 5 == 4
        train, validation = train[~is_held_back], train[is_held_back]
    domains, labels = np.unique(domain[train], return_inverse=True)
    if len(domains) > 1 and len(scored := np.unique(domain[validation])) > 1:
        probe = next(fitter.path(train, labels, [WITHOUT_VALIDATION]))
        predicted = domains[probe.predict(fitter.features, validation)]
        found |= {
            "domain_accuracy": balanced_accuracy(domain[validation], predicted),
            "domain_chance": 100 / len(scored),
        }
    return found
