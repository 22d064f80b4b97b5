"""Tiny models with random weights, saved as their libraries publish them."""

import json

import torch

SIZE, PATCH, WIDTH = 32, 8, 16
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
_LAYERS = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_VIT = _LAYERS | {"image_size": SIZE, "patch_size": PATCH}
_STAGES = {"hidden_sizes": [8, WIDTH], "depths": [1, 1]}
_TOWERS = {"vision_config": _VIT, "text_config": _LAYERS | {"vocab_size": 8}}
TRANSFORMERS = {
    "dinov2": ("Dinov2Model", _VIT | {"image_size": 2 * SIZE}),
    "registers": ("Dinov2WithRegistersModel", _VIT),
    "vit": ("ViTForImageClassification", _VIT),
    "mae": ("ViTMAEModel", _VIT),
    "resnet": ("ResNetForImageClassification", _STAGES | {"embedding_size": 8}),
    "convnext": ("ConvNextForImageClassification", _STAGES | {"num_stages": 2}),
    "swin": (
        "SwinModel",
        {"image_size": SIZE, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2},
    ),
    "clip": ("CLIPModel", _TOWERS),
    "siglip": ("SiglipModel", _TOWERS),
}


def tiny_model(kind="dinov2", seed=0):
    """`kind` is a key of TRANSFORMERS, or timm. Every weight is disturbed, so that none equals a fresh model's."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        if kind == "timm":
            import timm

            model = timm.create_model("vit_tiny_patch16_224", num_classes=3, **_timm_arguments())
        else:
            import transformers

            name, settings = TRANSFORMERS[kind]
            network = getattr(transformers, name)
            model = network(network.config_class(**json.loads(json.dumps(settings))))
        for parameter in model.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return model.eval()


def write_tiny_model(folder, kind="dinov2", seed=0):
    """Returns the folder, whose path is a `backbone`. The model was made for images of SIZE pixels."""
    model = tiny_model(kind, seed)
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "timm":
        from timm.models._hub import save_for_hf

        model.pretrained_cfg |= {"mean": MEAN, "std": STD, "input_size": (3, SIZE, SIZE)}
        save_for_hf(model, folder, model_args=_timm_arguments(), safe_serialization=True)
    else:
        model.save_pretrained(folder)
        sizes = {"size": {"shortest_edge": SIZE + 4}, "crop_size": {"height": SIZE, "width": SIZE}}
        (folder / "preprocessor_config.json").write_text(json.dumps(sizes | {"image_mean": MEAN, "image_std": STD}))
    (folder / "README.md").write_text("---\nlicense: mit\n---\nA tiny model.\n")
    return folder


def _timm_arguments():
    return {"img_size": SIZE, "patch_size": PATCH, "embed_dim": WIDTH, "depth": 2, "num_heads": 2}
