"""From stored samples to network inputs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from udgcli.common.moved import moved
from udgcli.networks.scaling import TableInputs, TableScaling

__getattr__ = moved(fit_scaling="networks.scaling:fit_scaling")


class ImageInputs(nn.Module):
    """Bytes to [0, 1], and from the stored side to the network's where `sides` names both.

    Below 1, `crop` keeps that central fraction of each side.
    """

    resampler: Tensor | None

    def __init__(self, sides: tuple[int, int] | None = None, crop: float = 1) -> None:
        super().__init__()
        matrix = None
        if sides:
            # Antialiased bicubic resizing as a matrix, which every device and ONNX compute alike.
            stored, seen = sides
            resized = round(seen / crop)
            matrix = interpolate(torch.eye(stored)[None, None], (resized, stored), mode="bicubic", antialias=True)[0, 0]
            matrix = matrix.narrow(0, round((resized - seen) / 2), seen)
        self.register_buffer("resampler", matrix, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(torch.float32, copy=True).div_(255)
        if self.resampler is None:
            return images
        return (self.resampler @ images @ self.resampler.T).float().clamp(0, 1)


class UnitInputs(nn.Module):
    """Frozen features, centred on the training rows and scaled to unit length."""

    centre: Tensor

    def __init__(self, centre: list[float]) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return normalize(features - self.centre)


def make_inputs(scaling: TableScaling | None) -> nn.Module:
    return TableInputs(scaling) if scaling else ImageInputs()
