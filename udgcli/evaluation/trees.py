"""scikit-learn's extremely randomised trees, turned into arrays.

Their thresholds are drawn at random, so none is a sample's own value, and no count of rows is kept.
"""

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
MOST_TRIED_COLUMNS = 32
ROWS_IN_A_MEAN = 5
"""A leaf of fewer rows would give away their labels."""


def fit_trees(
    features: np.ndarray, rows: np.ndarray, truth: np.ndarray, seed: int, balanced: bool = False
) -> TreesProbe:
    """`truth` (n,) holds classes from 0 to classes - 1, or floating-point values."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    width, is_numbers = features.shape[1], truth.dtype.kind == "f"
    kept = thin(np.arange(len(rows)), min(MOST_ROWS, CACHED_BYTES // (4 * width)), "trees")
    if is_numbers:
        outputs, considered = 1, min(width, MOST_TRIED_COLUMNS)
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=ROWS_IN_A_MEAN, max_features=considered)
    else:
        # Every class stays.
        kept = np.union1d(kept, np.unique(truth, return_index=True)[1])
        outputs, forest = int(truth.max()) + 1, ExtraTreesClassifier(TREES)
    most_leaves = max(FEWEST_LEAVES, MOST_LEAF_VALUES // outputs)
    forest.set_params(random_state=seed % 2**32, max_leaf_nodes=most_leaves if len(kept) > most_leaves else None)
    probe = from_forest(forest.fit(features[rows[kept]], truth[kept]))
    if not is_numbers:
        # Half a vote for each class, so that none is impossible. Weighting rows would not move a pure leaf.
        probe.leaves[:] += 0.5 / TREES
        if balanced:
            probe.leaves[:] *= len(kept) / np.bincount(truth[kept])
    return probe


def from_forest(forest: Any) -> TreesProbe:
    """The arrays of a fitted scikit-learn forest."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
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
