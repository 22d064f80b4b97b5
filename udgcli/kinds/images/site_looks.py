"""Digits from many sites, each with its own ground, pen and stripes. The magnitudes are fixed: never tune them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from udgcli.common.console import progress
from udgcli.common.seeds import derive_seed
from udgcli.datasets.draft import Draft
from udgcli.datasets.store import TRAIN
from udgcli.kinds.images.digit_source import DigitSource, refuse_numbers
from udgcli.kinds.images.digits import BILINEAR, SIDE, SPLIT_CYCLE, load_for_dealing
from udgcli.kinds.images.sample_file import SampleFile
from udgcli.kinds.source import Survey
from udgcli.settings.data import SourceSettings

NEW = "new"
"""The domain to hold out. It pools further sites, which are the same whatever the number of `sites`."""
NEW_SITES = 50
ONE_NEW_IN = 5
SMALLEST_CONTRAST = 0.25
LARGEST_STRIPE = 0.3
STRIPE_PERIODS = (4, 12)


@dataclass(frozen=True)
class Look:
    """Colours are in [0, 1]."""

    ground: np.ndarray
    """(SIDE, SIDE, 3), with the stripes."""
    pen: np.ndarray

    @classmethod
    def of_site(cls, site: str, settings: SourceSettings) -> Self:
        random = np.random.default_rng(derive_seed(settings.data_seed, "look", site))
        ground, pen = random.random((2, 3))
        while abs(ground.mean() - pen.mean()) < SMALLEST_CONTRAST:
            ground, pen = random.random((2, 3))
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        y, x = np.indices((SIDE, SIDE))
        wave = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / random.uniform(*STRIPE_PERIODS) + phase)
        striped = (ground + wave[..., None] * random.uniform(-LARGEST_STRIPE, LARGEST_STRIPE, 3)).clip(0, 1)
        strength = settings.look_strength
        return cls(strength * striped, 1 - strength * (1 - pen))

    def draw(self, digit: np.ndarray) -> Image.Image:
        ink = np.asarray(Image.fromarray(digit).resize((SIDE, SIDE), BILINEAR))[..., None] / 255
        colours = ink * self.pen + (1 - ink) * self.ground
        return Image.fromarray((255 * colours).round().astype(np.uint8))


def domain_names(settings: SourceSettings) -> list[str]:
    return [NEW, *(f"site{number:04}" for number in range(1, settings.sites + 1))]


def deal_sites(count: int, settings: SourceSettings) -> list[tuple[str, str]]:
    """The domain and the site of each of `count` digits, which take turns."""
    sites, dealt = domain_names(settings)[1:], []
    for position in range(count):
        rounds, place = divmod(position, ONE_NEW_IN)
        if place == 0:
            dealt.append((NEW, f"{NEW}{rounds % NEW_SITES}"))
        else:
            site = sites[(position - rounds - 1) % len(sites)]
            dealt.append((site, site))
    return dealt


class SiteLooksSource(DigitSource):
    def survey(self, given: Collection[str]) -> Survey:
        found = super().survey(given)
        domains = Counter(domain for domain, _ in deal_sites(found.labels, self.settings))
        return replace(found, domains=dict(domains), notes=[f"Found {found.labels:,} MNIST digits."])

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        assert path, "The digits are always stored in a file."
        settings = self.settings
        refuse_numbers(settings)
        images, labels, order = load_for_dealing(settings, fewest=2 * settings.sites)
        dealt = deal_sites(len(order), settings)
        looks = {site: Look.of_site(site, settings) for _, site in set(dealt)}
        # Shuffled within each domain. The cycle of splits runs on from site to site, since a site may have few digits.
        shuffled = np.random.default_rng(derive_seed(settings.data_seed, "splits")).permutation(len(order))
        places = sorted(shuffled, key=lambda place: dealt[place][0])
        splits = np.resize(SPLIT_CYCLE if settings.splits else [TRAIN], len(order))

        size = SIDE if settings.image_size == "auto" else settings.image_size
        mode, channels = ("L", 1) if settings.channels == 1 else ("RGB", 3)
        draft = Draft("images", [], [], [], [])
        with path.open("wb") as file, progress("Making sites", len(order)) as advance:
            samples = SampleFile(file, len(order), (channels, size, size))
            for row, place in enumerate(places):
                digit, (domain, site) = order[place], dealt[place]
                picture = looks[site].draw(images[digit]).convert(mode).resize((size, size), BILINEAR)
                samples.write(row, np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1))
                draft.ids.append(str(digit))
                draft.domains.append(domain)
                draft.labels.append(str(labels[digit]))
                draft.splits.append(str(splits[row]))
                advance(row + 1)
        return draft, None
