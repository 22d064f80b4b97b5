"""New samples of any kind, with the labels and other columns that come with them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.names import fold
from udgcli.deploy.reliance import relies_on
from udgcli.deploy.saved import SavedModel
from udgcli.kinds import kind_named
from udgcli.kinds.source import Listing


class NewSamples:
    """A source as one bundle reads it. A sample's *place* is its position in `listing`, unreadable ones counted."""

    def __init__(
        self, bundle: SavedModel, source: Any, skip_unreadable: bool = False, changes: Mapping[str, Any] | None = None
    ) -> None:
        """`changes` are the user's to the settings under which the samples are read."""
        source = _with_dictionaries_as_frame(source)
        self.kind, self.origin, self.skip_unreadable = kind_named(bundle.description.kind), source, skip_unreadable
        self.source = self.kind.source(source, bundle.description, bundle.classes, changes=changes)
        self.bundle = bundle
        self.on_mismatch: Literal["stop", "warn", "record"] = "warn"
        self._is_relied_on: dict[str, bool] = {}
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        self.name = self.path.resolve().name if self.path else "the samples"

    @property
    def listing(self) -> Listing:
        """Made only on demand: listing a compressed archive means reading it."""
        return self.source.listing

    def chunks(self) -> Iterator[tuple[list[str], Any]]:
        """Ids and samples as a store holds them."""
        for ids, stored in self.source.read(self.skip_unreadable):
            self._weigh_mismatches()
            if ids:
                yield ids, stored
        self._weigh_mismatches()

    @property
    def mismatches(self) -> list[str]:
        """The causes and remedies of those that bear on the model's answers, among the samples read so far."""
        return [message for message, is_relied_on in self._is_relied_on.items() if is_relied_on]

    def _weigh_mismatches(self) -> None:
        for mismatch in self.source.mismatches:
            message = mismatch.message
            # One that sums up others matters only where none of those did.
            if message in self._is_relied_on or any(each in message for each in self.mismatches):
                continue
            is_told = any(each in message for each in self._is_relied_on)
            self._is_relied_on[message] = relies_on(self.bundle, mismatch.alternatives)
            if self._is_relied_on[message] and self.on_mismatch == "warn":
                notice(f"Warning: {message}")
            elif not self._is_relied_on[message] and not is_told:
                notice(f"{message} The model hardly relies on that.")
        if self.mismatches and self.on_mismatch == "stop":
            raise InputError(
                f"{' '.join(self.mismatches)} The model relies on that, so its answers could be nonsense. "
                "--allow-mismatch (in Python, allow_mismatch=True) predicts all the same."
            )

    def places(self, ids: Sequence[str], start: int = 0) -> np.ndarray:
        """Of consecutive samples, the first of which lies at `start` or after."""
        listed, place = self.listing.ids, start - 1
        return np.array([place := listed.index(name, place + 1) for name in ids], np.int64)

    def column(self, name: str) -> np.ndarray:
        """A column's cells by place: the user's text, or a DataFrame's own values."""
        if not self.listing.rows:
            raise InputError(f"No column '{name}' comes with {self.name}. List the files in a manifest that has it.")
        if name in getattr(self.origin, "columns", ()) and self.origin[name].ndim == 1:
            return self.origin[name].to_numpy()
        return np.array(self.listing.rows.text(name), object)

    def sites(self) -> np.ndarray:
        """A code for each sample's site, by place. Where neither a column nor folders give sites, all are the same."""
        listing, column = self.listing, self.source.schema.reading.get("domain_column")
        if listing.rows and column and listing.rows.table.find(column):
            names = [fold(name) for name in listing.rows.text(column)]
        else:
            names = listing.catalogue.domains if listing.catalogue else [""] * len(listing.ids)
        return np.unique(names, return_inverse=True)[1]

    def inputs(self) -> Iterator[Path]:
        """All that a command reads, and must not write over: the bundle, the source and the files that it lists."""
        yield from filter(None, (self.bundle.path, self.path))
        yield from map(Path, self.listing.files)


def _with_dictionaries_as_frame(source: Any) -> Any:
    """One row, a list of rows, or a dictionary of columns. Anything else is the kind's to read."""
    is_rows = isinstance(source, list | tuple) and bool(source) and all(isinstance(row, Mapping) for row in source)
    if not is_rows and not isinstance(source, dict):
        return source
    import pandas as pd

    if is_rows:
        return pd.DataFrame([dict(row) for row in source])
    if not any(map(pd.api.types.is_list_like, source.values())):
        return pd.DataFrame([source])
    try:
        return pd.DataFrame(source)
    except (TypeError, ValueError):
        raise InputError("The dictionary's values should be single cells, or columns of one length.") from None
