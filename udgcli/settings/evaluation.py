"""Settings of the probes, and of the scaling that each run fits to a table."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from udgcli.settings.base import Count, Group, SomeItems


class ScalingSettings(Group):
    title = "Scaling of a table's columns"

    imputation: Literal["median", "mean"] = "median"
    """What stands in for a missing number: the training rows' median or mean."""


class ProbeSettings(Group):
    title = "Probe"

    label_fractions: Annotated[SomeItems[Annotated[float, Field(gt=0, le=1)]], AfterValidator(sorted)] = [
        0.01, 0.05, 0.1, 1.0,
    ]  # fmt: skip
    """Shares of the sources' labels that a probe may use. The largest gives the headline score."""
    folds: Count = 3
    """Draws of the labelled subset at each fraction below 1."""
    probes: SomeItems[Literal["linear", "knn"]] = ["linear", "knn"]
    """linear, knn or both."""
    features: Literal["projection", "backbone"] = "projection"
    """The layer of the headline score and of a bundle. Both layers are always scored."""
    knn_neighbours: Count = 1
    """k of the kNN probe."""
    knn_exact_rows: Count = 10_000
    """kNN is exact up to this many labelled rows. Above, each sample searches only the 8 nearest cells of them."""
