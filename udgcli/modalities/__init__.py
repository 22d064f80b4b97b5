"""One object for each kind of data. They import their libraries on demand, so that looking one up needs no torch."""

from udgcli.modalities.base import Modality
from udgcli.modalities.frozen import Frozen
from udgcli.modalities.graphs import Graphs
from udgcli.modalities.images import Digits, Images
from udgcli.modalities.tables import Tables

MODALITIES: dict[str, Modality] = {
    "images": Images(),
    "table": Tables(),
    "graphs": Graphs(),
    "mnist-c": Digits(),
    "rotated-mnist": Digits(),
}
"""By the `dataset` setting, which is also the `kind` of a store or bundle of the user's own data."""

FROZEN = Frozen()

__all__ = ["FROZEN", "MODALITIES", "Modality"]
