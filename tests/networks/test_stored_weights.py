"""Models that formats 1 and 2 stored predict as they did. tests/networks/exchange.py crosses real releases."""

from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from tests.networks.tiny import MEAN, SIZE, STD, tiny_encoder, tiny_model, with_names_in_memory
from udgcli import upgrades
from udgcli.common.errors import InputError
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.networks import create_backbone

IMAGES = torch.randint(256, (3, 3, SIZE, SIZE), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
PIXELS = (IMAGES / 255 - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)


def features(encoder):
    return next(encoder.embed(IMAGES.numpy()))["backbone"]


def from_format_2(kind, release):
    encoder = tiny_encoder(Path("tiny"), kind)
    weights = with_names_in_memory(encoder)
    # Format 2 built neither a pooler nor CLIP's projection.
    save_file({key: value for key, value in weights.items() if "pooler" not in key and "visual" not in key}, "weights")
    published = encoder.spec.published.model_dump(exclude={"pooling", "is_bgr"}) | {"library_version": release}
    old = {"backbone": "./tiny", "shape": [3, SIZE, SIZE], "whole_image": True, "published": published}
    run = {"method": "scl", "inputs": {"settings": {}}, "data": {"kind": "images"}}
    record = upgrades.run(run | {"format_version": 2, "encoder": old})
    return Encoder.load(EncoderSpec.model_validate(record["encoder"]), Path("weights"), "")


def joined(tokens):
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


@pytest.mark.parametrize(
    ("kind", "release", "pool"),
    [
        ("swiglu", "5.27.1", lambda model: joined(model(PIXELS)[0])),
        ("beit", "5.27.1", lambda model: joined(model.beit(PIXELS)[0])),
        ("swin", "5.0.0", lambda model: model(PIXELS).pooler_output),
        ("clip", "5.6.0", lambda model: joined(model.vision_model.post_layernorm(model.vision_model(PIXELS)[0]))),
        ("clip", "5.5.4", lambda model: joined(model.vision_model(PIXELS)[0])),
        ("siglip", "5.10.1", lambda model: model.vision_model(PIXELS).pooler_output),
        ("siglip", "5.0.0", lambda model: model.vision_model(PIXELS)[0].mean(1)),
        ("levit", "5.27.1", lambda model: without_biases(model)(PIXELS).pooler_output),
    ],
)
def test_format_2_keeps_the_pooling_that_it_was_trained_with(kind, release, pool):
    expected = pool(tiny_model(kind)).detach().numpy()
    np.testing.assert_allclose(features(from_format_2(kind, release)), expected, atol=1e-4)


def without_biases(model):
    for name, parameter in model.named_parameters():
        if "attention_biases" in name:
            parameter.detach().zero_()
    return model


def test_weights_under_the_names_in_memory_can_start_a_run():
    encoder = tiny_encoder(Path("first"), "vit", seed=1)
    save_file(with_names_in_memory(encoder), "weights")
    tiny_encoder(Path("tiny"), "vit")
    started = create_backbone("./tiny", 3, SIZE, Path("weights"))
    torch.testing.assert_close(started.state_dict(), encoder.backbone.state_dict())


@pytest.mark.parametrize("changes", [{"layernorm.bias": None}, {"layernorm.bias": torch.ones(3)}, {"x": torch.ones(3)}])
def test_a_file_that_does_not_fit_is_refused(changes):
    encoder = tiny_encoder(Path("tiny"))
    encoder.save(Path("weights"))
    weights = load_file("weights") | {f"backbone.model.{key}": value for key, value in changes.items()}
    save_file({key: value.clone() for key, value in weights.items() if value is not None}, "changed")
    with pytest.raises(InputError, match="damaged"):
        Encoder.load(encoder.spec, Path("changed"), "")


def test_timms_levit_uses_the_attention_biases_that_it_loads():
    model = timm.create_model("levit_128s", num_classes=0, img_size=SIZE).eval()
    for parameter in model.parameters():
        parameter.detach().add_(0.05 * torch.randn_like(parameter))
    save_file(model.state_dict(), "weights")
    backbone = create_backbone("levit_128s", 3, SIZE, Path("weights")).eval()
    torch.testing.assert_close(backbone(IMAGES / 255), model((IMAGES / 255 - backbone.mean) / backbone.std))
