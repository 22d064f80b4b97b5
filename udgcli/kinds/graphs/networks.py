"""Graph networks, from PyTorch Geometric's layers."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from udgcli.augment.draws import send
from udgcli.kinds.graphs.batches import GraphBatch
from udgcli.networks.backbone import Backbone

with warnings.catch_warnings():
    # On import it uses parts of torch that are deprecated, which is nothing that a user can act on.
    warnings.simplefilter("ignore")
    from torch_geometric.nn import GCNConv, GINConv, global_add_pool

WIDTH, LAYERS = 64, 3


class _SymmetricProduct(torch.autograd.Function):
    """A symmetric sparse matrix times a dense one. The gradient is the same product, so nothing is transposed."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, values: Tensor) -> Tensor:
        ctx.matrix = matrix
        rows, columns, weights = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        dense = values.detach().to(weights).contiguous()
        product = embedding_bag(columns, dense, rows, mode="sum", per_sample_weights=weights, include_last_offset=True)
        return product.to(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _SymmetricProduct.apply(ctx.matrix, gradient)


class _Gin(GINConv):
    def message_and_aggregate(self, adj_t: Tensor, x: tuple[Tensor, Tensor]) -> Tensor:
        return _SymmetricProduct.apply(adj_t, x[0])


class _Gcn(GCNConv):
    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(adj_t, x)


class GinLayer(nn.Module):
    """Hu et al.'s (2020) GIN, whose message is the neighbour's vector plus an embedding of the edge."""

    is_normalised = False

    def __init__(self, edge_inputs: int) -> None:
        super().__init__()
        self.convolution = _Gin(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True), nn.Linear(WIDTH, WIDTH)))
        self.edge = nn.Linear(edge_inputs, WIDTH, bias=False) if edge_inputs else None

    def forward(self, nodes: Tensor, adjacency: Tensor, edge_sums: Tensor) -> Tensor:
        # The embedding is linear, so it takes the sum of a node's edges, and no vector is made for each edge.
        return self.convolution((nodes, nodes if self.edge is None else nodes + self.edge(edge_sums)), adjacency)


class GcnLayer(nn.Module):
    """Kipf and Welling's (2017). Of an edge it sees the weight alone."""

    is_normalised = True

    def __init__(self, edge_inputs: int) -> None:
        super().__init__()
        self.convolution = _Gcn(WIDTH, WIDTH, normalize=False)

    def forward(self, nodes: Tensor, adjacency: Tensor, edge_sums: Tensor) -> Tensor:
        return self.convolution(nodes, adjacency)


class GraphNetwork(Backbone):
    """Every layer's nodes are pooled, as in GraphCL. The early part ends there, with one vector for each graph."""

    def __init__(self, name: str, node_inputs: int, edge_inputs: int) -> None:
        super().__init__()
        self.layer_type = GcnLayer if name == "gcn" else GinLayer
        self.embedding = nn.Linear(node_inputs, WIDTH)
        self.layers = nn.ModuleList(self.layer_type(edge_inputs) for _ in range(LAYERS))
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in range(LAYERS))
        self.width = WIDTH * LAYERS
        self.last = nn.BatchNorm1d(self.width)

    def early(self, graphs: Any) -> Tensor:
        like = self.embedding.weight
        adjacency, graph = (
            _adjacency(graphs, self.layer_type.is_normalised, like.device),
            send(graphs.graph_of_node, like),
        )
        nodes, edge_sums, pooled = self.embedding(send(graphs.nodes, like)), send(_edge_sums(graphs), like), []
        for layer, norm in zip(self.layers, self.norms, strict=True):
            nodes = norm(layer(nodes, adjacency, edge_sums)).relu_()
            pooled.append(global_add_pool(nodes.float(), graph, len(graphs)))
        # Sums keep counts, and their logarithm keeps a graph of an unseen size within reach.
        return torch.cat(pooled, 1).log1p()

    def late(self, middle: Tensor) -> Tensor:
        return self.last(middle)

    def forward(self, graphs: Any) -> Tensor:
        return self.late(self.early(graphs))

    def early_modules(self) -> list[nn.Module]:
        return [self.embedding, *self.layers, *self.norms]


def _adjacency(graphs: GraphBatch, is_normalised: bool, device: torch.device) -> Tensor:
    """The batch as one block-diagonal sparse matrix, with both directions of each edge."""
    count, ends = len(graphs.nodes), graphs.ends.astype(np.int32)
    rows, columns, weights = ends.ravel(), ends[::-1].ravel(), np.tile(graphs.edge_values[:, 0], 2)
    if is_normalised:
        loops = np.arange(count, dtype=np.int32)
        rows, columns, weights = np.r_[rows, loops], np.r_[columns, loops], np.r_[weights, np.ones(count, np.float32)]
        scale = np.bincount(rows, np.abs(weights)).astype(np.float32) ** -0.5
        weights *= scale[rows] * scale[columns]
    matrix = coo_array((weights, (rows, columns)), shape=(count, count)).tocsr()
    starts, columns_of, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        # Apple's GPU has no such matrices, so there the products are taken on the CPU.
        place = device if device.type == "cuda" else "cpu"
        return torch.sparse_csr_tensor(starts, columns_of, values, (count, count), device=place, check_invariants=False)


def _edge_sums(graphs: GraphBatch) -> np.ndarray:
    """(nodes, edge inputs): the sum over each node's edges."""
    values, count = graphs.edge_values[:, 1:], len(graphs.edges)
    if not values.size:
        return np.zeros((len(graphs.nodes), values.shape[1]), np.float32)
    entries = np.ones(2 * count, np.float32), (graphs.ends.ravel(), np.tile(np.arange(count), 2))
    return coo_array(entries, shape=(len(graphs.nodes), count)) @ values
