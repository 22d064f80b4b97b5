"""Images: the user's own, and the built-in digits."""

from collections.abc import Sequence
from typing import Any

from udgcli.common.errors import InputError
from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import Candidate, Request
from udgcli.methods.registry import method_entry
from udgcli.settings import Settings
from udgcli.settings.fingerprints import pick, pick_changed


class Images(Kind):
    name, noun = "images", "images"
    source_path = "udgcli.kinds.images.source:ImageSource"
    inputs_path = "udgcli.kinds.images.inputs:ImageInputs"
    views = {
        "general": "Geometry, tone, colour, uneven light, noise, blur, erasing, inversion, solarization (small images)",
        "photo": "The general operations with deeper crops, and edge maps (images above 40 pixels)",
        "photo-mild": "The same with shallower crops and smaller rotations (edge_cnn)",
        "weak": "The SCL paper's: a slight shift and rotation, mild noise and blur",
        "randaugment": "Crop, colour jitter and 5 of torchvision's RandAugment operations at magnitude 9",
        "randaugment-domclp": "The same with the far harsher RandAugment of DomCLP's code",
        "mild": "A shallow crop, a slight rotation, brightness and contrast (fine-tuning on images)",
    }
    trunk = "facebook/dinov2-small"
    first_settings = ("backbone", "image_size", "flip", "steps", "batch_size", "label_fractions")
    has_large_networks = True

    def describe(self, shape: Sequence[int]) -> str:
        return f"{' x '.join(map(str, shape))} pixels"

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        values = super().data_settings(settings)
        if settings.image_size == "auto":
            values["pretrained"] = settings.largest_auto_size > 64
        return values

    def check(self, name: str, settings: Settings, is_frozen: bool, images_only: str) -> None:
        if is_frozen and images_only:
            raise InputError(f"{name} cannot run on frozen features: {images_only}. Take it out of `methods`.")
        if is_frozen and settings.local_crops and method_entry(settings.method_of(name)).trains:
            raise InputError(f"{name} trains on frozen features, with no pixels to crop. Set `local_crops: 0`.")
        if not is_frozen and settings.features == "joined":
            raise InputError(
                f"`features: joined` would hold every pixel in {name}. It is for tables and `freeze: true`."
            )

    def candidates(self, request: Request) -> list[Candidate]:
        raise NotImplementedError


class Digits(Images):
    """MNIST in several styles or at several angles."""

    source_path = "udgcli.kinds.images.source:DigitSource"
    inputs_path = "udgcli.kinds.images.inputs:DigitInputs"
    first_settings = ("dataset", "backbone", "augment", "steps", "batch_size", "label_fractions")

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        keys = ["dataset", "digits", "data_seed", "classes", "image_size", "channels"]
        if settings.dataset == "rotated-mnist":
            keys.append("angles")
        return pick(settings, *keys) | pick_changed(settings, "splits", "task")

    def built_in_domains(self, settings: Settings) -> list[str]:
        from udgcli.kinds.images.digits import digit_styles

        return list(digit_styles(settings))


class SiteLooks(Digits):
    """MNIST from many sites, each with a look of its own."""

    source_path = "udgcli.kinds.images.site_looks:SiteLooksSource"
    first_settings = ("dataset", "sites", "look_strength", "augment", "steps", "batch_size", "sites_per_batch")

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        return super().data_settings(settings) | pick(settings, "sites", "look_strength")

    def built_in_domains(self, settings: Settings) -> list[str]:
        from udgcli.kinds.images.site_looks import domain_names

        return domain_names(settings)
