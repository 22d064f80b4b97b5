"""Tiny models with random weights, saved as their libraries publish them."""

import json

import torch

from udgcli.encoders.encoder import Encoder, new_backbone
from udgcli.encoders.spec import EncoderSpec
from udgcli.kinds.images.inputs import CAPTIONS, PixelLayer

SIZE, PATCH, WIDTH = 32, 8, 16
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
_LAYERS = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_VIT = _LAYERS | {"image_size": SIZE, "patch_size": PATCH}
_STAGES = {"hidden_sizes": [8, WIDTH], "depths": [1, 1]}
TOKENS = 10
_TEXT = _LAYERS | {"vocab_size": 16, "max_position_embeddings": TOKENS, "eos_token_id": 3, "bos_token_id": 1}
_TOWERS = {"vision_config": _VIT, "text_config": _TEXT}
_CONVNET = _STAGES | {"embedding_size": 8}
_SWIN = {"image_size": SIZE, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2}
_BLOCKS = {"kernel_sizes": [3], "in_channels": [8], "out_channels": [8], "strides": [2], "num_block_repeats": [1]}
_LEVIT = {"hidden_sizes": [WIDTH] * 3, "num_attention_heads": [2] * 3, "depths": [1] * 3, "key_dim": [8] * 3}
TRANSFORMERS = {
    "dinov2": ("Dinov2Model", _VIT | {"image_size": 2 * SIZE}),
    "swiglu": ("Dinov2Model", _VIT | {"use_swiglu_ffn": True}),
    "registers": ("Dinov2WithRegistersModel", _VIT),
    "dinov3": ("DINOv3ViTModel", _VIT | {"num_register_tokens": 2}),
    "vit": ("ViTForImageClassification", _VIT),
    "mae": ("ViTMAEModel", _VIT),
    "msn": ("ViTMSNModel", _VIT),
    "deit": ("DeiTForImageClassification", _VIT),
    "ijepa": ("IJepaModel", _VIT),
    "beit": ("BeitForImageClassification", _VIT | {"use_relative_position_bias": True}),
    "resnet": ("ResNetForImageClassification", _CONVNET),
    "regnet": ("RegNetModel", _CONVNET | {"groups_width": 8}),
    "bit": ("BitModel", {"hidden_sizes": [32, 32], "depths": [1, 1], "embedding_size": 8, "num_groups": 2}),
    "convnext": ("ConvNextForImageClassification", _STAGES | {"num_stages": 2}),
    "convnextv2": ("ConvNextV2Model", _STAGES | {"num_stages": 2}),
    "efficientnet": (
        "EfficientNetModel",
        _BLOCKS
        | {
            "expand_ratios": [1],
            "width_coefficient": 0.25,
            "depth_coefficient": 1.0,
            "hidden_dim": 320,
            "initializer_range": 1.0,
        },
    ),
    "mobilenet": ("MobileNetV2Model", {"depth_multiplier": 0.1, "finegrained_output": False}),
    "mobilevit": ("MobileViTModel", {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "image_size": SIZE}),
    "levit": ("LevitModel", _LEVIT | {"image_size": SIZE}),
    "swin": ("SwinModel", _SWIN),
    "swinv2": ("Swinv2Model", _SWIN),
    "clip": ("CLIPModel", _TOWERS | {"projection_dim": 12}),
    "clip_tower": ("CLIPVisionModel", _VIT),
    "siglip": ("SiglipModel", _TOWERS),
    "siglip_tower": ("SiglipVisionModel", _VIT),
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
        # As training would, or else a deep network gives every image the same features.
        if norms := [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]:
            for layer in norms:
                layer.momentum = 1.0
            model.train()(torch.randn(8, 3, SIZE, SIZE))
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


def write_two_towers(folder, meanings, kind="siglip"):
    """A random two-tower model whose last text layer is solved so that each word of `meanings` points at its images.

    Those are uint8 (n, 3, side, side).
    """
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    write_tiny_model(folder, kind)
    words = dict.fromkeys(["<pad>", "<unknown>", "photo", "<end>", "picture", "image", *meanings])
    reader = Tokenizer(models.WordLevel({word: code for code, word in enumerate(words)}, "<unknown>"))
    reader.pre_tokenizer = pre_tokenizers.Whitespace()
    reader.post_processor = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", 3)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=reader, pad_token="<pad>")
    tokenizer.save_pretrained(folder)
    model = tiny_model(kind)
    with torch.no_grad():
        features = []
        for images in meanings.values():
            pixels = PixelLayer((images.shape[-1], SIZE))(torch.from_numpy(images))
            pixels = (pixels - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)
            features.append(torch.nn.functional.normalize(model.get_image_features(pixels).pooler_output))
        # Each word's vector tells its images from the others.
        is_own = torch.block_diag(*(torch.ones(len(own), 1) for own in features))
        stacked = torch.cat(features)
        ridge = stacked.T @ stacked + 1e-3 * torch.eye(stacked.shape[1])
        vectors = torch.linalg.solve(ridge, stacked.T @ (is_own - is_own.mean(0))).T
        captions = [caption.format(word) for word in meanings for caption in CAPTIONS]
        tokens = tokenizer(captions, padding="max_length", max_length=TOKENS, return_tensors="pt").input_ids
        last, seen = model.text_model.head if kind == "siglip" else model.text_projection, []
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            model.get_text_features(tokens)
        wanted = torch.nn.functional.normalize(vectors).repeat_interleave(len(CAPTIONS), 0)
        last.weight.copy_((torch.linalg.pinv(seen[0].double()) @ wanted.double()).T)
        if last.bias is not None:
            last.bias.zero_()
    model.save_pretrained(folder)
    return folder


def tiny_encoder(folder, kind="dinov2", seed=0):
    name = f"./{write_tiny_model(folder, kind, seed)}"
    spec = EncoderSpec(kind="images", backbone=name, inputs={"stored_shape": [3, SIZE, SIZE]})
    return Encoder(*new_backbone(spec, False), None, None)


def with_names_in_memory(encoder):
    """Its weights as format 2 stored them."""
    tensors = dict(encoder.named_parameters())
    for prefix, layer in encoder.named_modules():
        for name, buffer in layer.named_buffers(recurse=False):
            if name not in layer._non_persistent_buffers_set:
                tensors[f"{prefix}.{name}"] = buffer
    return {name: tensor.detach().contiguous() for name, tensor in tensors.items()}


def _timm_arguments():
    return {"img_size": SIZE, "patch_size": PATCH, "embed_dim": WIDTH, "depth": 2, "num_heads": 2}
