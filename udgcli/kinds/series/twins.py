"""The fixed features again in torch, for ONNX and for the `raw` control. Each follows its NumPy original."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad

from udgcli.kinds.series.constants import (
    FLOOR,
    LARGEST_LEVEL,
    LARGEST_SCORE,
    LARGEST_VALUE,
    QUANTILES,
    REACH,
    RELATIVE_FLOOR,
    RESOLUTION,
)

Scaling = dict[str, list[float]]


class Constants(nn.Module):
    """Arrays that follow the module to its device, and stay out of its weights."""

    def __init__(self, **arrays: object) -> None:
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, torch.from_numpy(np.array(values, np.float32, order="C")), persistent=False)

    def __getitem__(self, name: str) -> Tensor:
        return self.get_buffer(name)


class Twin(nn.Module):
    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.scaling = Constants(**scaling)

    def measure(self, signals: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, samples: Tensor) -> Tensor:
        scaling = self.scaling
        with torch.autocast(samples.device.type, enabled=False):
            measures = self.measure((samples - scaling["levels"][:, None]) / scaling["spreads"][:, None])
        return zero_for_nan((measures - scaling["centre"]) / scaling["scale"]).clamp(-LARGEST_SCORE, LARGEST_SCORE)


class SpectralTwin(Twin):
    def __init__(self, scaling: Scaling, frame: int, bands: np.ndarray, pairs: np.ndarray) -> None:
        super().__init__(scaling)
        self.frame = frame
        # The Fourier transform as a matrix, which every runtime can do.
        angles = 2 * np.pi * np.outer(np.arange(frame), np.arange(frame // 2 + 1)) / frame
        pairs = pairs[0] * len(scaling["levels"]) + pairs[1]
        self.own = Constants(
            cosines=np.cos(angles), sines=np.sin(angles), bands=bands, pairs=pairs, quantiles=QUANTILES
        )

    def measure(self, signals: Tensor) -> Tensor:
        own, waves, counts = self.own, _centred(signals), _counts(signals)
        variances = waves.square().sum(2, keepdim=True) / counts
        frames = pad(waves, (0, -waves.shape[2] % self.frame)).unflatten(2, (-1, self.frame))
        power = ((frames @ own["cosines"]).square() + (frames @ own["sines"]).square()).sum(2) @ own["bands"] / counts
        unit, steps = waves / ((variances + FLOOR) * counts).sqrt(), signals[:, :, 1:] - signals[:, :, :-1]
        parts = (
            self._quantiles(signals).asinh(),
            self._quantiles(steps).asinh(),
            _relative_power(signals),
            _relative_power(steps),
            (power + RELATIVE_FLOOR * variances + FLOOR).log(),
            (unit @ unit.transpose(1, 2)).flatten(1).index_select(1, own["pairs"].long()),
        )
        return torch.cat([part.flatten(1) for part in parts], 1)

    def _quantiles(self, signals: Tensor) -> Tensor:
        ordered = torch.where(signals.isnan(), torch.inf, signals).sort(2).values
        places = self.own["quantiles"] * (_counts(signals) - 1).clamp(min=0)
        low, high = (ordered.gather(2, end.long()) for end in (places.floor(), places.ceil()))
        return low + (high - low) * (places - places.floor())


class MiniRocketTwin(Twin):
    def __init__(self, scaling: Scaling, dilations: "list[DilationTwin]") -> None:
        super().__init__(scaling)
        self.dilations = nn.ModuleList(dilations)

    def measure(self, signals: Tensor) -> Tensor:
        values, is_known = (signals * RESOLUTION).round(), (~signals.isnan()).float()
        means = (zero_for_nan(values).double().sum(2, keepdim=True) / _counts(values).clamp(min=1).double()).round()
        excess = (means - means.clamp(-LARGEST_LEVEL, LARGEST_LEVEL)).float()
        values = zero_for_nan(values - excess).clamp(-LARGEST_VALUE, LARGEST_VALUE)
        has_value, is_absent = is_known.amax(1, keepdim=True), 1 - is_known.amax(2)
        return torch.cat([dilation(values, has_value, is_absent) for dilation in self.dilations], 1)


class DilationTwin(nn.Module):
    def __init__(
        self, spacing: int, weights: np.ndarray, is_unpadded: np.ndarray, thresholds: list[list[float]]
    ) -> None:
        """`weights` are (kernels, taps, channels)."""
        super().__init__()
        self.spacing = spacing
        self.own = Constants(
            weights=weights.transpose(0, 2, 1),
            uses=weights.any(1).T,
            is_unpadded=is_unpadded[:, None],
            thresholds=thresholds,
        )

    def forward(self, values: Tensor, has_value: Tensor, is_absent: Tensor) -> Tensor:
        own, reach, length = self.own, REACH * self.spacing, values.shape[2]
        outputs = conv1d(values, own["weights"], padding=reach, dilation=self.spacing)
        around = pad(has_value, (reach, reach))
        is_inner = has_value * around[:, :, :length] * around[:, :, 2 * reach :]
        is_counted = torch.where(own["is_unpadded"] > 0, is_inner, has_value)
        counts = torch.where(is_absent @ own["uses"] > 0, torch.nan, is_counted.sum(2))
        return torch.cat([((outputs > each[:, None]) * is_counted).sum(2) / counts for each in own["thresholds"]], 1)


def zero_for_nan(values: Tensor) -> Tensor:
    return torch.where(values.isnan(), 0, values)


def _counts(signals: Tensor) -> Tensor:
    return (~signals.isnan()).float().sum(2, keepdim=True)


def _centred(signals: Tensor) -> Tensor:
    return zero_for_nan(signals - zero_for_nan(signals).sum(2, keepdim=True) / _counts(signals))


def _relative_power(signals: Tensor) -> Tensor:
    power = (_centred(signals).square().sum(2, keepdim=True) / _counts(signals) + FLOOR).log()
    return power - zero_for_nan(power).sum(1, keepdim=True) / (~power.isnan()).float().sum(1, keepdim=True)
