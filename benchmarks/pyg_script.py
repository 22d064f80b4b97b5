"""GraphCL as a user of PyTorch Geometric writes it: a DataLoader that transforms each graph, and stock GIN layers."""

from collections.abc import Iterator

import torch
from lightly.loss import NTXentLoss
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, GINEConv, global_add_pool
from torch_geometric.utils import dropout_edge, k_hop_subgraph

from udgcli.datasets.store import Store
from udgcli.kinds.graphs.inputs import GraphLayer
from udgcli.kinds.graphs.networks import LAYERS, WIDTH
from udgcli.training.learner import Learner

SHARE = 0.2


def view(graph: Data) -> Data:
    kind, is_kept = int(torch.randint(4, ())), torch.rand(graph.num_nodes) >= SHARE
    is_kept[0] = True
    if kind == 0:
        return graph.subgraph(is_kept)
    if kind == 1:
        edges, places = dropout_edge(graph.edge_index, SHARE, force_undirected=True)
        return Data(graph.x, edges, graph.edge_attr[places])
    if kind == 2:
        return Data(graph.x * is_kept[:, None], graph.edge_index, graph.edge_attr)
    root = int(torch.randint(graph.num_nodes, ()))
    return graph.subgraph(k_hop_subgraph(root, 5, graph.edge_index, num_nodes=graph.num_nodes)[0])


class TwoViews(list[Data]):
    def __getitem__(self, index):
        graph = super().__getitem__(index)
        return view(graph), view(graph)


class Gin(nn.Module):
    def __init__(self, node_inputs: int, edge_inputs: int) -> None:
        super().__init__()
        self.embedding, self.has_edges = nn.Linear(node_inputs, WIDTH), edge_inputs > 0
        inner = [nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)) for _ in range(LAYERS)]
        self.layers = nn.ModuleList(GINEConv(f, edge_dim=edge_inputs) if edge_inputs else GINConv(f) for f in inner)
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in range(LAYERS))
        width = WIDTH * LAYERS
        self.head = nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 128))

    def forward(self, graphs: Data) -> Tensor:
        nodes, pooled = self.embedding(graphs.x), []
        for layer, norm in zip(self.layers, self.norms, strict=True):
            edges = (graphs.edge_index, graphs.edge_attr) if self.has_edges else (graphs.edge_index,)
            nodes = norm(layer(nodes, *edges)).relu()
            pooled.append(global_add_pool(nodes, graphs.batch))
        return self.head(torch.cat(pooled, 1))


def training_steps(learner: Learner, store: Store, batch_size: int) -> Iterator[None]:
    """Each `next` is one step, on the inputs that udg's network gets. They are made beforehand, and kept in memory."""
    features, graphs = learner.spec.inputs.features, TwoViews()
    for nodes, edges, values in GraphLayer(features)(store.samples[learner.rows]).each():
        ends, values = torch.tensor(edges.T).long(), torch.tensor(values[:, 1:])
        graphs.append(Data(torch.tensor(nodes), torch.cat([ends, ends.flip(0)], 1), values.repeat(2, 1)))
    model, criterion = Gin(*features.shape), NTXentLoss(0.2)
    optimizer = torch.optim.AdamW(model.parameters())
    while True:
        for first, second in DataLoader(graphs, batch_size, shuffle=True, drop_last=True):
            criterion(model(first), model(second)).backward()
            optimizer.step()
            optimizer.zero_grad()
            yield
