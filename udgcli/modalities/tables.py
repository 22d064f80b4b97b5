"""Tables: one row is one sample."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from udgcli.modalities.base import Listing, Modality
from udgcli.settings.resolved import Network, Views

if TYPE_CHECKING:
    import numpy as np

    from udgcli.augment.policies import Policy, TablePolicy
    from udgcli.datasets.store import Column, Store
    from udgcli.networks.encoder import EncoderSpec


class Tables(Modality):
    noun, reader, controls = "a table", "udgcli.datasets.tables.reader:read_table", ("raw",)
    has_cells = True

    def read_new(
        self,
        source: Any,
        shape: Sequence[int],
        columns: Sequence["Column"],
        reading: dict[str, Any],
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[list[str], "np.ndarray"]]:
        from udgcli.datasets.tables.new_rows import read_new_rows

        return read_new_rows(source, list(columns), reading)

    def list_new(
        self, source: Any, columns: Sequence["Column"], reading: dict[str, Any], classes: Sequence[str]
    ) -> Listing:
        from udgcli.datasets.tables.new_rows import open_rows

        rows = open_rows(source, [column.name for column in columns], reading)
        return Listing(rows, rows.ids, rows)

    def describe(self, shape: Sequence[int]) -> str:
        return f"{shape[0]:,} column{'s' * (shape[0] != 1)}"

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": "mlp", "augment": "table-drift", "flip": False}

    def input_layer(self, network: Network, store: "Store", rows: "np.ndarray") -> "EncoderSpec":
        from udgcli.networks.encoder import EncoderSpec
        from udgcli.networks.scaling import fit_scaling

        scaling = fit_scaling(store.samples, rows, store.meta.columns, network)
        return EncoderSpec(backbone=network.backbone, shape=store.meta.shape, scaling=scaling)

    def policies(self) -> Mapping[str, "Policy"]:
        from udgcli.augment.policies import TABLE_POLICIES

        return TABLE_POLICIES

    def adjust(self, policy: "TablePolicy", views: Views, encoder: "EncoderSpec") -> "Policy":
        import numpy as np

        column_of = np.array(encoder.scaling.column) if encoder.scaling else np.arange(encoder.shape[0])
        return policy.adjusted(views.augment_exclude, column_of)
