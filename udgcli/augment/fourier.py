"""Batch styles standardization (Scalbert et al., 2023)."""

import torch
from torch import Tensor


def restyle(images: Tensor, reference: Tensor, ratio: float) -> Tensor:
    """Give images (n, c, h, w) the low-frequency amplitudes of `reference` (c, h, w). The result is not clipped."""
    height, width = images.shape[2:]
    reach = int(ratio * min(height, width) / 2)
    rows = torch.arange(height, device=images.device)
    columns = torch.arange(width // 2 + 1, device=images.device)
    window = (torch.minimum(rows, height - rows) <= reach)[:, None] & (columns <= reach)
    spectrum = torch.fft.rfft2(images)
    amplitude = spectrum.abs()
    phase = torch.where(amplitude > 0, spectrum / amplitude.clamp(min=1e-20), 1)
    restyled = torch.where(window, phase * torch.fft.rfft2(reference).abs(), spectrum)
    return torch.fft.irfft2(restyled, (height, width))
