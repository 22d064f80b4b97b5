"""Muon, the scaling of images, the stride, the test crop and local crops."""

from pathlib import Path

import numpy as np
import pytest
import timm.optim
import torch
from PIL import Image
from torch import nn
from torchvision.transforms.functional import center_crop

from tests.helpers import CPU, TRAINED, make_learner, make_store, make_trainer, run_steps, same_state
from udgcli.augment.draws import Draws
from udgcli.augment.policies import IMAGE_POLICIES
from udgcli.common.errors import InputError
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.losses.contrastive import domain_wise_loss, local_loss
from udgcli.losses.swav import swav_local_loss, swav_loss
from udgcli.settings import Settings, load_settings
from udgcli.stages.dependencies import of_pretrain
from udgcli.training.checkpoints import Checkpoints
from udgcli.training.muon import Muon

LOCAL = "backbone=paper_cnn", "local_crops=2", "steps=2", "batch_size=8"
REFUSING = {"brad": "one size", "simclr-bss": "one style", "swav-bss": "one style"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("shape", [(24, 8), (8, 4, 3, 3)])
def test_muon_takes_timms_steps(shape):
    ours, theirs = nn.Parameter(random(*shape)), nn.Parameter(random(*shape))
    reference = timm.optim.Muon([theirs], 0.1, 0.2, nesterov=True, ns_coefficients="original")
    optimizers = Muon([ours], 0.1, 0.2, torch.bfloat16), reference
    for step in range(1, 4):
        ours.grad, theirs.grad = random(*shape, seed=step), random(*shape, seed=step)
        [optimizer.step() for optimizer in optimizers]
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_muon_has_the_backbones_matrices_follows_the_schedule_and_resumes_exactly(store, tmp_path):
    unbroken, resumed = (make_trainer(store, "scl", "optimizer=muon") for _ in range(2))
    run_steps(unbroken, stop=3)
    Checkpoints(tmp_path).save(unbroken.state_dict())
    resumed.load_state_dict(Checkpoints(tmp_path).load())
    for trainer in (unbroken, resumed):
        run_steps(trainer, start=3)
    assert same_state(unbroken.method, resumed.method)
    adamw, muon = unbroken.optimizers
    assert set(muon.state) == {tensor for tensor in unbroken.method.backbone.parameters() if tensor.ndim > 1}
    assert type(adamw) is torch.optim.AdamW
    assert set(adamw.state) == set(unbroken.method.parameters()) - set(muon.state)
    assert muon.param_groups[0]["lr"] == adamw.param_groups[0]["lr"] < 3e-3 / 10


def reloaded(store, *changes):
    """An untrained encoder, as `udg extract` and a bundle rebuild it."""
    learner = make_learner("simclr", load_settings(None, ["dataset=images", *changes]), store, "none", 0, CPU)
    learner.encoder().save(Path("weights"))
    return Encoder.load(EncoderSpec.model_validate_json(learner.spec.model_dump_json()), Path("weights"), "")


@pytest.mark.parametrize("backbone", ["paper_cnn", "edge_cnn", "test_resnet"])
def test_normalize_image_hides_brightness_and_contrast_from_any_backbone(backbone, tmp_path):
    store = make_store(tmp_path, shape=(3, 16, 16))
    images = torch.from_numpy(store.samples[:4] > 127).float()
    changes = {}
    for normalize in ("auto", "image"):
        network = reloaded(store, f"backbone={backbone}", f"normalize={normalize}").backbone
        changes[normalize] = (network(0.7 * images + 0.3) - network(images)).norm() / network(images).norm()
    assert changes["image"] < 0.005 < changes["auto"] / 2


def test_the_stride_and_the_first_weights_reach_a_timm_backbone(store):
    for changes, side, first_weight in (((), 2, 0), (("output_stride=16", "zero_init_last=false"), 4, 1)):
        backbone = reloaded(store, "backbone=test_resnet", "input_size=64", *changes).backbone
        assert backbone.feature_map(torch.zeros(1, 1, 64, 64)).shape[-1] == side
        assert (backbone.model.layer1[0].bn2.weight == first_weight).all()


def test_the_test_crop_is_torchvisions_and_leaves_the_views_alone(store):
    changes = "input_size=14", "test_crop=0.7"
    found = reloaded(store, *changes).inputs(torch.tensor(store.samples[:1]))[0, 0]
    enlarged = Image.fromarray(store.samples[0, 0] / np.float32(255)).resize((20, 20), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(found, np.array(center_crop(enlarged, 14)).clip(0, 1), atol=1e-5)
    cropped, whole = (make_trainer(store, "simclr", *each).make_batch(0).views for each in (changes, changes[:1]))
    assert torch.equal(cropped, whole)


def test_local_crops_show_8_to_35_percent_of_the_image_at_half_the_size():
    ramp = torch.linspace(0, 1, 64).expand(64, 64)
    images = torch.stack([ramp, ramp.T, ramp]).expand(500, 3, 64, 64)
    views = IMAGE_POLICIES["none"].local()(images, Draws(np.random.default_rng(0), 1, 500, slice(None)))
    areas = (views.amax((2, 3)) - views.amin((2, 3)))[:, :2].prod(1) * (32 / 31 * 63 / 64) ** 2
    assert views.shape == (500, 3, 32, 32)
    assert [areas.min().item(), areas.max().item()] == pytest.approx([0.08, 0.35], abs=0.01)


@pytest.mark.parametrize("method", TRAINED)
def test_a_method_learns_from_local_crops_or_says_why_not(method, store):
    if method in REFUSING:
        with pytest.raises(InputError, match=f"{method} cannot use `local_crops`: .*{REFUSING[method]}"):
            make_trainer(store, method, *LOCAL)
        return
    local, plain = make_trainer(store, method, *LOCAL), make_trainer(store, method, *LOCAL, "local_crops=0")
    terms, others = local.step(0), plain.step(0)
    assert terms.pop("local") > 0
    torch.testing.assert_close(terms | {"loss": 0}, others | {"loss": 0})
    assert torch.equal(*(trainer.method.backbone.first[3].running_mean for trainer in (local, plain)))
    assert not same_state(local.method.backbone, plain.method.backbone)


@pytest.mark.parametrize(
    ("method", "changes", "reason"),
    [
        ("scl", ["backbone=edge_cnn"], "edge_cnn takes only the size that it was built for"),
        ("scl", ["backbone=vit_tiny_patch16_224", "input_size=32"], "224 takes only the size"),
        ("scl", ["freeze=true"], "no pixels to crop"),
        ("scl", ["augment=own.py:views"], "a function"),
        ("ssrl-md", ["ssrl-md.pretext=rotation"], "rotation task"),
        ("mine", ["variants.mine.method=own.py:Mine"], "its loss has no term for them"),
    ],
)
def test_what_cannot_take_local_crops_is_refused(method, changes, reason, store):
    Path("own.py").write_text(
        "from udgcli.methods.simclr import Simclr\n"
        "class Mine(Simclr):\n    def forward(self, batch): return {'own': self.encode(batch.views).mean()}\n"
        "def views(images): return images\n"
    )
    with pytest.raises(InputError, match=reason):
        make_trainer(store, method, *LOCAL, *changes)


@pytest.mark.parametrize("change", ["local_crops=2", "normalize=image", "output_stride=16", "test_crop=0.9"])
def test_a_table_refuses_the_settings_for_images_and_each_one_retrains(change, tmp_path):
    key = change.partition("=")[0]
    with pytest.raises(InputError, match=key):
        make_trainer(make_store(tmp_path, shape=(6,)), "scl", change)
    before, after = (of_pretrain(each, "scl")["settings"] for each in (Settings(), load_settings(None, [change])))
    assert {name for name in after if after[name] != before.get(name)} == {key}


def test_the_local_loss_and_the_released_denominator_match_plain_loops():
    small, large = nn.functional.normalize(random(5, 4, 3), dim=2).split([3, 2])
    domains, peers = torch.tensor([0, 1, 0, 1]), [[0, 2], [1, 3]] * 2

    def loss(anchor, positive, denominator):
        return -((anchor @ positive / 0.5).exp() / (denominator @ anchor / 0.5).exp().sum()).log()

    local = [loss(crop[row], view[row], view[peers[row]]) for crop in small for view in large for row in range(4)]
    torch.testing.assert_close(local_loss(small, large, 0.5, domains), torch.stack(local).mean())
    kept = [loss(large[v, r], large[1 - v, r], large[:, peers[r]].flatten(0, 1)) for v in (0, 1) for r in range(4)]
    torch.testing.assert_close(domain_wise_loss(*large, domains, 0.5, keep_anchor=True), torch.stack(kept).mean())


def test_a_small_view_that_equals_the_large_ones_has_swavs_own_loss():
    given = random(1, 6, 4).repeat(2, 1, 1), random(3, 4, seed=1), 0.1, 0.05
    torch.testing.assert_close(swav_local_loss(given[0][:1], *given), swav_loss(*given))
