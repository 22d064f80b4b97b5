"""MNIST-C (the SCL paper's four styles) and Rotated MNIST. The magnitudes are fixed: never tune them."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from udgcli.common.console import progress
from udgcli.common.errors import InputError, unknown
from udgcli.common.files import project_path
from udgcli.common.seeds import derive_seed
from udgcli.datasets.draft import Draft
from udgcli.datasets.store import TEST, TRAIN, VALIDATION
from udgcli.kinds.images import mnist
from udgcli.kinds.images.sample_file import SampleFile
from udgcli.settings.data import SourceSettings

SIDE = 29
SPLIT_CYCLE = np.array([TRAIN] * 8 + [VALIDATION, TEST])
BILINEAR = Image.Resampling.BILINEAR

Style = Callable[[Image.Image, np.random.Generator], Image.Image]


def _warp(image: Image.Image, random: np.random.Generator) -> Image.Image:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=float)
    moved = corners + (1 - 2 * corners) * random.uniform(0, 0.25, (4, 2))
    # Pillow wants the map from output to input.
    equations = []
    for (x, y), (u, v) in zip(moved * SIDE, corners * SIDE, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    perspective = np.linalg.solve(np.array(equations), (corners * SIDE).ravel())
    image = image.transform(image.size, Image.Transform.PERSPECTIVE, perspective.tolist(), BILINEAR)
    shear = math.tan(math.radians(random.uniform(-15, 15)))
    return image.transform(image.size, Image.Transform.AFFINE, (1, shear, -shear * SIDE / 2, 0, 1, 0), BILINEAR)


def _turn_clockwise(angle: int, image: Image.Image, _: np.random.Generator) -> Image.Image:
    return image.rotate(-angle, BILINEAR)


MNIST_C: dict[str, Style] = {
    "original": lambda image, _: image,
    "solarized": lambda image, _: ImageEnhance.Sharpness(ImageOps.solarize(image, 128)).enhance(3.0),
    "posterized": lambda image, _: ImageEnhance.Contrast(ImageOps.posterize(image, 2)).enhance(1.5),
    "warped": _warp,
}


def digit_styles(settings: SourceSettings) -> dict[str, Style]:
    """The transform that makes each domain, by the domain's name."""
    if settings.dataset == "mnist-c":
        return MNIST_C
    return {str(angle): partial(_turn_clockwise, angle) for angle in settings.angles}


def load_for_dealing(settings: SourceSettings, fewest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The images, their labels, and the order in which to deal those of the wanted classes."""
    images, labels = _load(settings)
    for name in settings.classes:
        if name not in list("0123456789"):
            raise unknown("class", name, "0123456789")
    order = np.random.default_rng(derive_seed(settings.data_seed, "deal")).permutation(len(labels))
    if settings.classes:
        order = order[np.isin(labels[order], [int(name) for name in settings.classes])]
    if len(order) < fewest:
        raise InputError(
            f"{len(order):,} digits are too few for these domains, which need {fewest:,}. "
            f"Ask for fewer domains, or use `digits: full`. {mnist.LOCAL_COPY}"
        )
    # Dealt class by class, every domain and split gets its exact share of each class.
    return images, labels, order[np.argsort(labels[order], kind="stable")]


def read_digits(settings: SourceSettings, samples_path: Path) -> Draft:
    styles = digit_styles(settings)
    images, labels, order = load_for_dealing(settings, len(styles) * len(SPLIT_CYCLE))
    size = SIDE if settings.image_size == "auto" else settings.image_size
    shape = (3 if settings.channels == 3 else 1, size, size)
    draft = Draft("images", [], [], [], [])
    with samples_path.open("wb") as file, progress("Making domains", len(order)) as advance:
        samples = SampleFile(file, len(order), shape)
        for position, (domain, style) in enumerate(styles.items()):
            random = np.random.default_rng(derive_seed(settings.data_seed, "style", domain))
            hand = order[position :: len(styles)]
            splits = np.resize(SPLIT_CYCLE if settings.splits else [TRAIN], len(hand))
            for place in random.permutation(len(hand)):
                digit = hand[place]
                styled = style(Image.fromarray(images[digit]).resize((SIDE, SIDE), BILINEAR), random)
                samples.write(len(draft.ids), np.broadcast_to(np.asarray(styled.resize((size, size), BILINEAR)), shape))
                draft.ids.append(str(digit))
                draft.domains.append(domain)
                draft.labels.append(str(labels[digit]))
                draft.splits.append(str(splits[place]))
            advance(len(draft.ids))
    return draft


def _load(settings: SourceSettings) -> mnist.Digits:
    if settings.digits == "full":
        return mnist.read_idx_digits(project_path(settings.source)) if settings.source else mnist.download_digits()
    if settings.source:
        raise InputError(
            f"`source` is set, but {settings.dataset} with `digits: embedded` would not read it. "
            "Set `digits: full` for idx files, or `dataset` to images or table for your own data."
        )
    return mnist.embedded_digits()
