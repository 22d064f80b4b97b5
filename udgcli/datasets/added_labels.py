"""Labels from files of `id` and `label`, such as `udg suggest` prepares, for a store of any kind of data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.common.text import counted
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.source import check_exists
from udgcli.datasets.store import Index, Store
from udgcli.datasets.tables.label_file import read_label_file
from udgcli.datasets.tables.labels import holds_measurements, read_new_classes
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.row_keys import RowKeys
from udgcli.datasets.tables.table import Table


@dataclass(frozen=True)
class LabelFile:
    path: Path
    table: Table
    column: str

    @classmethod
    def open(cls, path: Path) -> "LabelFile":
        table = load_table(check_exists(path), Dialect("", "auto", has_short_rows=True), ("id", "label"))
        column = table.find("label")
        if column is None or table.find("id") is None:
            raise InputError(f"{path} has the columns {quoted(table.columns)}. It needs `id` and `label`.")
        if table.columns[column].is_blank():
            raise InputError(f"{path} has no labels. Fill in its `label` column.")
        return cls(path, table, column)

    @property
    def count(self) -> int:
        return sum(map(bool, self.table.columns[self.column].texts()))

    def add_to(self, store: Store, named: Collection[str], is_task_given: bool, keys: RowKeys | None = None) -> Store:
        """Its labels take the place of the source's own. If any classes are `named`, it may use no others."""
        meta, labels = store.meta, labels_of(store)
        task = meta.task
        if not (is_task_given or named or any(labels)) and holds_measurements(self.table, self.column, {}):
            task = "regression"
            notice(f"The labels in {self.path} are read as numbers. `-S task=classification` reads them as classes.")
        classes = [] if task == "regression" else self._classes(meta.classes, named)
        found = read_label_file(self.path, store.index.ids, classes, meta.reading, keys)
        notice(f"Read {counted(len(found), 'label')} from {self.path}.")
        labels = [str(found.get(name, label)) for name, label in zip(store.index.ids, labels, strict=True)]
        return with_labels(store, labels, task)

    def _classes(self, known: list[str], named: Collection[str]) -> list[str]:
        if named:
            return list(({fold(name): name for name in [*named, *known]}).values())
        new = sorted(set(read_new_classes(self.table, self.column, known, {})) - {"", *known})
        if known and new:
            notice(f"{self.path} adds the classes {quoted(new)}.")
        return known + new


def labels_of(store: Store) -> list[str]:
    """As index.csv has them."""
    index = store.index
    if index.value is not None:
        return [repr(value) if code >= 0 else "" for code, value in zip(index.label, index.value.tolist(), strict=True)]
    return [store.meta.classes[code] if code >= 0 else "" for code in index.label]


def with_labels(store: Store, labels: Sequence[str], task: str) -> Store:
    """The same samples with other labels, of which an empty one is none. No file changes."""
    classes = sorted(set(labels) - {""}) if task == "classification" else []
    meta = store.meta.model_copy(update={"classes": classes, "task": task})
    domains = [meta.domains[code] for code in store.index.domain]
    index = Index.of(meta, store.index.ids, domains, labels, store.index.split.tolist())
    return replace(store, meta=meta, in_memory=(index, store.groups))
