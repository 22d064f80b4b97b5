"""DomCLP's RandAugment, operation by operation against Pillow."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from udgcli.augment.draws import Draws
from udgcli.augment.policies import IMAGE_POLICIES
from udgcli.augment.randaugment_domclp import OPERATIONS, DomclpRandAugment

SIDE = 224
PICTURE = Image.fromarray(np.random.default_rng(0).integers(20, 240, (9, 9, 3), np.uint8)).resize((SIDE, SIDE))


def as_tensor(picture):
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None] / 255


def cut_out(picture, place):
    picture, corner = picture.copy(), int(place * SIDE - 6)
    ImageDraw.Draw(picture).rectangle((corner, corner, corner + 11, corner + 11), (125, 123, 114))
    return picture


def pillows(picture, draw):
    """In the order of OPERATIONS."""
    sign = -1 if draw < 0.5 else 1
    shear, shift = 0.09 * sign, 30 * sign
    maps = (1, shear, 0, 0, 1, 0), (1, 0, 0, shear, 1, 0), (1, 0, shift, 0, 1, 0), (1, 0, 0, 0, 1, shift)
    enhancers = ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness, ImageEnhance.Sharpness
    return [
        *(operation(picture) for operation in (ImageOps.autocontrast, ImageOps.equalize, ImageOps.invert)),
        ImageOps.posterize(picture, 1),
        ImageOps.solarize(picture, 77),
        ImageOps.solarize(picture.point(lambda level: min(level + 33, 255)), 128),
        *(enhancer(picture).enhance(0.64) for enhancer in enhancers),
        picture.rotate(9 * sign),
        *(picture.transform(picture.size, Image.Transform.AFFINE, each) for each in maps),
        cut_out(picture, draw),
    ]


@pytest.mark.parametrize("draw", [0.3, 0.8])
def test_each_operation_is_pillows(draw):
    for (name, operation), expected in zip(OPERATIONS, pillows(PICTURE, draw), strict=True):
        levels = 255 * (operation(as_tensor(PICTURE), np.full((1, 2), draw, np.float32)) - as_tensor(expected)).abs()
        # Pillow rounds down, and may take the other pixel where two are equally near.
        assert (levels > 1.5).float().mean() < (0.01 if name in ("rotate", "shear") else 1e-9), name


def test_operations_follow_each_other_so_that_inversion_turns_the_black_fill_white():
    class ShiftThenInvert:
        def unit(self, *_):
            return np.array([[[13.5 / 16, 0.9, 0], [2.5 / 16, 0, 0]]], np.float32)

    found = DomclpRandAugment(rounds=2).draw(ShiftThenInvert())[1](as_tensor(PICTURE))
    torch.testing.assert_close(found, as_tensor(ImageOps.invert(pillows(PICTURE, 0.9)[13])))
    assert (found[..., -30:] == 1).all()


@pytest.mark.parametrize("rounds", [1, 5])
def test_a_view_draws_that_many_of_sixteen_operations(rounds):
    policy = IMAGE_POLICIES["randaugment-domclp"]
    policy = policy.adjusted(set(policy.operations) - {"invert"}, False, None, rounds)
    views = policy(torch.zeros(4000, 1, 4, 4), Draws(np.random.default_rng(0), 1, 4000, slice(None)))
    inverted_an_odd_number_of_times = (1 - (1 - 2 / 16) ** rounds) / 2
    assert views.mean().item() == pytest.approx(inverted_an_odd_number_of_times, abs=0.02)
