import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.networks.tiny import MEAN, SIZE, STD, TRANSFORMERS, tiny_model, write_tiny_model
from udgcli.common.errors import InputError
from udgcli.deploy.onnx_export import export_onnx
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.model.extractors import EncoderExtractor
from udgcli.model.model import Model
from udgcli.networks.architectures import POOLING
from udgcli.networks.factory import create_backbone, natural_size, require_split
from udgcli.networks.published import Published
from udgcli.settings.backbones import folder_hash, is_published

CLOSE = {"atol": 2e-4, "rtol": 1e-3}
SHAPE = (3, SIZE, SIZE)
IMAGES = torch.rand(3, *SHAPE, generator=torch.Generator().manual_seed(0))


def normalised(images, mean=MEAN, std=STD):
    return (images - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(std).view(3, 1, 1)


def joined(tokens, first_patch=1):
    return torch.cat([tokens[:, 0], tokens[:, first_patch:].mean(1)], 1)


def unmasked(model, pixels):
    model.config.mask_ratio = 0.0
    return joined(model(pixels).last_hidden_state)


def pooled(model, pixels):
    return model.base_model(pixels).pooler_output.flatten(1)


def two_towers(model, pixels):
    return model.get_image_features(pixels).pooler_output


EXPECTED = dict.fromkeys(TRANSFORMERS, pooled) | {
    **dict.fromkeys(["dinov2", "swiglu", "vit", "msn"], lambda model, pixels: joined(model.base_model(pixels)[0])),
    "registers": lambda model, pixels: joined(model(pixels).last_hidden_state, 5),
    "dinov3": lambda model, pixels: joined(model(pixels).last_hidden_state, 3),
    "deit": lambda model, pixels: joined(model.deit(pixels).last_hidden_state, 2),
    "ijepa": lambda model, pixels: model(pixels).last_hidden_state.mean(1),
    "mae": unmasked,
    "clip": two_towers,
    "siglip": two_towers,
    "timm": lambda model, pixels: model.forward_head(model.forward_features(pixels), pre_logits=True),
}


def without_wrapper(name, kind):
    return name.removeprefix(f"{kind}.").removeprefix("vision_model.")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", [*TRANSFORMERS, "timm"])
def test_a_folder_gives_its_models_features_and_is_rebuilt_without_it(kind, capfd):
    folder = write_tiny_model(Path("models/tiny"), kind)
    name = "local-dir:models/tiny" if kind == "timm" else "models/tiny"
    capfd.readouterr()
    backbone = create_backbone(name, 3, SIZE)
    assert capfd.readouterr() == ("", "")
    assert all(layer.training for layer in backbone.modules())
    expected = EXPECTED[kind](tiny_model(kind), normalised(IMAGES))
    assert not torch.allclose(expected[0], expected[1], **CLOSE)
    torch.testing.assert_close(backbone.eval()(IMAGES), expected, **CLOSE)
    torch.testing.assert_close(backbone.pool(backbone.feature_map(IMAGES)), expected, **CLOSE)
    published = Published.model_validate_json(backbone.published.model_dump_json())
    assert (published.revision, published.licence, natural_size(name)) == (folder_hash(name), "mit", SIZE)
    if kind != "timm":
        stored = {name.removeprefix("model.") for name in backbone.state_dict()} - {"mean", "std"}
        saved = load_file(folder / "model.safetensors")
        assert {without_wrapper(name, kind) for name in stored} <= {without_wrapper(name, kind) for name in saved}

    shutil.rmtree(folder)
    rebuilt = create_backbone(name, 3, SIZE, published=published).eval()
    rebuilt.load_state_dict(backbone.state_dict())
    torch.testing.assert_close(rebuilt(IMAGES), expected, **CLOSE)


def test_every_accepted_architecture_is_compared_with_the_library():
    assert {getattr(transformers, name).config_class.model_type for name, _ in TRANSFORMERS.values()} == set(POOLING)


@pytest.mark.parametrize("kind", ["dinov2", "vit", "convnext", "clip", "siglip", "timm"])
def test_a_published_model_trains_on_every_pixel_of_grey_images_of_another_size(kind, tmp_path):
    backbone = create_backbone(str(write_tiny_model(tmp_path, kind)), 1, 21)
    require_split(backbone, (1, 21, 21), kind, "A method")
    images = (0.25 + IMAGES[:, :1, :21, :21] / 2).requires_grad_()
    backbone(images)[:, 0].sum().backward()
    assert images.grad.abs().sum((0, 1)).all()
    assert all("mask_token" in key for key, parameter in backbone.named_parameters() if parameter.grad is None)


def test_a_published_model_exports_to_onnx(tmp_path):
    name, shape = str(write_tiny_model(tmp_path / "tiny")), [3, 20, 20]
    encoder = Encoder(
        EncoderSpec(kind="images", backbone=name, inputs={"stored_shape": shape}),
        create_backbone(name, *shape[:2]),
        None,
        None,
    )
    model = Model({"frozen": EncoderExtractor(encoder)}, ("frozen", "backbone"))
    export_onnx(model, tmp_path / "model.onnx")  # It compares onnxruntime with torch.
    assert (tmp_path / "model.onnx").exists()


def test_which_names_are_published(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    write_tiny_model(tmp_path / "tiny")
    write_tiny_model(tmp_path / "resnet18", "timm")
    assert all(map(is_published, ["tiny", "./gone", "owner/model", "owner/model@v1", "hf-hub:a/b", "local-dir:gone"]))
    assert not any(map(is_published, ["auto", "resnet18", "resnet18.a1_in1k", "edge_cnn"]))
    assert folder_hash("owner/model") is None
    assert create_backbone("tiny", 3, SIZE).published.name == "tiny"
    write_tiny_model(tmp_path / "resnet34")
    with pytest.raises(InputError, match="both a folder and timm's name"):
        create_backbone("resnet34", 3, SIZE)
    with pytest.raises(InputError, match="not a folder with a config"):
        create_backbone("./gone", 3, SIZE)


def test_a_record_loads_its_own_revision_only(tmp_path):
    name = str(write_tiny_model(tmp_path))
    first = create_backbone(name, 3, SIZE)
    torch.testing.assert_close(create_backbone(name, 3, SIZE, True, first.published).state_dict(), first.state_dict())
    write_tiny_model(tmp_path, seed=1)
    with pytest.raises(InputError, match="has changed"):
        create_backbone(name, 3, SIZE, True, first.published)


@pytest.mark.parametrize(
    ("processor", "inputs"),
    [
        ({"do_normalize": False}, IMAGES),
        ({"do_rescale": False, "image_mean": 100, "image_std": 50}, (255 * IMAGES - 100) / 50),
        ({"image_mean": None}, normalised(IMAGES, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])),
    ],
)
def test_normalisation_is_the_preprocessors(processor, inputs, tmp_path):
    edit(write_tiny_model(tmp_path) / "preprocessor_config.json", **processor)
    torch.testing.assert_close(create_backbone(str(tmp_path), 3, SIZE).eval()(IMAGES), joined(tiny_model()(inputs)[0]))


@pytest.mark.parametrize(
    ("processor", "settings"),
    [
        ("EfficientNetImageProcessor", {"include_top": True, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
        ("MobileViTImageProcessor", {}),
        ("CLIPImageProcessor", {}),
        ("SiglipImageProcessor", {}),
    ],
)
def test_pixels_reach_the_model_as_its_own_processor_gives_them(processor, settings, tmp_path):
    processor = getattr(transformers, processor)(**settings)
    processor.save_pretrained(write_tiny_model(tmp_path))
    images = (255 * IMAGES).byte()
    pixels = processor(list(images), do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
    backbone = create_backbone(str(tmp_path), 3, SIZE).eval()
    torch.testing.assert_close(backbone(images / 255), joined(tiny_model()(pixels)[0]), **CLOSE)
    assert natural_size(str(tmp_path)) == processor(images[0], return_tensors="pt").pixel_values.shape[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": 32}, "do not fit.*of another size"),
        ({"num_hidden_layers": 3, "out_features": None, "out_indices": None}, "do not fit.*missing"),
        ({"num_hidden_layers": 1, "out_features": None, "out_indices": None}, "do not fit.*left over"),
        ({"hidden_size": "wide"}, "cannot be built"),
        ({"model_type": "bert"}, "not a plain image encoder"),
        ({"model_type": "yolos"}, "'yolos'"),
        ({"model_type": "detr"}, "not a plain image encoder"),
        ({"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}, "never runs remote code"),
    ],
)
def test_a_config_that_does_not_suit_is_refused(changes, message, tmp_path):
    edit(write_tiny_model(tmp_path) / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        create_backbone(str(tmp_path), 3, SIZE)


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("kind", ["dinov2", "timm"])
def test_weights_load_whole_and_run_no_code(kind, tmp_path):
    name, file = str(write_tiny_model(tmp_path, kind)), tmp_path / "model.safetensors"
    (tmp_path / "own.py").write_text("open('ran', 'w')")
    edit(tmp_path / "config.json", auto_map={"AutoModel": "own.Model", "AutoConfig": "own.Config"})
    expected = create_backbone(name, 3, SIZE).eval()(IMAGES).detach()
    weights = {key: value.clone() for key, value in load_file(file).items()}
    save_file({key: value for key, value in weights.items() if "cls_token" not in key}, file)
    with pytest.raises(InputError, match=r"do not fit.*cls_token"):
        create_backbone(name, 3, SIZE)
    file.unlink()
    with pytest.raises(InputError, match="holds no weights"):
        create_backbone(name, 3, SIZE)
    torch.save(weights, tmp_path / "pytorch_model.bin")
    torch.testing.assert_close(create_backbone(name, 3, SIZE).eval()(IMAGES), expected)
    torch.save(weights | {"code": Touch()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="damaged"):
        create_backbone(name, 3, SIZE)
    assert not Path("ran").exists()


@pytest.mark.hub
def test_the_real_dinov2():
    from transformers import AutoModel

    name = "facebook/dinov2-small"
    backbone = create_backbone(name, 3, 28).eval()
    published = backbone.published
    assert (backbone.width, published.size, len(published.revision)) == (768, 224, 40)
    images = IMAGES[..., :28, :28]
    tokens = AutoModel.from_pretrained(name)(normalised(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))[0]
    torch.testing.assert_close(backbone(images), joined(tokens), atol=1e-3, rtol=1e-3)
