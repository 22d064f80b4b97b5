"""Views of a batch of recordings (n, channels, time), whose channels are scaled to a usual deviation of 1."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from udgcli.augment import pixels
from udgcli.augment.draws import Draws, per_row, send


@dataclass(frozen=True)
class SeriesPolicy:
    crop: float = 0
    """The largest part of a recording that is cut off. The rest is stretched back to its length."""
    gain: float = 0
    """Each channel is multiplied by up to exp(±gain)."""
    offset: float = 0
    noise: float = 0
    drop_channels: float = 0
    """The share of channels that become zero."""
    max_rotation = 0.0

    def __call__(self, signals: Tensor, draws: Draws, one_style: bool = False) -> Tensor:
        # All are drawn whatever the amounts, so that leaving one operation out disturbs no other.
        views, (_, channels, length) = signals.repeat(draws.views, 1, 1), signals.shape
        cut, place, deviation, noise_place = draws.unit(4).T
        gain, offset, drop = (send(draws.unit(channels, 1), views) for _ in range(3))
        if self.crop:
            cut = per_row(self.crop * cut, views)
            views = stretch(views, cut * per_row(place, views) * (length - 1), (1 - cut) * (length - 1), length)
        views = views * (self.gain * (2 * gain - 1)).exp() + self.offset * (2 * offset - 1)
        views = pixels.noise(views, self.noise * deviation, noise_place)
        # The channel of the highest draw always stays.
        return views * ((drop >= self.drop_channels) | (drop == drop.amax(1, keepdim=True)))

    @property
    def operations(self) -> list[str]:
        return [name for name, amount in vars(self).items() if amount]

    def adjusted(self, excluded: Collection[str]) -> "SeriesPolicy":
        return replace(self, **{name: 0 for name in self.operations if name in excluded})


def stretch(signals: Tensor, starts: Tensor | float, spans: Tensor, length: int) -> Tensor:
    """`length` evenly spaced points of each recording, by linear interpolation. `starts` and `spans` are (n, 1, 1)."""
    places = starts + spans * torch.arange(length, device=signals.device) / (length - 1)
    places = places.clamp(max=signals.shape[2] - 1).expand(-1, signals.shape[1], -1)
    low, high = (signals.gather(2, end.long()) for end in (places.floor(), places.ceil()))
    return low + (high - low) * (places - places.floor())


SERIES_POLICIES = {
    "series": SeriesPolicy(crop=0.5, gain=0.3, offset=0.3, noise=0.2, drop_channels=0.1),
    "series-mild": SeriesPolicy(crop=0.2, gain=0.15, offset=0.1, noise=0.05),
    "none": SeriesPolicy(),
}
