"""DomCLP's toy problem: SimCLR against domain-wise contrast, on points in three dimensions.

Two axes carry the class and the third the domain. SimCLR gains from telling domains apart, since that rules out most
negatives. Domain-wise contrast never compares across domains, so the third axis is of no use to it.

    python examples/toy_3d.py [picture.png]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.losses.contrastive import domain_wise_loss, simclr_loss
from udgcli.report.figures.style import group_look, house_style, legend

CLASSES, DOMAINS, POINTS_IN_A_CELL = 4, 3, 40
DOMAIN_GAP, CLASS_SPREAD, VIEW_NOISE = 1.0, 0.15, 0.15
STEPS, BATCH, TEMPERATURE = 600, 128, 0.5
LOSSES = {
    "SimCLR": lambda first, second, _: simclr_loss(first, second, TEMPERATURE),
    "Domain-wise contrast": lambda first, second, domains: domain_wise_loss(first, second, domains, TEMPERATURE),
}


def make_points() -> tuple[Tensor, Tensor, Tensor]:
    """Points, classes and domains. The classes lie on a circle, and each domain is a copy at its own height."""
    cell = torch.arange(CLASSES * DOMAINS).repeat(POINTS_IN_A_CELL)
    classes, domains = cell % CLASSES, cell // CLASSES
    angle = 2 * torch.pi * classes / CLASSES
    centres = torch.stack([angle.cos(), angle.sin(), DOMAIN_GAP * (domains - (DOMAINS - 1) / 2)], dim=1)
    return centres + torch.randn_like(centres) * torch.tensor([CLASS_SPREAD, CLASS_SPREAD, 0.02]), classes, domains


def learn_features(loss: str, points: Tensor, domains: Tensor) -> np.ndarray:
    """No class label is used."""
    network = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 16))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(STEPS):
        rows = torch.randperm(len(points))[:BATCH]
        first, second = network(points[rows] + VIEW_NOISE * torch.randn(2, BATCH, 3))
        optimizer.zero_grad()
        LOSSES[loss](first, second, domains[rows]).backward()
        optimizer.step()
    return normalize(network(points)).detach().numpy()


def neighbours_sharing(features: np.ndarray, groups: Tensor) -> float:
    """The share of each point's 20 nearest neighbours that belong to its own group, in percent."""
    nearest = NearestNeighbors(n_neighbors=20).fit(features).kneighbors(return_distance=False)
    return 100 * float((groups[nearest] == groups[:, None]).float().mean())


def draw(spaces: dict[str, np.ndarray], colourings: dict[str, Tensor], path: Path) -> None:
    figure = Figure((10, 6), layout="constrained")
    grid = figure.add_gridspec(len(colourings), len(spaces))
    for row, (kind, groups) in enumerate(colourings.items()):
        looks = {f"{kind} {group}": group_look(group) for group in range(int(groups.max()) + 1)}
        for column, (title, places) in enumerate(spaces.items()):
            is_input = places.shape[1] == 3
            axes = figure.add_subplot(grid[row, column], projection="3d" if is_input else None)
            for group, look in enumerate(looks.values()):
                axes.plot(*places[groups.numpy() == group].T, markersize=3, **look)
            labels = {"xlabel": "x", "ylabel": "y", "zlabel": "z", "zticks": []} if is_input else {}
            axes.set(**{"title": title, "xticks": [], "yticks": [], "xlabel": "t-SNE 1", "ylabel": "t-SNE 2"} | labels)
        legend(axes, looks)
    figure.savefig(path, dpi=100)


def main(path: Path) -> None:
    torch.manual_seed(0)
    points, classes, domains = make_points()
    spaces = {"Input": points.numpy()}
    for loss in LOSSES:
        torch.manual_seed(1)
        features = learn_features(loss, points, domains)
        same_class, same_domain = (neighbours_sharing(features, groups) for groups in (classes, domains))
        print(f"{loss}: {same_class:.0f}% of neighbours share the class, and {same_domain:.0f}% the domain")
        spaces[loss] = TSNE(max_iter=500, random_state=0).fit_transform(features)
    with house_style():
        draw(spaces, {"domain": domains, "class": classes}, path)
    print(f"Chance for the domain is {100 / DOMAINS:.0f}%. Wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "toy_3d.png"))
