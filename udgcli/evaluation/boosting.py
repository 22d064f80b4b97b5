"""LightGBM's boosted trees, turned into arrays, so that predicting needs neither LightGBM nor a pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.evaluation.probes import BoostedProbe
from udgcli.evaluation.trees import Tree, coarse, join_trees

ROUNDS = 200
ROWS_IN_A_ROUND, COLUMNS_IN_A_TREE = 0.5, 0.5
MOST_DEPTH = 10


@dataclass(frozen=True)
class Boosting:
    """The size of the trees, and of each one's step."""

    leaves: int
    rate: float
    has_random_cuts: bool = False

    @classmethod
    def shallow(cls, rows: int) -> "Boosting":
        """For labels that few columns decide, each mostly by itself."""
        return cls(leaves=4, rate=0.04 if rows < 3000 else 0.1)

    @classmethod
    def deep(cls, rows: int) -> "Boosting":
        """For columns that interact. Random cuts smooth a small table's fit, and would only slow a large one's."""
        if rows < 3000:
            return cls(leaves=16, rate=0.05, has_random_cuts=True)
        return cls(leaves=31 if rows < 50_000 else 63, rate=0.06 if rows < 50_000 else 0.1)


def fit_boosting(inputs: np.ndarray, truth: np.ndarray, size: Boosting, seed: int, leaf_rows: int) -> BoostedProbe:
    """`truth` (n,) holds classes from 0 to classes - 1, or floating-point values."""
    import lightgbm

    options: dict[str, Any] = {
        "num_leaves": size.leaves,
        "learning_rate": size.rate,
        "extra_trees": size.has_random_cuts,
        "max_depth": MOST_DEPTH,
        "min_data_in_leaf": max(leaf_rows, min(20, len(truth) // 50)),
        "bagging_fraction": ROWS_IN_A_ROUND,
        "bagging_freq": 1,
        "feature_fraction": COLUMNS_IN_A_TREE if inputs.shape[1] > 4 else 1,
        "lambda_l2": 1,
        "max_bin": 63 if len(truth) < 10_000 else 255,
        "use_missing": False,
        "boost_from_average": False,
        "force_col_wise": True,
        # Several members are fitted side by side, and one thread each gives the same trees on any machine.
        "num_threads": 1,
        "seed": seed % 2**31,
        "verbosity": -1,
    }
    if truth.dtype.kind == "f":
        start, unit = np.array([truth.mean()]), float(truth.std()) or 1.0
        # A few wild labels must not draw the trees away from the many.
        options |= {"objective": "huber", "alpha": 0.8}
        data = lightgbm.Dataset(inputs, (truth - start) / unit)
    else:
        start, unit = np.log(np.bincount(truth) / len(truth)), 1.0
        if len(start) == 2:
            options["objective"], first_scores = "binary", np.full(len(truth), start[1] - start[0])
        else:
            options["objective"], first_scores = "multiclass", np.tile(start, (len(truth), 1))
            options["num_class"] = len(start)
        data = lightgbm.Dataset(inputs, truth, init_score=first_scores)
    trees = [_tree(text) for text in lightgbm.train(options, data, ROUNDS).model_to_string().split("\nTree=")[1:]]
    arrays = join_trees(trees)
    arrays["leaves"] = (coarse(arrays["leaves"]) * unit).astype(np.float32)
    return BoostedProbe(**arrays, start=start)


def _tree(text: str) -> Tree:
    """One tree of LightGBM's text format, in which a negative child `-k` is the leaf `k - 1`."""
    fields = dict(line.split("=", 1) for line in text.partition("\n\n")[0].splitlines() if "=" in line)

    def numbers(name: str, dtype: type) -> np.ndarray:
        return np.array(fields.get(name, "").split(), dtype)

    children = np.column_stack([numbers("left_child", int), numbers("right_child", int)])
    values, splits = numbers("leaf_value", float), len(children)
    for_leaves = np.zeros(len(values), int)
    return Tree(
        column=np.r_[numbers("split_feature", int), for_leaves],
        threshold=np.r_[numbers("threshold", float), for_leaves],
        children=np.r_[np.where(children < 0, splits - children - 1, children), np.full((len(values), 2), -1)],
        leaves=values[:, None],
    )
