"""The RandAugment that DomCLP trained with: 16 operations of one strength each, and no identity."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import grid_sample

from udgcli.augment import pixels
from udgcli.augment.draws import Draws, Values, change_where, constant, library_of, send
from udgcli.augment.geometry import affine, sampling_grids
from udgcli.augment.randaugment import UNMOVED, RandAugment

FACTOR, SHEAR, DEGREES = 0.64, 0.09, 9
SHIFT, CUT_OUT = 30 / 224, 12 / 224
CUT_OUT_COLOUR = [125, 123, 114]

Operation = Callable[[Tensor, Values], Tensor]
"""From images and two draws in [0, 1) for each, (n, 2)."""


def _fixed(operation: Callable[[Tensor, Values], Tensor], value: float) -> Operation:
    return lambda images, draws: operation(images, constant([value], draws))


def _moved(angle: float = 0, shear: tuple[float, float] = (0, 0), shift: tuple[float, float] = (0, 0)) -> Operation:
    """With either sign, the nearest pixel and black fill. As in Pillow, a shear keeps the top left corner in place."""

    def move(images: Tensor, draws: Values) -> Tensor:
        sign = library_of(draws).where(draws[:, 0] < 0.5, -1.0, 1.0)
        offset = sign[:, None] * constant([shift[0] + shear[0] / 2, shift[1] + shear[1] / 2], draws)
        maps = affine(sign * angle, sign * shear[0], sign * shear[1], offset)
        return grid_sample(images, sampling_grids(images, maps), "nearest", align_corners=False)

    return move


def _solarize(level: int) -> Operation:
    return _fixed(pixels.solarize, (level - 0.5) / 255)


def _cut_out(images: Tensor, draws: Values) -> Tensor:
    side = images.shape[-1]
    corner = library_of(draws).floor((draws - CUT_OUT / 2).clip(min=0) * side)
    inside = constant(list(range(side)), draws) - corner[..., None]
    across, down = send((inside >= 0) & (inside < max(1, round(CUT_OUT * side))), images).unbind(1)
    colour = send(constant(CUT_OUT_COLOUR, draws)[: images.shape[1], None, None] / 255, images)
    return colour.where(down[:, None, :, None] & across[:, None, None, :], images)


# Under the names that `augment_exclude` knows.
OPERATIONS: tuple[tuple[str, Operation], ...] = (
    ("autocontrast", lambda images, _: pixels.autocontrast(images)),
    ("equalize", lambda images, _: pixels.equalize(images)),
    ("invert", lambda images, _: pixels.invert(images)),
    ("posterize", _fixed(pixels.posterize, 1)),
    ("solarize", _solarize(77)),
    ("solarize", lambda images, draws: _solarize(128)(images.add_(33 / 255).clamp_(max=1), draws)),
    ("colour", lambda images, _: images.lerp_(pixels.luminance(images), 1 - FACTOR)),
    ("contrast", _fixed(pixels.contrast, FACTOR)),
    ("brightness", _fixed(pixels.brightness, FACTOR)),
    ("sharpness", _fixed(pixels.sharpness, FACTOR)),
    ("rotate", _moved(angle=DEGREES)),
    ("shear", _moved(shear=(SHEAR, 0))),
    ("shear", _moved(shear=(0, SHEAR))),
    ("shift", _moved(shift=(SHIFT, 0))),
    ("shift", _moved(shift=(0, SHIFT))),
    ("erase", _cut_out),
)


@dataclass(frozen=True)
class DomclpRandAugment(RandAugment):
    """The geometric operations cannot join the crop's warp, since later operations change their black fill."""

    @property
    def operations(self) -> list[str]:
        return [name for name, _ in OPERATIONS if name not in self.excluded]

    def draw(self, draws: Draws) -> tuple[Values, Callable[[Tensor], Tensor]]:
        values = draws.unit(self.rounds, 3)

        def change(images: Tensor) -> Tensor:
            for drawn in values.swapaxes(0, 1):
                picks = library_of(drawn).floor(drawn[:, 0] * len(OPERATIONS))
                for place, (name, operation) in enumerate(OPERATIONS):
                    if name not in self.excluded:
                        images = change_where(picks == place, operation, images, drawn[:, 1:])
            return images

        return constant(UNMOVED, values), change
