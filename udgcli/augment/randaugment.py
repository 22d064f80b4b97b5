"""RandAugment (Cubuk et al., 2020) with torchvision's 14 operations and magnitudes, for whole batches."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from udgcli.augment import pixels
from udgcli.augment.draws import Draws, Values, change_where, constant, library_of
from udgcli.augment.geometry import affine

GEOMETRIC = ("shear", "shear", "shift", "shift", "rotate")
# Each takes the signed magnitude as a share of the largest.
PHOTOMETRIC: dict[str, Callable[[Tensor, Values], Tensor]] = {
    "brightness": lambda images, level: pixels.brightness(images, 1 + 0.9 * level),
    "colour": lambda images, level: pixels.colour(images, 1 + 0.9 * level, 0 * level),
    "contrast": lambda images, level: pixels.contrast(images, 1 + 0.9 * level),
    "sharpness": lambda images, level: pixels.sharpness(images, 1 + 0.9 * level),
    "posterize": lambda images, level: pixels.posterize(images, 8 - (4 * abs(level)).round()),
    "solarize": lambda images, level: pixels.solarize(images, 1 - abs(level)),
    "autocontrast": lambda images, _: pixels.autocontrast(images),
    "equalize": lambda images, _: pixels.equalize(images),
}
OPERATIONS = (*GEOMETRIC, *PHOTOMETRIC, "identity")
LARGEST_TURN = 30
UNMOVED = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


def _clipped(operation: Callable[[Tensor, Values], Tensor], images: Tensor, level: Values) -> Tensor:
    return operation(images, level).clamp_(0, 1)


@dataclass(frozen=True)
class RandAugment:
    rounds: int = 5
    level: float = 9 / 30
    excluded: Collection[str] = ()

    @property
    def operations(self) -> list[str]:
        return [name for name in OPERATIONS[:-1] if name not in self.excluded]

    def _draw(self, draws: Draws) -> tuple[Values, Values]:
        xp = library_of(values := draws.unit(self.rounds))
        picks = xp.floor(values * len(OPERATIONS))
        for place, name in enumerate(OPERATIONS):
            if name in self.excluded:
                picks = xp.where(picks == place, -1, picks)
        return picks, xp.where(draws.unit(self.rounds) < 0.5, -self.level, self.level)

    def draw(self, draws: Draws) -> tuple[Values, Callable[[Tensor], Tensor]]:
        """Each row's geometric picks as one map, and a function that applies its other picks in order."""
        picks, levels = self._draw(draws)
        maps = constant(UNMOVED, levels)
        for pick, level in zip(picks.T, levels.T, strict=True):
            shear_x, shear_y, shift_x, shift_y, turn = (level * (pick == place) for place in range(len(GEOMETRIC)))
            shift = library_of(level).stack([shift_x, shift_y], 1) * 150 / 331
            maps = maps @ affine(turn * LARGEST_TURN, 0.3 * shear_x, 0.3 * shear_y, shift)

        def recolour(images: Tensor) -> Tensor:
            images.clamp_(0, 1)
            for pick, level in zip(picks.T, levels.T, strict=True):
                for place, operation in enumerate(PHOTOMETRIC.values(), start=len(GEOMETRIC)):
                    images = change_where(pick == place, partial(_clipped, operation), images, level)
            return images

        return maps, recolour
