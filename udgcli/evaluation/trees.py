"""scikit-learn's forests, turned into arrays.

A forest must not tell who was in its training data. Each tree therefore sees a random part of the rows, a leaf sums up
many of them, its value is rounded, and no count of rows is kept.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.evaluation.linear import CACHED_BYTES
from udgcli.evaluation.probes import TreesProbe
from udgcli.evaluation.subsets import subsample

TREES = 80
MOST_ROWS = 30_000
MOST_LEAF_VALUES = 4096
"""Of one tree. It bounds the size of a bundle."""
FEWEST_LEAVES, MOST_DEPTH = 256, 24
MOST_TRIED_COLUMNS = 40
ROWS_IN_A_TREE = 0.5
STEPS_IN_A_DEVIATION = 4


@dataclass(frozen=True)
class Tree:
    """The first node is the root."""

    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2), and negative for a leaf."""
    leaves: np.ndarray
    """(leaves, outputs), in the order of the nodes."""


def fit_trees(
    features: np.ndarray, rows: np.ndarray, truth: np.ndarray, seed: int, leaf_rows: int, balanced: bool = False
) -> TreesProbe:
    """Extremely randomised trees. `truth` (n,) holds classes from 0 to classes - 1, or floating-point values."""
    from sklearn.tree import ExtraTreeRegressor

    width, is_numbers = features.shape[1], truth.dtype.kind == "f"
    kept = subsample(np.arange(len(rows)), min(MOST_ROWS, CACHED_BYTES // (4 * width)), "trees")
    inputs = np.ascontiguousarray(features[rows[kept]], np.float32)
    if is_numbers:
        # scikit-learn takes a node of very little variance for pure, whatever the unit.
        centre, unit = truth.mean(), truth.std() or 1.0
        targets = (truth[kept, None] - centre) / unit
    else:
        # The squared error of these indicators is the Gini impurity, and a tree that misses a class keeps its column.
        targets = np.eye(truth.max() + 1)[truth[kept]]
    tried = max(math.isqrt(width), min(width if is_numbers else math.ceil(0.5 * width), MOST_TRIED_COLUMNS))
    most_leaves = max(FEWEST_LEAVES, MOST_LEAF_VALUES // targets.shape[1])
    leaf_rows, random, trees = max(leaf_rows, len(kept) // most_leaves), np.random.default_rng(seed), []
    for _ in range(TREES):
        drawn = random.permutation(len(kept))[: math.ceil(ROWS_IN_A_TREE * len(kept))]
        learner = ExtraTreeRegressor(
            max_depth=MOST_DEPTH, min_samples_leaf=leaf_rows, max_features=tried, random_state=random.integers(2**32)
        )
        trees.append(from_sklearn(learner.fit(inputs[drawn], targets[drawn], check_input=False).tree_))
    arrays = join_trees(trees)
    if is_numbers:
        arrays["leaves"] = coarse(arrays["leaves"]) * unit + centre
    else:
        # Half a vote for each class, so that none is impossible. Weighting rows would not move a pure leaf.
        weights = len(truth) / np.bincount(truth) if balanced else 1
        arrays["leaves"] = ((arrays["leaves"].round(2) + 0.5 / TREES) * weights).astype(np.float32)
    return TreesProbe(**arrays)


def from_sklearn(tree: Any) -> Tree:
    """From a fitted estimator's `tree_`."""
    children, values = np.column_stack([tree.children_left, tree.children_right]), tree.value[tree.children_left < 0]
    return Tree(tree.feature, tree.threshold, children, values.reshape(len(values), -1))


def coarse(values: np.ndarray) -> np.ndarray:
    """Rounded to a few steps for each standard deviation. The errors cancel over many trees."""
    step = values.std() / STEPS_IN_A_DEVIATION
    return values if step == 0 else (values / step).round() * step


def join_trees(trees: list[Tree]) -> dict[str, np.ndarray]:
    """The fields of a `TreesProbe`."""
    starts = np.cumsum([0, *(len(tree.children) for tree in trees)])[:-1]
    is_leaf = np.concatenate([tree.children[:, 0] < 0 for tree in trees])
    children = np.concatenate([tree.children + start for tree, start in zip(trees, starts, strict=True)])
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    depth, level = 0, starts
    while len(level := level[~is_leaf[level]]):
        depth, level = depth + 1, children[level].ravel()
    order = np.argsort(~is_leaf, kind="stable")
    place = np.argsort(order).astype(np.int32)
    exact = np.concatenate([tree.threshold for tree in trees])[order]
    # Rounded down, so that a float32 feature falls on the same side.
    rounded = exact.astype(np.float32)
    return {
        "roots": place[starts],
        "depth": np.array(depth),
        "column": np.concatenate([tree.column for tree in trees])[order].clip(min=0).astype(np.int32),
        "threshold": np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        "children": place[children[order]],
        "leaves": np.concatenate([tree.leaves for tree in trees]),
    }
