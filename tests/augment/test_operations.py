import numpy as np
import pytest
import torch
from scipy import ndimage
from torchvision.transforms.v2 import functional as reference

from udgcli.augment import pixels
from udgcli.augment.edges import canny, sketch
from udgcli.augment.fourier import restyle
from udgcli.augment.geometry import affine, warp

FACTORS = np.array([0.5, 0.9, 1.4], np.float32)


def noise_images(channels=3, size=20):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(20, 230, (3, channels, size, size), generator=generator, dtype=torch.uint8)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("ours", "theirs", "values"),
    [
        (pixels.brightness, reference.adjust_brightness, FACTORS),
        (pixels.contrast, reference.adjust_contrast, FACTORS),
        (pixels.sharpness, reference.adjust_sharpness, FACTORS),
        (lambda images, factor: pixels.colour(images, factor, 0 * factor), reference.adjust_saturation, FACTORS),
        (
            lambda images, level: pixels.solarize(images, level / 255),
            reference.solarize,
            np.array([60.5, 128.5, 200.5]),
        ),
        (pixels.posterize, reference.posterize, np.array([2, 5, 7])),
        (lambda images, _: pixels.autocontrast(images), lambda image, _: reference.autocontrast(image), FACTORS),
        (lambda images, _: pixels.equalize(images), lambda image, _: reference.equalize(image), FACTORS),
        (lambda images, _: pixels.invert(images), lambda image, _: reference.invert(image), FACTORS),
    ],
)
def test_each_row_gets_torchvisions_operation_with_its_own_value(ours, theirs, values, channels):
    images = noise_images(channels)
    expected = torch.stack([theirs(image, value.item()) for image, value in zip(images, values, strict=True)])
    torch.testing.assert_close(ours(images / 255, values).clamp(0, 1) * 255, expected.float(), atol=1.5, rtol=0)


def test_a_turn_of_the_hue_keeps_the_brightness():
    images = noise_images() / 255
    turned = pixels.colour(images, np.ones(3), np.full(3, 0.3))
    torch.testing.assert_close(pixels.luminance(turned), pixels.luminance(images))
    assert (turned - images).abs().mean() > 0.1


def test_blur_matches_scipy_away_from_the_border():
    images = noise_images() / 255
    expected = ndimage.gaussian_filter(images.numpy(), (0, 0, 1, 1))
    blurred = pixels.blur(images, np.full(3, 1 / 20)).numpy()
    np.testing.assert_allclose(blurred[..., 5:-5, 5:-5], expected[..., 5:-5, 5:-5], atol=1e-4)


def test_noise_has_each_rows_own_deviation_and_pattern():
    noisy = pixels.noise(torch.zeros(2, 1, 64, 64), np.array([0.1, 0.3]), np.array([0.2, 0.7])).flatten(1)
    np.testing.assert_allclose(noisy.std(1), [0.1, 0.3], rtol=0.05)
    assert abs(np.corrcoef(noisy)[0, 1]) < 0.1


def test_erasing_paints_one_box():
    erased = pixels.erase(torch.zeros(1, 1, 10, 10), *np.array([[0.2], [0.4], [0.0], [1.0], [0.5]]))
    assert (erased[0, 0, :2, 6:] == 0.5).all()
    assert erased.count_nonzero() == 8


def test_a_quarter_turn_and_a_shift_land_on_whole_pixels():
    images, zeros = noise_images()[:2] / 255, np.zeros(2)
    views = warp(images, affine(np.array([90, 0]), zeros, zeros, np.array([[0, 0], [0.1, 0]])))
    torch.testing.assert_close(views[0], images[0].rot90(1, (1, 2)))
    torch.testing.assert_close(views[1, ..., :-2], images[1, ..., 2:])


def test_edge_maps_outline_a_square_and_leave_flat_ground():
    images = torch.zeros(2, 3, 24, 24)
    images[0, :, 6:18, 6:18] = 1
    edges = canny(images)[:, 0]
    assert not edges[1].any()
    assert edges[0, 12].nonzero().flatten().tolist() in ([5, 17], [5, 18], [6, 17], [6, 18])
    assert edges[0, :, 12].sum() == 2
    assert sketch(images)[0, 0, 12, [0, 6, 12]].tolist() == [1, 0, 1]


@pytest.mark.parametrize("size", [15, 16])
def test_restyling_swaps_the_amplitudes_inside_the_window_alone(size):
    images = (noise_images(size=size) / 255).double()
    styled = restyle(images, images[1], 0.5)
    near_zero = np.abs(np.fft.fftfreq(size, 1 / size)).round() <= size // 4
    window = near_zero[:, None] & near_zero
    before, after = np.fft.fft2(images.numpy()), np.fft.fft2(styled.numpy())
    np.testing.assert_allclose(np.abs(after), np.where(window, np.abs(before[1]), np.abs(before)), atol=1e-9)
    np.testing.assert_allclose(after / np.abs(after), before / np.abs(before), atol=1e-6)
    torch.testing.assert_close(styled[1], images[1])
