"""Images: the user's own, and the built-in digits."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from udgcli.common.errors import InputError
from udgcli.kinds.base import Kind
from udgcli.kinds.candidates import FEW_SITES, Candidate, Request
from udgcli.kinds.frozen import FROZEN_CONTROL, FROZEN_HEAD, FROZEN_RECIPE, HEADS
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.fingerprints import pick, pick_changed
from udgcli.settings.methods import method_entry
from udgcli.settings.schema import flatten

FROM_SCRATCH_SIZE, TRUNK_SIZE = 64, 224
BACKBONES = {"siglip": "google/siglip-base-patch16-224", "dinov2": "facebook/dinov2-small"}
"""Of `udg fit`. SigLIP reads class names, and DINOv2 may suit a field that the web has few pictures of."""


class Images(Kind):
    name, noun = "images", "images"
    source_path = "udgcli.kinds.images.source:ImageSource"
    inputs_path = "udgcli.kinds.images.inputs:ImageInputs"
    features_paths = {"statistics": "udgcli.kinds.images.statistics:ImageStatistics"}
    script_reader = "udgcli.kinds.images.script_reader"
    views = {
        "general": "Geometry, tone, colour, uneven light, noise, blur, erasing, inversion, solarization (small images)",
        "photo": "The general operations with deeper crops, and edge maps (images above 40 pixels)",
        "photo-mild": "The same with shallower crops and smaller rotations (edge_cnn)",
        "weak": "The SCL paper's: a slight shift and rotation, mild noise and blur",
        "randaugment": "Crop, colour jitter and 5 of torchvision's RandAugment operations at magnitude 9",
        "randaugment-domclp": "The same with the far harsher RandAugment of DomCLP's code",
        "mild": "A shallow crop, a slight rotation, brightness and contrast (fine-tuning on images)",
    }
    trunk = BACKBONES["dinov2"]
    first_settings: ClassVar[tuple[str, ...]] = (
        "backbone",
        "image_size",
        "flip",
        "steps",
        "batch_size",
        "label_fractions",
    )
    has_large_networks = True

    def describe(self, shape: Sequence[int]) -> str:
        return f"{' x '.join(map(str, shape))} pixels"

    def default_grid(self, settings: Settings, given: Collection[str]) -> dict[str, Any]:
        """The frozen trunk, bare and under two methods' heads, beside the networks that start from random weights."""
        if not settings.source or any(key in given for key in ("backbone", "pretrained", "freeze")):
            return {}
        variants = {
            "dinov2": FROZEN_CONTROL | {"method": "untrained"},
            "dinov2-scl": FROZEN_HEAD | {"method": "scl", "tau_s": FROZEN_RECIPE["tau_s"]},
            "dinov2-domclp": FROZEN_HEAD | {"method": "domclp", "domclp": FROZEN_RECIPE["domclp"]},
        }
        grid: dict[str, Any] = {"methods": [*settings.methods, *variants]}
        for name, variant in variants.items():
            # A setting that the user gave holds inside the variants too.
            own = {key: value for key, value in flatten(variant).items() if key not in given}
            grid[f"variants.{name}"] = own | {"backbone": self.trunk, "input_size": TRUNK_SIZE}
        if "image_size" not in given:
            from udgcli.kinds.images.source import ImageSource

            side = ImageSource.of(settings).median_side()
            if side > FROM_SCRATCH_SIZE:
                grid |= {"image_size": min(side, TRUNK_SIZE), "input_size": FROM_SCRATCH_SIZE}
        return flatten(grid)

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
        """A frozen published model under the papers' heads, or else small networks from random weights."""
        if not _starts_frozen(request):
            probes = ["linear", "cosine", "finetune"] if request.effort == "full" else ["linear", "cosine"]
            usual = ["domclp", "untrained"] if request.effort == "quick" else ["domclp", "simclr", "scl", "untrained"]
            names = request.methods(*usual)
            candidates = [request.candidate(name, name, features="backbone", probes=probes) for name in names]
            # With many sites, DomCLP removes their looks by itself, which harsh views keep a short run from doing.
            if request.sites > FEW_SITES and request.given.isdisjoint({"methods", "augment"}):
                weak = request.candidate("domclp-weak", "domclp", augment="weak", features="backbone", probes=probes)
                candidates.insert(0, weak)
            # These networks remove brightness and learn to ignore colour, either of which may be the label.
            if request.labels and "methods" not in request.given:
                candidates.append(request.candidate("statistics", reads="statistics", probes=["linear", "trees"]))
            return candidates
        has_classes = bool(request.labels) or request.has_names
        heads = HEADS[request.effort] if has_classes else []
        first, *others = _backbones(request)
        methods = request.methods(*heads, "untrained")
        if request.has_names and "untrained" not in methods:
            methods.append("untrained")
        candidates = [_frozen(request, first, method) for method in methods]
        candidates = [replace(each, takes_names=each.method == "untrained") for each in candidates]
        for backbone in others:
            methods = request.methods(*heads, "untrained") if request.effort == "full" else request.methods("untrained")
            candidates += [_frozen(request, backbone, method) for method in methods]
        if request.effort == "full" and request.labels and "methods" not in request.given:
            supervised: dict[str, Any] = {"probes": ["finetune"], "finetune_steps": 200, "finetune_batch_size": 32}
            candidates.append(
                request.candidate("supervised", "untrained", freeze=True, features="backbone", **supervised)
            )
        return candidates


def _backbones(request: Request) -> list[str]:
    """Keys of BACKBONES, from the most preferred. An empty one stands for the user's own."""
    if request.settings.backbone != "auto" or isinstance(request.settings.pretrained, str):
        return [""]
    if request.effort == "quick":
        return ["siglip"] if request.has_names and not request.labels else ["dinov2"]
    # Only labels can show that a second backbone adds anything.
    return ["siglip", "dinov2"] if request.labels else ["siglip"]


def _frozen(request: Request, backbone: str, method: str) -> Candidate:
    if not backbone:
        return request.candidate(method, method, **FROZEN_RECIPE)
    candidate = request.candidate(method, method, backbone=BACKBONES[backbone], **FROZEN_RECIPE)
    return replace(candidate, name=backbone if method == "untrained" else f"{backbone}-{method}")


def _starts_frozen(request: Request) -> bool:
    settings = request.settings
    if "freeze" in request.given:
        return settings.freeze
    if settings.backbone == "auto":
        return not request.is_offline
    return bool(settings.pretrained) or is_published(settings.backbone)


class Digits(Images):
    """MNIST in several styles or at several angles."""

    source_path = "udgcli.kinds.images.digit_source:DigitSource"
    inputs_path = "udgcli.kinds.images.inputs:DigitInputs"
    first_settings: ClassVar[tuple[str, ...]] = (
        "dataset",
        "backbone",
        "augment",
        "steps",
        "batch_size",
        "label_fractions",
    )

    def default_grid(self, settings: Settings, given: Collection[str]) -> dict[str, Any]:
        return {}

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
    defaults = {"targets": ["new"], "augment": "weak"}
    first_settings = ("dataset", "sites", "look_strength", "augment", "steps", "batch_size", "sites_per_batch")

    def data_settings(self, settings: Settings) -> dict[str, Any]:
        return super().data_settings(settings) | pick(settings, "sites", "look_strength")

    def built_in_domains(self, settings: Settings) -> list[str]:
        from udgcli.kinds.images.site_looks import domain_names

        return domain_names(settings)
