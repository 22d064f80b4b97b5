import torch
from torch import Tensor, nn

from udgcli.losses.precision import unit
from udgcli.networks.heads import EMBEDDING


class Queue(nn.Module):
    """The latest `size` unit vectors, random at first. Each has a tag, such as its domain, which starts at -1."""

    keys: Tensor
    tags: Tensor
    position: Tensor

    def __init__(self, size: int, width: int = EMBEDDING) -> None:
        super().__init__()
        self.register_buffer("keys", unit(torch.randn(size, width)))
        self.register_buffer("tags", torch.full((size,), -1))
        self.register_buffer("position", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def push(self, keys: Tensor, tags: Tensor | None = None) -> None:
        size = len(self.keys)
        keys = keys[-size:]
        slots = (self.position + torch.arange(len(keys), device=keys.device)) % size
        self.keys.index_copy_(0, slots, unit(keys))
        if tags is not None:
            self.tags.index_copy_(0, slots, tags[-size:])
        self.position.add_(len(keys)).remainder_(size)
