"""Settings of the probes, and of the scaling that each run fits to a table."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from udgcli.settings.base import Auto, Count, Group, Items, Positive, SomeItems

StoredProbe = Literal[
    "linear", "within-site", "discriminant", "cosine", "spread", "additive", "kernel", "weighted-kernel", "trees",
    "boosting", "shallow-boosting", "linear+trees", "cosine+spread", "finetune",
]  # fmt: skip
FINETUNE = "finetune"
MetricName = Literal["accuracy", "balanced_accuracy", "auroc", "f1", "calibration_error", "mae", "rmse", "r2"]


def _check_parts(parts: int) -> int:
    if parts == 1:
        raise ValueError("it should be 2 or more, or 0 for no cross-validation")
    return parts


class ScalingSettings(Group):
    title = "Scaling of a table's columns"

    imputation: Literal["median", "mean"] = "median"
    """What fills a missing number: the training rows' median or mean."""
    outliers: Literal["clip", "squash"] = "clip"
    """clip cuts standard scores at 10. squash first draws in a column's tails, so that wild cells set no scale."""
    missing_indicators: bool = False
    """Add an input for each number that is ever missing, saying where. Gaps often mark the site, not the label."""


class ProbeSettings(Group):
    title = "Probe"

    label_fractions: Annotated[SomeItems[Annotated[float, Field(gt=0, le=1)]], AfterValidator(sorted)] = [
        0.01, 0.05, 0.1, 1.0,
    ]  # fmt: skip
    """Fractions of the sources' labels that a probe may use. The largest gives the headline score."""
    labels_per_class: Annotated[Items[Annotated[int, Field(ge=1, le=10**7)]], AfterValidator(sorted)] = []
    """Labels for each class and source, such as [1, 5], in place of the fractions."""
    folds: Annotated[int, Field(ge=1, le=1000)] = 3
    """How often the labelled subset is drawn at each fraction below 1. Each draw is a fold."""
    cv_folds: Annotated[int, Field(ge=0, le=100), AfterValidator(_check_parts)] = 5
    """Parts of the cross-validation that scores the target none when it has under 20 labelled test rows. 0 skips it."""
    probes: SomeItems[Literal[StoredProbe, "knn"]] = ["linear", "knn"]
    """The predictors that are fitted on the features, such as linear, knn, kernel, trees, boosting or finetune."""
    probe: Literal["auto", StoredProbe] = "auto"
    """The probe of the headline score and of a bundle; never knn. auto: linear if it is listed, or else the first."""
    metric: Literal["auto", MetricName] = "auto"
    """The score of the headline, the paired tests and `udg fit`'s choice. auto: accuracy, or mae for regression."""
    class_weight: Literal["none", "balanced"] = "none"
    """balanced makes every class count the same when a probe is fitted. kNN ignores it."""
    features: Literal["projection", "backbone", "joined"] = "projection"
    """The layer of the headline score and of a bundle. joined is the network's inputs beside its embedding."""
    score_all_layers: bool = True
    """false scores the `features` layer alone, and skips the diagnostics."""
    leaf_rows: Annotated[int, Field(ge=2, le=10**6)] = 10
    """The fewest rows that a leaf of a tree sums up. Fewer can tell who was in the training data."""
    knn_neighbours: Annotated[int, Field(ge=1, le=2000)] = 1
    """k of the kNN probe."""
    knn_exact_rows: Annotated[int, Field(ge=1, le=10**9)] = 10_000
    """kNN is exact up to this many labelled rows, and approximate above."""
    finetune_steps: Count = 1000
    """The finetune probe's length, capped at 100 passes over its labelled rows."""
    finetune_batch_size: Annotated[int, Field(ge=2, le=65_536)] = 64
    """Rows in one of its batches."""
    finetune_learning_rate: Auto | Positive = "auto"
    """Its peak rate. auto: 3e-3 for the small networks, 1e-3 for others, 1e-4 or 1e-5 for pretrained ones."""

    @property
    def scored_probes(self) -> list[str]:
        """`probes`, and `probe` if they omit it."""
        return [*self.probes, *([] if self.probe in ("auto", *self.probes) else [self.probe])]

    @property
    def stored_probes(self) -> list[str]:
        """The scored probes that a bundle could hold."""
        return [name for name in self.scored_probes if name != "knn"]

    @property
    def headline_probe(self) -> str:
        """`probe`, with auto resolved."""
        if self.probe != "auto":
            return self.probe
        return "linear" if "linear" in self.probes else [*self.stored_probes, "knn"][0]
