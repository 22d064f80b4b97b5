"""SimCLR as a user of lightly writes it: a DataLoader of Pillow images, lightly's head and loss, and a plain loop."""

import sys
import time
from itertools import islice

import numpy as np
import torch
from lightly.data import LightlyDataset
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import GaussianBlur, RandomSolarization
from lightly.transforms.multi_view_transform import MultiViewTransform
from PIL import Image, ImageFilter, ImageOps
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from udgcli.networks import create_backbone


class Pictures(Dataset):
    """Decoded and resized beforehand, as udg's are. Reading files would only slow this script down."""

    def __init__(self, samples: np.ndarray, length: int) -> None:
        self.images = [Image.fromarray(sample.transpose(1, 2, 0).squeeze()) for sample in samples]
        self.length, self.transform = length, None

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[list[torch.Tensor], int]:
        return self.transform(self.images[index % len(self.images)]), 0


def outline(image: Image.Image) -> Image.Image:
    return ImageOps.invert(image.convert("L").filter(ImageFilter.FIND_EDGES)).convert(image.mode)


def add_noise(image: torch.Tensor) -> torch.Tensor:
    return (image + 0.075 * torch.randn_like(image)).clamp(0, 1)


def nearest_transform(policy: str, size: int) -> transforms.Compose:
    """The policy's nearest stock transforms. Uneven light has none, and is left out."""
    bilinear, negative = transforms.InterpolationMode.BILINEAR, 0.2 if policy == "general" else 0.1
    if policy == "general":
        steps = [transforms.RandomAffine(15, (0.15, 0.15), (0.85, 1.3), 11, bilinear), transforms.ColorJitter(0.4, 0.5)]
    else:
        steps = [
            transforms.RandomResizedCrop(size, (0.3, 1)),
            transforms.RandomAffine(15, (0.05, 0.05), None, 6, bilinear),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([outline], 0.3),
            transforms.ColorJitter(0.4, 0.5, 0.6, 0.2),
            transforms.RandomGrayscale(0.2),
        ]
    return transforms.Compose(
        [
            *steps,
            RandomSolarization(negative),
            transforms.RandomInvert(negative),
            GaussianBlur(prob=0.15, sigmas=(0.01 * size, 0.035 * size)),
            transforms.ToTensor(),
            transforms.RandomApply([add_noise], 0.3),
            transforms.RandomErasing(0.15, (0.01, 0.09)),
        ]
    )


def samples_per_second(
    samples: np.ndarray,
    backbone_name: str,
    policy: str,
    batch_size: int,
    steps: int,
    workers: int,
    device: str,
    precision: str,
) -> float:
    backbone = create_backbone(backbone_name, *samples.shape[1:3])
    model = nn.Sequential(backbone, SimCLRProjectionHead(backbone.width, backbone.width, 128)).to(device)
    criterion, optimizer = NTXentLoss(0.2), torch.optim.AdamW(model.parameters(), 1e-3)
    views = MultiViewTransform([nearest_transform(policy, samples.shape[-1])] * 2)
    # The workers stay busy from the first timed step to the last, as they do in the middle of an epoch.
    warmup = 2 + workers
    pictures = Pictures(samples, batch_size * (steps + warmup + 3 * workers))
    loader = DataLoader(
        LightlyDataset.from_torch_dataset(pictures, views),
        batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        pin_memory=device == "cuda",
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
    )
    for step, ((first, second), _, _) in enumerate(islice(loader, warmup + steps), start=1):
        with torch.autocast(device, getattr(torch, precision), enabled=precision != "float32"):
            loss = criterion(model(first.to(device)), model(second.to(device)))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == warmup:
            loss.item()
            began = time.perf_counter()
    loss.item()
    return steps * batch_size / (time.perf_counter() - began)
