import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from udgcli.common.errors import InputError
from udgcli.datasets.store import Column
from udgcli.kinds.images.inputs import ImageInputs
from udgcli.kinds.tables.inputs import TableInputs
from udgcli.kinds.tables.scaling import TableScaling, fit_scaling
from udgcli.networks import create_backbone
from udgcli.networks.small import SMALL_CNNS

TIMM = ["resnet18", "mobilenetv4_conv_small", "vit_tiny_patch16_224", "convnext_atto", "swin_tiny_patch4_window7_224"]


@pytest.mark.parametrize(("name", "channels", "size"), [
    *((name, channels, size) for name in SMALL_CNNS for channels, size in ((1, 8), (1, 29), (3, 70))),
    *((name, 1, 32) for name in TIMM),
])  # fmt: skip
def test_a_backbone_trains_and_its_parts_add_up(name, channels, size):
    backbone, images = create_backbone(name, channels, size), torch.rand(3, channels, size, size)
    features = backbone(images)
    assert features.shape == (3, backbone.width)
    backbone.late(backbone.early(images)).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in backbone.parameters())
    backbone.eval()
    torch.testing.assert_close(backbone.late(backbone.early(images)), backbone(images))
    torch.testing.assert_close(backbone.pool(backbone.feature_map(images)), backbone(images))


def test_running_in_two_halves_updates_norm_statistics_once():
    whole, halves, images = (
        create_backbone("resnet18", 3, 32),
        create_backbone("resnet18", 3, 32),
        torch.rand(4, 3, 32, 32),
    )
    halves.load_state_dict(whole.state_dict())
    whole(images)
    halves.late(halves.early(images))
    torch.testing.assert_close(halves.state_dict(), whole.state_dict())


@pytest.mark.parametrize("name", SMALL_CNNS)
def test_timms_factory_builds_the_same_small_cnns(name):
    ours = create_backbone(name, 1, 29)
    assert repr(timm.create_model(name, in_chans=1, img_size=29)) == repr(ours)


@pytest.mark.parametrize(
    ("name", "shape", "pretrained", "message"),
    [
        ("resnet19", (3, 32, 32), False, "Unknown backbone 'resnet19'. Did you mean 'resnet"),
        ("resnet18.a9_in1k", (3, 32, 32), False, "Unknown backbone"),
        ("strided_cnn", (3, 32, 32), True, "no published weights"),
        ("vgg11", (3, 8, 8), False, "Change `image_size`"),
        ("mlp", (3, 32, 32), False, "for tables"),
        ("resnet18", (5,), False, "needs the backbone mlp"),
    ],
)
def test_an_unusable_backbone_is_refused(name, shape, pretrained, message):
    with pytest.raises(InputError, match=message):
        inputs = (
            ImageInputs(stored_shape=shape) if shape[1:] else TableInputs(scaling=TableScaling(width=1, column=[0]))
        )
        inputs.backbone(name, pretrained, None)


def test_a_weights_file_loads_with_its_normalisation_and_strictly(tmp_path):
    model, path, images = (
        timm.create_model("resnet10t").eval(),
        tmp_path / "weights.safetensors",
        torch.rand(2, 3, 32, 32),
    )
    save_file(model.state_dict(), path)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    expected = model.forward_head(model.forward_features((images - mean) / std), pre_logits=True)
    torch.testing.assert_close(create_backbone("resnet10t", 3, 32, path).eval()(images), expected)

    save_file({key.replace("layer1", "stage1"): value for key, value in model.state_dict().items()}, path)
    with pytest.raises(InputError, match=r"Keys missing: layer1.*unexpected: stage1"):
        create_backbone("resnet10t", 3, 32, path)
    path.write_text("not weights")
    with pytest.raises(InputError, match="not a readable"):
        create_backbone("resnet10t", 3, 32, path)


@pytest.mark.parametrize("name", ["vit_tiny_patch16_224", "test_convnext"])
def test_every_pixel_is_seen_unless_the_run_is_of_format_1(name):
    backbone, earlier = (create_backbone(name, 1, 37, whole_image=whole).eval() for whole in (True, False))
    images = (0.25 + torch.rand(2, 1, 37, 37) / 2).requires_grad_()
    backbone(images)[:, 0].sum().backward()
    assert images.grad.abs().sum((0, 1)).all()
    model = timm.create_model(name, num_classes=0, **({"img_size": 37} if "vit" in name else {})).eval()
    model.load_state_dict(earlier.model.state_dict())
    torch.testing.assert_close(earlier(images), model((images - earlier.mean) / earlier.std))


def test_a_resnet_keeps_its_resolution_and_starts_as_torchvisions():
    usual, changed = (
        create_backbone("resnet10t", 3, 64, **options)
        for options in ({}, {"output_stride": 16, "zero_init_last": False})
    )
    assert [net.feature_map(torch.rand(2, 3, 64, 64)).shape[-1] for net in (usual, changed)] == [2, 4]
    assert [net.model.layer1[0].bn2.weight.unique().item() for net in (usual, changed)] == [0, 1]
    for name, stride in (("edge_cnn", 16), ("test_vit", 16), ("resnet10t", 5)):
        with pytest.raises(InputError, match="`output_stride"):
            create_backbone(name, 3, 64, output_stride=stride)


def test_table_scaling_is_fitted_on_the_given_rows_alone():
    columns = [
        Column(name="size", kind="number"),
        Column(name="unit", kind="number"),
        Column(name="kind", kind="category"),
    ]
    samples = np.array([[1, 5, 0], [3, 5, 2], [np.nan, 5, np.nan], [1e30, 7, 1]], np.float32)
    encoded = fit_scaling(samples, np.arange(3), columns).module()(torch.from_numpy(samples))
    assert encoded.tolist() == [[-1, 1, 0], [1, 0, 1], [0, 0, 0], [10, 0, 0]]
