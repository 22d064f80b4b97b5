"""From stored samples to network inputs."""

import torch
from torch import Tensor, nn

from udgcli.common.moved import moved
from udgcli.networks.scaling import TableInputs, TableScaling

__getattr__ = moved(fit_scaling="networks.scaling:fit_scaling")


class ImageInputs(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.to(torch.float32, copy=True).div_(255)


def make_inputs(scaling: TableScaling | None) -> nn.Module:
    return TableInputs(scaling) if scaling else ImageInputs()
