from itertools import product

import numpy as np
import pytest
import torch

from tests.report.invented import invent
from udgcli.encoders.encoder import Encoder
from udgcli.encoders.spec import EncoderSpec
from udgcli.evaluation.probes import LinearProbe
from udgcli.networks.backbone import Backbone
from udgcli.report.figures.style import group_look, house_style, legend, method_look, panels, picture
from udgcli.report.pages.grid.figures.features import mean_cosines
from udgcli.report.pages.grid.figures.images import grad_cam
from udgcli.report.pages.grid.figures.sampling import featured_runs, shown_domains, shown_runs
from udgcli.report.pages.grid.ranking import rank
from udgcli.settings.methods import METHODS


def test_every_method_has_a_look_of_its_own():
    assert len({(look["color"], look["marker"]) for look in map(method_look, METHODS)}) == len(METHODS)


def test_odd_names_reach_the_legend_as_text():
    names = ["_hidden", r"$\nonsense$", "東京"]
    with house_style():
        figure, _ = panels(1, 3, 2)
        legend(figure, {name: group_look(0) for name in names})
        assert picture(figure, "", "", "").png.startswith(b"\x89PNG")
    assert [text.get_text().lstrip("\u200b") for text in figure.legends[0].get_texts()] == names


def test_mean_cosines_match_a_loop_over_pairs():
    vectors = np.random.default_rng(0).normal(size=(6, 4))
    groups, units = [[0, 1, 2], [], [3], [4, 5]], vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = [
        np.mean([units[i] @ units[j] for i, j in product(first, second) if i != j] or [np.nan])
        for first, second in product(groups, repeat=2)
    ]
    assert mean_cosines(vectors, list(map(len, groups))).ravel() == pytest.approx(expected, nan_ok=True)


class AveragePooled(Backbone):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(1, 3, 1)

    def feature_map(self, samples):
        return self.convolution(samples)

    def pool(self, feature_map):
        return feature_map.mean((2, 3))


def test_grad_cam_after_average_pooling_is_the_class_activation_map():
    torch.manual_seed(0)
    encoder = Encoder(
        EncoderSpec(kind="images", backbone="", inputs={"stored_shape": [1, 5, 5]}), AveragePooled(), None, None
    )
    images, weight = 10 * torch.randn(2, 1, 5, 5), torch.randn(2, 3)
    probe = LinearProbe(np.ones(3), weight.numpy(), np.ones(2))
    expected = torch.einsum("nc,nchw->nhw", weight.flip(0), encoder.backbone.feature_map(images)).relu().detach()
    found = grad_cam(encoder, probe, "backbone", images, torch.tensor([1, 0]))
    assert found == pytest.approx((expected / expected.amax((1, 2), keepdim=True)).numpy(), abs=1e-5)


def test_figures_take_one_seed_the_hardest_target_and_few_methods_and_domains():
    methods = ["scl", "moco", "byol", "swav", "adco", "raw"]
    scores = {method: {"d1": [90 - place] * 2, "d2": [60 - place] * 2} for place, method in enumerate(methods)}
    study = invent(scores, {f"d{number}": 10 + number for number in range(20)})
    featured = featured_runs(study, shown_runs(study, rank(study)))
    assert [run.key for run in featured] == ["scl-d2-0", "moco-d2-0", "byol-d2-0", "raw-d2-0"]
    assert list(shown_domains(study.store, ["d2"]).values()) == ["d15", "d16", "d17", "d18", "d19", "d2 (held out)"]
