"""`udg fit` on a table, as scikit-learn's estimators."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from udgcli.common.console import silent
from udgcli.common.errors import InputError
from udgcli.datasets.tables.table import cell_text
from udgcli.evaluation.metrics import predicted
from udgcli.kinds.tables.given import Labels
from udgcli.kinds.tables.source import TableSource
from udgcli.model.answers import answer_columns
from udgcli.model.model import Encoded
from udgcli.settings.schema import flatten
from udgcli.stages.fit import Options
from udgcli.stages.fit_in_memory import fit_table
from udgcli.stages.python import plain_values

Features: TypeAlias = pd.DataFrame | ArrayLike


class InputValueError(InputError, ValueError):
    """scikit-learn and its users expect a mistake to be a ValueError."""


class Estimator(BaseEstimator):
    """What `Classifier` and `Regressor` share."""

    _task: ClassVar[str]
    _usual_settings: ClassVar[dict[str, Any]] = {}

    def __init__(self, effort: str = "normal", time_limit: float | None = None, **settings: Any) -> None:
        self.effort, self.time_limit, self._settings = effort, time_limit, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`effort`, `time_limit` and the settings that were given, by name."""
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        """Change `effort`, `time_limit` or any setting. A mistake shows at the next `fit`."""
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._settings = self._settings | params
        return super().set_params(**own)

    def fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Try the members with each site held out, weight them, and fit them again on all the rows.

        Args:
            X: A DataFrame or an array (rows, columns). Every column is a feature. Cells may be text, or missing.
            y: A label for each row, with None or NaN where there is none.
            groups: Each row's site. Without them, the members are weighted by cross-validation.

        Returns:
            This estimator, fitted.

        Raises:
            ValueError: For a mistake in the data or the settings.

        Example:
            >>> model.fit(patients[columns], patients["diagnosis"], groups=patients["hospital"])
        """
        with _as_scikit_learn():
            options, frame = Options(self.effort, time_limit=self.time_limit), self._frame(X, is_training=True)
            if y is None:
                raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
            values, is_labelled = _labels(y)
            check_consistent_length(frame, values, groups)
            if not is_labelled.any():
                raise InputError("Every label in y is missing. Label some rows.")
            texts = np.full(len(values), "", object)
            texts[is_labelled] = self._label_texts(values[is_labelled])
            labels = Labels(str(getattr(y, "name", None) or "label"), texts.tolist(), _sites(groups))
            given = self._usual_settings | flatten(plain_values(self._settings))
            fit = fit_table(frame, labels, self._task, given, options)
        self.bundle_, self.notes_, self._card_files = fit.bundle, fit.notes, fit.card_files
        self._column_names = list(frame.columns)
        return self

    def save(self, path: str | Path, onnx: bool = False) -> None:
        """Write an ordinary bundle with its card, which `udg predict` and `udgcli.load_bundle` open.

        Args:
            path: The folder. The columns of an array are named x0, x1 and so on in it.
            onnx: Also write the model as one ONNX graph, and a script that runs it.

        Example:
            >>> model.save("model")
        """
        check_is_fitted(self)
        self.bundle_.save(path, onnx, self._card_files)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "bundle_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _label_texts(self, values: np.ndarray) -> list[str]:
        """The labels that are not missing, as a store holds them."""
        raise NotImplementedError

    def _frame(self, X: Features, is_training: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            frame = X.reset_index(drop=True).rename(columns=str)
        else:
            cells = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=2 if is_training else 1)
            X, frame = cells, pd.DataFrame(cells, copy=False).add_prefix("x")
        validate_data(self, X, reset=is_training, skip_check_array=True)
        if dates := list(frame.select_dtypes(["datetime", "datetimetz"]).columns):
            raise InputError(f"The column '{dates[0]}' holds dates. Turn them into numbers, or leave it out.")
        return frame if is_training else frame.set_axis(self._column_names, axis=1)

    def _encoded(self, X: Features) -> Iterator[Encoded]:
        """The rows through the model's extractors, a chunk at a time."""
        check_is_fitted(self)
        with _as_scikit_learn():
            source = TableSource(self._frame(X, is_training=False), self.bundle_.description)
            chunks = [cells for _, cells in source.read()]
        return (_in_double_precision(self.bundle_.model.encode(cells)) for cells in chunks)


class Classifier(ClassifierMixin, Estimator):
    """The model of `udg fit` for classes, as a scikit-learn estimator. It prints nothing, and leaves no file.

    Args:
        effort: quick, normal, or full for slower members too.
        time_limit: Keep the best model that this many seconds allow.
        settings: Keys of params.yaml, as in `seeds=1`. With `metric="balanced_accuracy"`, `predict` gives each class
            the same weight, and so does not always answer the likeliest.

    Attributes:
        classes_: The sorted classes, of the type that they have in `y`.
        bundle_: The fitted `Bundle`, which also checks, explains and adapts.
        notes_: What `udg fit` would have printed, such as the expected score and any warnings.

    Example:
        >>> model = udgcli.Classifier(effort="quick").fit(X, y, groups=sites)
        >>> probabilities = model.predict_proba(new_rows)
    """

    _task = "classification"
    # scikit-learn expects the likeliest class, however uneven the classes are.
    _usual_settings = {"metric": "accuracy"}

    def predict(self, X: Features) -> np.ndarray:
        """Give each row a class.

        Args:
            X: Rows with the training columns, in the same order.

        Returns:
            One of `classes_` for each row.
        """
        chosen = predicted(self._outputs(X), self.bundle_.model.calibration.shift)
        return self.classes_[self._places()[chosen]]

    def predict_proba(self, X: Features) -> np.ndarray:
        """Give each row a probability of each class, calibrated at the held-out sites.

        Args:
            X: Rows with the training columns, in the same order.

        Returns:
            An array (rows, classes), in the order of `classes_`. A class with too few labels to learn gets 0.
        """
        outputs = self._outputs(X)
        probabilities = np.zeros((len(outputs), len(self.classes_)))
        probabilities[:, self._places()] = np.exp(outputs)
        return probabilities

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, from 0 to 1, on the rows that have a label."""
        return _labelled_score(accuracy_score, y, self.predict(X), sample_weight)

    def _outputs(self, X: Features) -> np.ndarray:
        return np.concatenate([self.bundle_.model.outputs(encoded) for encoded in self._encoded(X)])

    def _places(self) -> np.ndarray:
        """Of the model's classes among `classes_`."""
        places = {_class_name(label): place for place, label in enumerate(self.classes_)}
        return np.array([places[name] for name in self.bundle_.classes])

    def _label_texts(self, values: np.ndarray) -> list[str]:
        values = _typed(values)
        check_classification_targets(values)
        self.classes_, codes = np.unique(values, return_inverse=True)
        names = [_class_name(label) for label in self.classes_]
        return [names[code] for code in codes]


class Regressor(RegressorMixin, Estimator):
    """The model of `udg fit` for numbers, as a scikit-learn estimator. It prints nothing, and leaves no file.

    Args:
        effort: quick, normal, or full for slower members too.
        time_limit: Keep the best model that this many seconds allow.
        settings: Keys of params.yaml, as in `seeds=1`.

    Attributes:
        bundle_: The fitted `Bundle`, which also checks, explains and adapts.
        notes_: What `udg fit` would have printed, such as the expected score and any warnings.

    Example:
        >>> model = udgcli.Regressor().fit(X, y, groups=sites)
        >>> values, intervals = model.predict(new_rows), model.predict_interval(new_rows)
    """

    _task = "regression"

    def predict(self, X: Features) -> np.ndarray:
        """Give each row a number.

        Args:
            X: Rows with the training columns, in the same order.

        Returns:
            An array (rows,).
        """
        return np.concatenate([self.bundle_.model.outputs(encoded) for encoded in self._encoded(X)])

    def predict_interval(self, X: Features) -> np.ndarray:
        """Give each row a 90% interval. It allows for a new site only if `fit` was given `groups`.

        Args:
            X: Rows with the training columns, in the same order.

        Returns:
            An array (rows, 2) of the low and the high ends. They are NaN if there were too few labels to tell.
        """
        answers = [answer_columns(self.bundle_.model, encoded) for encoded in self._encoded(X)]
        return np.concatenate([np.column_stack([each["low"], each["high"]]) for each in answers])

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², on the rows that have a label."""
        return _labelled_score(r2_score, y, self.predict(X), sample_weight)

    def _label_texts(self, values: np.ndarray) -> list[str]:
        numbers = check_array(values, dtype=np.float64, ensure_2d=False, input_name="y")
        return [cell_text(number) for number in numbers.tolist()]


@contextmanager
def _as_scikit_learn() -> Iterator[None]:
    try:
        with silent():
            yield
    except InputError as error:
        raise InputValueError(str(error)) from None


def _in_double_precision(encoded: Encoded) -> Encoded:
    """In float32, a product of matrices rounds a row differently at another place among the rows."""
    return {name: {layer: own.astype(float) for layer, own in layers.items()} for name, layers in encoded.items()}


def _labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """As objects, which keeps whole numbers whole beside a missing one, and which of them are not missing."""
    values = y.astype(object).to_numpy() if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y, object)
    values = column_or_1d(values, warn=True)
    is_labelled = ~pd.isna(values)
    is_labelled[is_labelled] = values[is_labelled] != ""
    return values, is_labelled


def _labelled_score(score: Callable[..., float], y: ArrayLike, answers: np.ndarray, weights: ArrayLike | None) -> float:
    values, is_labelled = _labels(y)
    check_consistent_length(values, answers, weights)
    weights = None if weights is None else np.asarray(weights)[is_labelled]
    return float(score(_typed(values[is_labelled]), answers[is_labelled], sample_weight=weights))


def _typed(values: np.ndarray) -> np.ndarray:
    """Objects as the integers, booleans or other numbers that they all are. Text stays as it is."""
    return pd.Series(values, dtype=object).infer_objects().to_numpy()


def _class_name(label: Any) -> str:
    return label if isinstance(label, str) else cell_text(label)


def _sites(groups: ArrayLike | None) -> list[str] | None:
    if groups is None:
        return None
    values, has_site = _labels(groups)
    if not has_site.all():
        raise InputError(f"Row {has_site.argmin()} has no site in `groups`. Fill it in, or remove the row.")
    return [_class_name(site) for site in values]
