import numpy as np
import pytest
import torch

from udgcli.networks.orientations import DIRECTIONS, Orientations


def stripes(degrees, size=48):
    down, across = np.mgrid[:size, :size]
    phase = across * np.cos(np.radians(degrees)) + down * np.sin(np.radians(degrees))
    return torch.from_numpy(0.5 + 0.4 * np.sin(phase / 2)).float()[None, None]


@pytest.mark.parametrize("direction", range(DIRECTIONS))
def test_stripes_light_up_the_plane_of_their_direction(direction):
    planes = Orientations(1, 48)(stripes(direction * 180 / DIRECTIONS))
    assert (planes[0, :, 1:-1, 1:-1].argmax(0) == direction).all()


def test_neither_a_negative_nor_lower_contrast_changes_the_planes():
    images, layer = torch.rand(2, 1, 48, 48, generator=torch.Generator().manual_seed(0)), Orientations(1, 48)
    torch.testing.assert_close(layer(1 - images), layer(images), rtol=0, atol=2e-3)
    torch.testing.assert_close(layer(images / 2), layer(images), rtol=0, atol=0.02)


def test_flat_images_differ_by_hue_alone_and_pass_back_finite_gradients():
    colours = torch.tensor([[0.2, 0.2, 0.2], [0.9, 0.9, 0.9], [0.9, 0.2, 0.2]])
    images = colours[:, :, None, None].repeat(1, 1, 48, 48).requires_grad_()
    dark, light, red = planes = Orientations(3, 48)(images)
    assert torch.equal(dark, light)
    assert not torch.allclose(dark, red)
    planes.sum().backward()
    assert images.grad.isfinite().all()


@pytest.mark.parametrize("size", [8, 29, 41, 48, 70, 224])
def test_the_grid_is_what_the_layer_announces(size):
    layer = Orientations(3, size)
    assert layer(torch.zeros(1, 3, size, size)).shape == (1, layer.planes, layer.grid, layer.grid)
    assert layer.grid <= 12
