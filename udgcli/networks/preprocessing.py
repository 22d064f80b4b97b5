"""What a model's image processor does to each pixel.

It must run inside the network, for gradients and for ONNX. So the library's processor is shown a few plain colours, and
its answers give the order, mean and deviation of the channels.
"""

import warnings
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_SIDE = 8


def normalisation(name: str, settings: dict[str, Any], channels: int) -> dict[str, Any]:
    """`mean`, `std` and `is_bgr`, for pixels in [0, 1]. `settings` are those of the processor's file."""
    processor = _processor(name, settings)
    own_mean = getattr(processor, "image_mean", None)
    shown = len(own_mean) if isinstance(own_mean, list | tuple) else channels

    def processed(colour: np.ndarray) -> np.ndarray:
        image = np.tile(np.round(255 * colour).astype(np.uint8), (_SIDE, _SIDE, 1))
        options = {"do_resize": False, "do_center_crop": False, "input_data_format": "channels_last"}
        # A processor that never crops may remark on being told not to.
        with warnings.catch_warnings(action="ignore"):
            return processor(image, return_tensors="pt", **options)["pixel_values"][0, :, 0, 0].double().numpy()

    black, white = processed(np.zeros(shown)), processed(np.ones(shown))
    std = 1 / (white - black)
    mean = -black * std
    colour = np.resize([0.2, 0.4, 0.8], shown)
    seen = processed(colour) * std + mean
    is_bgr = not np.allclose(seen, colour, atol=1e-4)
    if is_bgr and not np.allclose(seen, colour[::-1], atol=1e-4):
        raise InputError(f"The image processor of {name} does more than scale each channel. Choose another `backbone`.")
    return {"mean": _rounded(mean[:channels]), "std": _rounded(std[:channels]), "is_bgr": is_bgr}


def _processor(name: str, settings: dict[str, Any]) -> Any:
    import transformers

    settings = {key: value for key, value in settings.items() if value is not None}
    kind = settings.pop("image_processor_type", "") or settings.pop("feature_extractor_type", "")
    if not kind:
        if settings.get("do_normalize", True) and not {"image_mean", "image_std"} <= settings.keys():
            notice(f"{name} does not say how its images were normalised, so ImageNet's statistics are used.")
            settings |= {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
        kind = "BitImageProcessor"
    kind = kind.replace("FeatureExtractor", "ImageProcessor").removesuffix("Fast").removesuffix("Pil")
    if not kind.endswith("ImageProcessor") or not hasattr(transformers, kind):
        raise InputError(
            f"{name} needs the image processor {kind}, which transformers {transformers.__version__} does not hold, "
            "and udg never runs remote code. Upgrade transformers, or choose another `backbone`."
        )
    return getattr(transformers, kind).from_dict(settings)


def _rounded(values: np.ndarray) -> list[float]:
    """Without float32's noise, so that every machine records the same numbers."""
    return [float(f"{value:.6g}") for value in values]
