"""Whether labels go with colour, so that grey images may lack what a model needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.datasets.catalogue import Catalogue
from udgcli.kinds.images.depths import FEWEST_IMAGES
from udgcli.kinds.images.statistics import HUE_WEIGHTS, hue_planes, thinned
from udgcli.kinds.source import Mismatch

IMAGES_TRIED, IMAGES_TINTED = 500, 16
# JPEG leaves grey pixels this far from equal in their three bands.
GREY_TOLERANCE = 2
# A model that has seen this share of grey images has had to do without colour.
USUAL_GREY = 0.05
# The share of the labels' variance that colour alone must explain.
TELLING = 0.25
RIDGE = 1.0
# Fewer grey images than this share of the new ones are strays, and no site.
GREY_SITE = 0.2


@dataclass
class GreyImages:
    """Counts them among new images, where the training labels went with colours of this `saturation`."""

    saturation: float
    seen: int = 0
    grey: int = 0
    is_reported: bool = False

    def add(self, images: np.ndarray) -> Mismatch | None:
        """The mismatch, once there are more than a handful."""
        if not self.saturation or self.is_reported:
            return None
        grey = images[are_grey(images)]
        self.seen, self.grey = self.seen + len(images), self.grey + len(grey)
        if self.grey < max(FEWEST_IMAGES, GREY_SITE * self.seen) or not len(grey):
            return None
        self.is_reported = True
        return Mismatch(
            f"{self.grey:,} of {self.seen:,} images read are grey, and the training labels go with colour. Give the "
            "images in colour, or fit a model for grey ones with `-S channels=1`.",
            tinted(grey[:IMAGES_TINTED], self.saturation),
        )

    def notices(self) -> list[str]:
        if not self.grey or self.is_reported:
            return []
        return [f"{self.grey:,} of {self.seen:,} images are grey, though the training labels go with colour."]


def are_grey(images: np.ndarray) -> np.ndarray:
    return np.ptp(thinned(images), axis=1).max((1, 2)) <= GREY_TOLERANCE


def telling_saturation(samples: Any, catalogue: Catalogue) -> float:
    """How strong the images' colours are, where colour alone says much about their labels. Otherwise 0."""
    rows = np.flatnonzero([bool(label) for label in catalogue.labels])
    if samples.shape[1] == 1 or len(rows) < FEWEST_IMAGES:
        return 0
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:IMAGES_TRIED])
    images = thinned(samples)[rows]
    if are_grey(images).mean() > USUAL_GREY:
        return 0
    hues = np.concatenate(hue_planes(images.astype(np.float32) / 255), 1)
    labels = np.array(catalogue.labels)[rows, None]
    targets = labels.astype(float) if catalogue.has_numbers else (labels == np.unique(labels)).astype(float)
    # The highest values show a small coloured object, and the means a tint.
    if _explained(np.hstack([hues.mean((2, 3)), hues.max((2, 3))]), targets) < TELLING:
        return 0
    return round(float(np.median(hues.max((1, 2, 3)))), 2)


def tinted(images: np.ndarray, saturation: float) -> list[np.ndarray]:
    """Grey images in each of several hues."""
    shifts = 255 * saturation * np.array(HUE_WEIGHTS)[:, :, None, None] / math.fsum(np.square(HUE_WEIGHTS[0]))
    return [(images + shift).clip(0, 255).astype(np.uint8) for shift in shifts]


def _explained(features: np.ndarray, targets: np.ndarray) -> float:
    """The leave-one-out R² of a ridge regression."""
    features = (features - features.mean(0)) / features.std(0).clip(1e-3)
    targets = targets - targets.mean(0)
    hat = features @ np.linalg.solve(features.T @ features + RIDGE * np.eye(features.shape[1]), features.T)
    errors = (targets - hat @ targets) / (1 - hat.diagonal() - 1 / len(targets))[:, None]
    return 1 - float(np.square(errors).sum() / np.square(targets).sum()) if targets.any() else 0
