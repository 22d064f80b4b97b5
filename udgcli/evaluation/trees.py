"""scikit-learn's forests, turned into arrays.

No leaf stands for a single row, no count of rows is kept, and a threshold lies between two rows' values.
"""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from udgcli.evaluation.linear import CACHED_BYTES
from udgcli.evaluation.probes import TreesProbe
from udgcli.evaluation.subsets import thin

TREES = 200
MOST_ROWS = 30_000
MOST_LEAF_VALUES = 4096
"""Of one tree. It bounds the size of a bundle."""
FEWEST_LEAVES = 256
MOST_TRIED_COLUMNS = 40


def fit_trees(
    features: np.ndarray, rows: np.ndarray, truth: np.ndarray, seed: int, leaf_rows: int, balanced: bool = False
) -> TreesProbe:
    """Extremely randomised trees, of which half give way to a random forest for classes.

    `truth` (n,) holds classes from 0 to classes - 1, or floating-point values.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier

    width, is_numbers = features.shape[1], truth.dtype.kind == "f"
    kept = thin(np.arange(len(rows)), min(MOST_ROWS, CACHED_BYTES // (4 * width)), "trees")
    tried = max(math.isqrt(width), min(width if is_numbers else int(0.3 * width), MOST_TRIED_COLUMNS))
    if is_numbers:
        outputs, forests = 1, [ExtraTreesRegressor(TREES, max_features=tried)]
    else:
        # Every class stays.
        kept, outputs = np.union1d(kept, np.unique(truth, return_index=True)[1]), int(truth.max()) + 1
        forests = [ExtraTreesClassifier(TREES // 2, max_features=tried), RandomForestClassifier(TREES // 2)]
    most_leaves, inputs, truth = max(FEWEST_LEAVES, MOST_LEAF_VALUES // outputs), features[rows[kept]], truth[kept]
    # scikit-learn takes a node of very little variance for pure, whatever the unit.
    centre, unit = (truth.mean(), truth.std() or 1.0) if is_numbers else (0, 1)
    for forest in forests:
        forest.set_params(random_state=seed % 2**32, min_samples_leaf=leaf_rows, max_leaf_nodes=most_leaves)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # That few rows a class look like numbers.
            forest.fit(inputs, (truth - centre) / unit if is_numbers else truth)
    probe = from_trees([estimator.tree_ for forest in forests for estimator in forest.estimators_])
    if is_numbers:
        return replace(probe, leaves=(probe.leaves * unit + centre).astype(np.float32))
    # Half a vote for each class, so that none is impossible. Weighting rows would not move a pure leaf.
    weights = len(truth) / np.bincount(truth) if balanced else 1
    return replace(probe, leaves=((probe.leaves + 0.5 / TREES) * weights).astype(np.float32))


def from_trees(trees: list[Any]) -> TreesProbe:
    """The arrays of fitted scikit-learn trees, each an estimator's `tree_`."""
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    is_leaf = np.concatenate([tree.children_left < 0 for tree in trees])
    children = np.concatenate(
        [np.c_[tree.children_left, tree.children_right] + start for tree, start in zip(trees, starts, strict=True)]
    )
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    order = np.argsort(~is_leaf, kind="stable")
    place = np.argsort(order).astype(np.int32)
    exact = np.concatenate([tree.threshold for tree in trees])[order]
    # Rounded down, so that a float32 feature falls on the same side.
    rounded = exact.astype(np.float32)
    return TreesProbe(
        roots=place[starts],
        depth=np.array(max(tree.max_depth for tree in trees)),
        column=np.concatenate([tree.feature for tree in trees])[order].clip(min=0).astype(np.int32),
        threshold=np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        children=place[children[order]],
        leaves=np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees]).astype(np.float32),
    )
