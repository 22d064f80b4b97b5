"""Figures as the SCL and DomCLP papers print them, and how to recognise the data sets that they belong to.

Nothing here was measured by udg. Cells are left out where they disagree with their row's printed mean or cannot be
read, unless the paper prints them twice.
"""

from collections.abc import Collection
from dataclasses import dataclass

Figures = dict[tuple[str, str, float | None], dict[str, tuple[float | None, ...]]]
"""By role, probe and label fraction (None where the paper gives none), then by method. A row holds one accuracy for
each held-out domain, their mean and perhaps the size-weighted Overall. None stands for no figure."""


@dataclass(frozen=True)
class Benchmark:
    dataset: str
    paper: str
    source: str
    domains: tuple[str, ...]
    figures: Figures
    held_out_together: tuple[tuple[str, ...], ...] = ()
    """Empty where each domain is held out alone."""
    has_overall: bool = False
    remark: str = ""

    def is_task(self, held_out: Collection[str]) -> bool:
        """Whether the paper holds out just these domains."""
        tasks = self.held_out_together or [(domain,) for domain in self.domains]
        return _folded(held_out) in map(_folded, tasks)


def benchmarks_for(dataset: str, domains: Collection[str], classes: Collection[str]) -> list[Benchmark]:
    """`dataset` is the setting of that name. PACS and DomainNet are known by their domains and classes."""
    names = _folded(classes)
    candidates = [
        (MNIST_C, dataset == "mnist-c" and len(names) == 10),
        (ROTATED_MNIST, dataset == "rotated-mnist" and len(names) == 10),
        (PACS_DOMCLP, dataset == "images" and names == PACS_CLASSES),
        (PACS_SCL, dataset == "images" and names == PACS_CLASSES),
        (DOMAINNET_DOMCLP, dataset == "images" and names == DOMAINNET_CLASSES),
        (DOMAINNET_SCL, dataset == "images" and names > DOMAINNET_CLASSES and len(names) == 345),
    ]
    return [benchmark for benchmark, fits in candidates if fits and _folded(domains) == set(benchmark.domains)]


def _folded(names: Collection[str]) -> set[str]:
    return {name.casefold() for name in names}


SCL_PAPER = '"Disentangle and Align: Structured Contrastive Learning with Semantic-Domain Separation"'
DOMCLP_PAPER = 'Lee, Kim and Lee, "DomCLP: Domain-wise Contrastive Learning with Prototype Mixup"'
PACS_DOMAINS = ("photo", "art_painting", "cartoon", "sketch")
PACS_CLASSES = {"dog", "elephant", "giraffe", "guitar", "horse", "house", "person"}
DOMAINNET_CLASSES = {
    "the_eiffel_tower", "bee", "bird", "blueberry", "broccoli", "fish", "flower", "giraffe", "grass", "hamburger",
    "hexagon", "horse", "sun", "tiger", "toaster", "tornado", "train", "violin", "watermelon", "zigzag",
}  # fmt: skip
_UNNAMED_PROBE = "The paper names no probe for ERM, MoCo, BYOL, AdCo, SimCLR v2 and DARLING, which may be fine-tuned."

MNIST_C = Benchmark(
    "MNIST-C",
    "SCL",
    f"Tables 1 and 3 and Section 6.5 of {SCL_PAPER}",
    ("original", "solarized", "posterized", "warped"),
    {
        ("ood", "linear", None): {
            "SimCLR": (60.00, 19.50, 61.44, 30.94, 42.97),
            "MoCo": (25.69, 20.80, 29.72, 14.40, 22.65),
            "SSRL-MD": (58.32, 12.71, 60.72, 31.89, 40.91),
            "DDM": (50.56, 17.75, 40.32, 39.49, 37.03),
            "Naive SCL": (None, None, None, None, 45.03),
            "SCL": (65.82, 18.21, 67.06, 37.47, 47.62),
        },
        ("id", "linear", None): {
            "MoCo": (24.49, 26.53, 26.22, 32.13, 27.34),
            "SagNet": (49.04, 57.43, 49.63, 55.51, 52.90),
            "SSRL-MD": (51.25, 59.26, 54.96, 65.40, 57.72),
            "DDM": (43.76, 45.69, 42.16, 51.13, 45.69),
            "Naive SCL": (None, None, None, None, 61.31),
            "SCL": (59.29, 66.65, 61.33, 64.17, 63.47),
        },
    },
    remark="The paper uses weak augmentation, and does not say how strong its four styles are. Its means for SCL and "
    "Naive SCL are over ten runs, so SCL's is not the mean of its cells.",
)
ROTATED_MNIST = Benchmark(
    "Rotated MNIST",
    "SCL",
    f"Table 1 of {SCL_PAPER}",
    ("0", "30", "60", "90"),
    {
        ("ood", "linear", None): {
            "SimCLR": (None, None, None, None, 31.62),
            "MoCo": (None, None, None, None, 34.43),
            "SagNet": (None, None, None, None, 30.67),
            "SSRL-MD": (None, None, None, None, 33.89),
            "DDM": (None, None, None, None, 24.45),
            "Naive SCL": (None, None, None, None, 33.73),
            "SCL": (None, None, None, None, 37.29),
        },
        ("id", "linear", None): {
            "SimCLR": (None, None, None, None, 59.28),
            "MoCo": (None, None, None, None, 61.62),
            "SagNet": (None, None, None, None, 54.08),
            "SSRL-MD": (None, None, None, None, 49.57),
            "DDM": (None, None, None, None, 43.57),
            "Naive SCL": (None, None, None, None, 60.71),
            "SCL": (None, None, None, None, 65.06),
        },
    },
)
PACS_SCL = Benchmark(
    "PACS",
    "SCL",
    f"Table 1 of {SCL_PAPER}",
    PACS_DOMAINS,
    {
        ("ood", "linear", None): {
            "SimCLR": (None, None, None, None, 21.93),
            "MoCo": (None, None, None, None, 21.67),
            "SagNet": (None, None, None, None, 26.70),
            "SSRL-MD": (None, None, None, None, 27.01),
            "DDM": (None, None, None, None, 21.52),
            "Naive SCL": (None, None, None, None, 22.07),
            "SCL": (None, None, None, None, 24.80),
        },
        ("id", "linear", None): {
            "SimCLR": (None, None, None, None, 48.29),
            "MoCo": (None, None, None, None, 46.92),
            "SagNet": (None, None, None, None, 39.48),
            "SSRL-MD": (None, None, None, None, 49.86),
            "DDM": (None, None, None, None, 49.75),
            "Naive SCL": (None, None, None, None, 48.97),
            "SCL": (None, None, None, None, 49.05),
        },
    },
)
DOMAINNET_SCL = Benchmark(
    "DomainNet, 345 classes",
    "SCL",
    f"Table 2 of {SCL_PAPER}",
    ("clipart", "infograph", "painting", "quickdraw", "real", "sketch"),
    {
        ("ood", "linear", None): {
            "Naive SCL": (8.45, 3.78, 7.76, 3.89, 8.36, 9.56, None),
            "SCL": (9.48, 4.00, 7.45, 3.72, 8.35, 8.61, None),
        },
        ("id", "linear", None): {
            "Naive SCL": (26.42, 28.18, 27.72, 24.33, 27.56, 27.72, None),
            "SCL": (27.29, 29.70, 29.98, 26.39, 29.54, 29.11, None),
        },
    },
)
PACS_DOMCLP = Benchmark(
    "PACS",
    "DomCLP",
    f"Table 1 of {DOMCLP_PAPER}",
    PACS_DOMAINS,
    {
        ("ood", "linear", 0.01): {
            "ERM": (10.90, 11.21, 14.33, 18.83, 13.82),
            "MoCo v2": (22.97, 15.58, 23.65, 25.27, 21.87),
            "BYOL": (11.20, 14.53, 16.21, 10.01, 12.99),
            "AdCo": (26.13, 17.11, 22.96, 23.37, 22.39),
            "SimCLR v2": (30.94, 17.43, 30.16, 25.20, 25.93),
            "DARLING": (27.78, 19.82, 27.51, 29.54, 26.16),
            "BrAD": (61.81, 33.57, 43.47, 36.37, 43.81),
            "DN2A": (69.15, 46.04, 51.19, 56.88, 55.82),
            "SimCLR with BSS": (43.31, 38.96, 48.61, 48.76, 44.91),
            "SwAV with BSS": (39.74, 35.82, 42.59, 36.12, 38.57),
            "DomCLP": (None, None, None, None, 62.13),
        },
        ("ood", "linear", 0.05): {
            "ERM": (14.15, 18.67, 13.37, 18.34, 16.13),
            "MoCo v2": (37.39, 25.57, 28.11, 31.16, 30.56),
            "BYOL": (26.55, 17.79, 21.87, 19.65, 21.46),
            "SimCLR v2": (54.67, 35.92, 35.31, 36.84, 40.68),
            "DARLING": (44.61, 39.25, 36.41, 36.53, 39.20),
            "BrAD": (65.22, 41.35, 50.88, 50.68, 52.03),
            "DN2A": (73.16, 52.20, 59.75, 66.43, 62.89),
            "SwAV with BSS": (50.58, 43.00, 53.81, 52.61, 50.00),
            "DomCLP": (76.79, 61.81, 62.50, 71.87, 68.24),
        },
        ("ood", "linear", 0.1): {
            "ERM": (16.27, 16.62, 18.40, 12.01, 15.82),
            "MoCo v2": (44.19, 25.85, 35.53, 24.97, 32.64),
            "BYOL": (27.01, 25.94, 20.98, 19.69, 23.40),
            "AdCo": (46.51, 30.31, 31.45, 22.96, 32.81),
            "SimCLR v2": (54.65, 37.65, 46.00, 28.25, 41.64),
            "DARLING": (53.37, 39.91, 46.41, 30.17, 42.46),
            "BrAD": (72.17, 44.20, 50.01, 55.66, 55.51),
            "DN2A": (75.41, 53.14, 63.69, 68.57, 65.20),
            "SimCLR with BSS": (63.29, 51.37, 59.43, 66.09, 60.04),
            "SwAV with BSS": (57.82, 45.91, 53.65, 55.67, 53.27),
            "DomCLP": (77.08, 65.45, 63.99, 73.44, 69.99),
        },
        ("ood", "knn", 0.01): {
            "BrAD": (55.00, 35.54, 38.12, 34.14, 40.70),
            "DN2A": (66.37, 42.68, 49.85, 54.37, 53.32),
        },
        ("ood", "knn", 0.05): {
            "BrAD": (58.66, 39.11, 45.37, 46.11, 47.31),
            "DN2A": (68.93, 46.83, 54.40, 59.92, 57.52),
            "DomCLP": (70.74, 60.71, 57.01, 67.34, 63.95),
        },
        ("ood", "knn", 0.1): {
            "BrAD": (67.20, 41.99, 45.32, 50.04, 51.14),
            "DN2A": (69.73, 50.29, 59.22, 64.95, 61.05),
            "DomCLP": (70.32, 59.86, 59.44, 67.76, 64.35),
        },
    },
    remark=f"DomCLP trains a ResNet-18 at 224 pixels for 1,000 epochs. {_UNNAMED_PROBE}",
)
DOMAINNET_DOMCLP = Benchmark(
    "DomainNet, 20 classes",
    "DomCLP",
    f"Table 2 of {DOMCLP_PAPER}",
    ("clipart", "infograph", "quickdraw", "painting", "real", "sketch"),
    {
        ("ood", "linear", 0.01): {
            "ERM": (6.54, 2.96, 5.00, 6.68, 6.97, 7.25, 5.89, 5.88),
            "BYOL": (6.21, 3.48, 4.27, 5.00, 8.47, 4.42, 5.31, 5.61),
            "MoCo v2": (18.85, 10.57, 6.32, 11.38, 14.97, 15.28, 12.90, 12.12),
            "AdCo": (16.16, 12.26, 5.65, 11.13, 16.53, 17.19, 13.15, 12.47),
            "DARLING": (18.53, 10.62, 12.65, 14.45, 21.68, 21.30, 16.53, 16.56),
            "BrAD": (47.26, 16.89, 23.74, 20.03, 25.08, 31.67, 27.45, 25.85),
            "DN2A": (68.02, 24.45, 29.20, 31.16, 37.91, 52.62, 40.56, 37.43),
            "SimCLR with BSS": (61.94, 19.58, 26.98, 27.40, 31.55, 41.49, 34.82, 32.27),
            "SwAV with BSS": (60.40, 20.12, 23.09, 34.64, 38.45, 46.90, 37.27, 34.32),
            "DomCLP": (70.31, 28.49, 38.10, 38.37, 43.29, 54.81, 45.56, 43.18),
        },
        ("ood", "linear", 0.05): {
            "ERM": (10.21, 7.08, 5.34, 7.45, 6.08, 5.00, 6.86, 6.50),
            "BYOL": (9.60, 5.09, 6.02, 9.78, 10.73, 3.97, 7.53, 7.83),
            "MoCo v2": (28.13, 13.79, 9.67, 20.80, 24.91, 21.44, 19.79, 18.99),
            "AdCo": (30.77, 18.65, 7.75, 19.97, 24.31, 24.19, 20.94, 19.42),
            "SimCLR v2": (34.03, 17.17, 10.88, 21.35, 24.34, 27.46, 22.54, 20.89),
            "DARLING": (39.32, 19.09, 10.50, 21.09, 30.51, 28.49, 24.83, 23.31),
            "BrAD": (64.01, 25.02, 29.64, 29.32, 34.95, 44.09, 37.84, 35.37),
            "DN2A": (70.10, 27.31, 36.77, 40.93, 47.20, 60.05, 47.06, 44.98),
            "SimCLR with BSS": (71.21, 20.93, 32.42, 36.68, 41.49, 52.75, 42.58, 39.73),
            "SwAV with BSS": (70.56, 24.35, 28.83, 46.17, 51.21, 59.71, 46.81, 43.53),
            "DomCLP": (73.44, 25.18, 38.81, 43.40, 51.38, 62.02, 49.04, 46.92),
        },
        ("ood", "linear", 0.1): {
            "ERM": (15.10, 9.39, 7.11, 9.90, 9.19, 5.12, 9.30, 8.94),
            "BYOL": (14.55, 8.71, 5.95, 9.50, 10.38, 4.45, 8.92, 8.69),
            "AdCo": (32.25, 17.96, 11.56, 23.35, 29.98, 27.57, 23.78, 22.79),
            "SimCLR v2": (37.11, 19.87, 12.33, 24.01, 30.17, 31.58, 25.84, 24.28),
            "DARLING": (35.15, 20.88, 15.69, 25.90, 33.29, 30.77, 26.95, 26.09),
            "BrAD": (68.27, 26.60, 34.03, 31.08, 38.48, 48.17, 41.10, 38.74),
            "SimCLR with BSS": (71.95, 21.27, 33.47, 39.49, 44.67, 55.42, 44.38, 41.57),
            "DomCLP": (73.18, 27.02, 39.21, 40.45, 51.75, 63.70, 49.22, 47.09),
        },
        ("ood", "knn", 0.01): {
            "BrAD": (40.65, 14.00, 21.28, 16.80, 22.29, 25.72, 23.46, 22.35),
            "DN2A": (62.31, 23.84, 27.50, 29.71, 37.07, 45.48, 37.65, 35.21),
            "DomCLP": (66.06, 24.93, 31.25, 31.77, 38.14, 51.53, 40.61, 37.89),
        },
        ("ood", "knn", 0.05): {
            "BrAD": (55.75, 18.15, 26.93, 24.29, 33.33, 37.54, 32.66, 31.12),
            "DN2A": (66.54, 23.98, 34.47, 37.89, 44.65, 54.57, 43.68, 41.64),
            "DomCLP": (68.52, 26.23, 35.59, 39.61, 48.11, 58.20, 46.04, 43.94),
        },
        ("ood", "knn", 0.1): {
            "DomCLP": (70.39, 25.19, 36.58, 40.25, 50.70, 58.96, 47.01, 45.11),
        },
    },
    held_out_together=(("clipart", "infograph", "quickdraw"), ("painting", "real", "sketch")),
    has_overall=True,
    remark=f"DomCLP starts from pretrained weights, and not all the others do. {_UNNAMED_PROBE}",
)
