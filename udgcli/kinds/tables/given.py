"""A table whose features, labels and sites come apart, as scikit-learn passes them. Nothing is guessed from a name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.label_copies import check_label_copies
from udgcli.kinds.tables.source import TableSource
from udgcli.settings import Settings
from udgcli.settings.data import SourceSettings


@dataclass(frozen=True)
class Labels:
    """One text for each row. An empty label means none."""

    name: str
    texts: list[str]
    sites: list[str] | None


class GivenTable(TableSource):
    """Every column of the frame is a feature."""

    def __init__(self, frame: pd.DataFrame, labels: Labels, settings: SourceSettings) -> None:
        super().__init__(frame, settings=settings)
        self.labels = labels

    def as_given(self, settings: Settings) -> Settings:
        """The settings under which no column is left out for its name, and no number is taken for a missing one."""
        table, frame = self.origin.table, self.origin.value
        categories = [str(name) for name, column in frame.items() if isinstance(column.dtype, pd.CategoricalDtype)]
        changes = {
            "feature_columns": settings.feature_columns or list(table.columns),
            "categorical_columns": [*settings.categorical_columns, *categories],
            "keep_codes": ["*"],
            # Listed classes are known to differ, even where no site has two of them.
            "classes": [] if settings.task == "regression" else sorted(set(self.labels.texts) - {""}),
        }
        return settings.model_copy(update=changes)

    def describe(self) -> Catalogue:
        table, label_column = self.origin.table, self.labels.name
        while table.find(label_column):
            label_column = f"true {label_column}"
        catalogue = Catalogue.of(self.listing.ids, self.labels.texts, self.labels.sites)
        catalogue.has_numbers, catalogue.notices = self.settings.task == "regression", self.notices
        catalogue.reading = {"label_column": label_column}
        if self.settings.group_column not in ("", "auto", "none"):
            column = catalogue.reading["group_column"] = table.require(self.settings.group_column, "group_column")
            catalogue.groups = table.columns[column].texts()
        return catalogue

    @cached_property
    def chosen(self) -> np.ndarray:
        return np.arange(len(self.listing.ids))

    def review(self, catalogue: Catalogue, samples: np.ndarray) -> None:
        columns = self.schema.columns
        self.warnings += check_label_copies(catalogue, columns, samples, {column.name for column in columns})
