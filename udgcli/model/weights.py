"""The rule that weights members by their predictions at held-out sites. It knows nothing else of them."""

import numpy as np

ROUNDS = 12
EVEN_SHARE = 0.5
# A member shares in the even half unless it is both this much worse than the best, and clearly so.
TOLERANCE, STANDARD_ERRORS = 0.15, 2


def weigh(outputs: np.ndarray, truth: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Weights (members,) that sum to 1, from log-probabilities (members, n, classes) or values (members, n).

    Half of the weight is chosen greedily (Caruana et al., 2004). That is noisy with few sites, so the other half is
    shared evenly among the members that do about as well as the best. The loss is Brier's, or the absolute error.
    """
    # Between counting every row and counting every site the same: a small site's mean is noisy.
    _, site, sizes = np.unique(sites, return_inverse=True, return_counts=True)
    row_weights = sizes[site] ** -0.5 / (sizes**0.5).sum()
    if outputs.ndim == 2:
        errors = outputs - truth
        is_close, greedy = _are_close_to_best(_losses(errors), row_weights), _greedy(errors, row_weights)
    else:
        indicators = (truth[:, None] == np.arange(outputs.shape[2])).astype(np.float32)
        errors, guess = np.exp(outputs, dtype=np.float32) - indicators, row_weights @ indicators - indicators
        is_close = _are_close_to_best(_losses(errors), row_weights)
        # Where labels are hard to predict, a member that knows nothing would pass for close, and would be chosen only
        # to damp the others. A constant guess takes that part here, and the temperature does so later.
        knows_something = _losses(errors) @ row_weights < _losses(guess[None]) @ row_weights
        if (is_close & knows_something).any():
            is_close &= knows_something
        greedy = _greedy(np.concatenate([errors, guess[None]]), row_weights)[:-1]
    weights = EVEN_SHARE * is_close / is_close.sum() + (1 - EVEN_SHARE) * greedy
    return weights / weights.sum()


def _losses(errors: np.ndarray) -> np.ndarray:
    """(members, n)"""
    return np.abs(errors) if errors.ndim == 2 else np.einsum("mnc,mnc->mn", errors, errors)


def _greedy(errors: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Each round adds the member that helps the mean most, and may add one again."""
    total, counts = np.zeros_like(errors[0]), np.zeros(len(errors))
    for _ in range(ROUNDS):
        best = (_losses(total + errors) @ row_weights).argmin()
        total += errors[best]
        counts[best] += 1
    return counts / ROUNDS


def _are_close_to_best(losses: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    means = losses @ row_weights
    excess = losses - losses[means.argmin()]
    mean_excess = excess @ row_weights
    noise = np.sqrt(np.square(excess - mean_excess[:, None]) @ np.square(row_weights))
    return mean_excess <= np.maximum(TOLERANCE * means.min(), STANDARD_ERRORS * noise)
