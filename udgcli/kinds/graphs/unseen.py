"""Elements, or a TUDataset's node labels, that a model has not been trained on and so cannot see."""

from collections.abc import Sequence

import numpy as np

from udgcli.kinds.graphs.packed import ELEMENT, NODE_LABEL
from udgcli.kinds.graphs.parsed import Parsed

# A label counts as known where this many training graphs have it, or this share of a few.
FEWEST_GRAPHS, SMALLEST_SHARE = 10, 0.05


def known_nodes(parsed: Parsed) -> list[int]:
    """Empty where the nodes have no labels."""
    if parsed.columns[0].name not in (ELEMENT, NODE_LABEL):
        return []
    graphs = parsed.graphs
    pairs = np.unique(graphs.nodes[:, 0].astype(np.int64) * len(graphs) + graphs.graph_of_node)
    labels, counts = np.unique(pairs // len(graphs), return_counts=True)
    return list(labels[counts >= min(FEWEST_GRAPHS, SMALLEST_SHARE * len(graphs))].tolist())


def unseen_nodes(parsed: Parsed, known: Sequence[int], notices: list[str]) -> str:
    """The cause and the remedy, where most new graphs consist mostly of unknown nodes. Fewer get a notice."""
    graphs = parsed.graphs
    unknown = np.bincount(graphs.graph_of_node, ~np.isin(graphs.nodes[:, 0], known), len(graphs))
    count = np.count_nonzero(2 * unknown > graphs.sizes[:, 0])
    if not known or not count:
        return ""
    what = "elements" if parsed.columns[0].name == ELEMENT else "node labels"
    cause = f"{count:,} of {len(graphs):,} graphs consist mostly of {what} that training seldom or never saw."
    if 2 * count > len(graphs):
        return f"{cause} Fit a model on graphs like these."
    notices.append(cause)
    return ""
