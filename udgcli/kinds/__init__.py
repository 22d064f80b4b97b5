"""The kinds of data. All that differs between them lies in one folder each, behind `Kind`."""

from pathlib import Path

from udgcli.common.errors import unknown
from udgcli.datasets.store import REMEDY, Store, read_meta
from udgcli.kinds.base import Kind
from udgcli.kinds.graphs import Graphs
from udgcli.kinds.images import Digits, Images, SiteLooks
from udgcli.kinds.series import Series
from udgcli.kinds.tables import Tables
from udgcli.kinds.texts import Texts

KINDS: dict[str, Kind] = {
    "mnist-c": Digits(),
    "rotated-mnist": Digits(),
    "site-looks": SiteLooks(),
    "graphs": Graphs(),
    "series": Series(),
    "texts": Texts(),
    "images": Images(),
    "table": Tables(),
}
"""By the `dataset` setting. A source belongs to the first that recognises it, so the most particular come first."""


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise unknown("dataset", name, KINDS)
    return KINDS[name]


def open_store(path: Path, remedy: str = REMEDY) -> Store:
    """Open a prepared store, after checking that its files are those that were written."""
    meta = read_meta(path, remedy)
    return Store(path, meta, kind_named(meta.kind).load_samples)
