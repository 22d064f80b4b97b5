"""The libraries that graphs alone need."""

from importlib.util import find_spec

from udgcli.common.errors import InputError

_PURPOSES = {"rdkit": "Molecules need RDKit", "torch_geometric": "Graph networks need PyTorch Geometric"}


def require_extra(module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{_PURPOSES[module]}. Install the extra `graphs`: pip install 'udgcli[graphs]'")
