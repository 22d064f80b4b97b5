"""A folder of digits whose target styles are neither in the sources nor in MNIST-C."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from udgcli.kinds.images.mnist import embedded_digits

Style = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From ink (28, 28, 1) in [0, 1] to a picture with one or three channels."""


def filtered(ink: np.ndarray, kind: ImageFilter.Filter) -> np.ndarray:
    return np.asarray(Image.fromarray((ink[..., 0] * 255).astype(np.uint8)).filter(kind))[..., None] / 255


def clouds(random: np.random.Generator) -> np.ndarray:
    return np.asarray(Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).resize((28, 28))) / 255


SOURCES: dict[str, Style] = {
    "plain": lambda ink, _: ink,
    "bold": lambda ink, _: filtered(ink, ImageFilter.MaxFilter(3)),
    "tinted": lambda ink, random: ink * random.uniform(0.4, 1, 3),
}
TARGETS: dict[str, Style] = {
    "paper": lambda ink, random: random.uniform(0.7, 1, 3) * (1 - 0.8 * ink),
    "clouds": lambda ink, random: np.abs(0.6 * clouds(random) - ink),
    "stripes": lambda ink, random: np.maximum(ink, 0.5 * ((np.arange(28) + random.integers(6)) % 6 < 2)[:, None]),
    "speckle": lambda ink, random: np.where(random.random(ink.shape) < 0.15, random.random(ink.shape).round(), ink),
    "outline": lambda ink, _: filtered(ink, ImageFilter.MaxFilter(3)) - ink,
}


def write_folder(folder: Path) -> None:
    """1,000 different digits for each source, and 400 for each target."""
    (images, labels), random = embedded_digits(), np.random.default_rng(0)
    domains = [*SOURCES] * 1000 + [*TARGETS] * 400
    for number, domain in zip(random.permutation(len(images)), domains, strict=True):
        picture = (SOURCES | TARGETS)[domain](images[number][..., None] / 255, random)
        path = folder / domain / str(labels[number]) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((np.broadcast_to(picture, (28, 28, 3)) * 255).round().astype(np.uint8)).save(path)
