"""Variants, and the user's own methods and views."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import udgcli
from tests.helpers import ROOT, read_csv, read_json, rewritten, shell, udg, write_images
from udgcli.common.user_code import load_user_code
from udgcli.methods.simclr import Simclr
from udgcli.settings import fingerprints, load_settings
from udgcli.settings.rendering import render_params
from udgcli.testing import check_method

pytestmark = pytest.mark.usefixtures("table_project")
PLAIN = """
from udgcli.losses.contrastive import simclr_loss
from udgcli.methods.base import Method
from udgcli.networks.heads import Head

class Mine(Method):
    def __init__(self, context):
        super().__init__(context)
        self.options = context.settings.mine
        self.head = Head(self.backbone.width, 16)
        self.facts = {"cold": self.options.temperature, "steps": context.settings.steps}

    def forward(self, batch):
        first, second = self.project(self.encode(batch.views)).chunk(2)
        return {"contrast": simclr_loss(first, second, self.options.temperature)}
"""
MINE = "{mine: {method: 'mine.py:Mine', options: {temperature: 3e-1}}}"


def stages(name):
    return [f"{stage}/{name}-west-0" for stage in ("extract", "pretrain", "probe")]


def weights(name, out="runs"):
    return Path(out, f"pretrain/{name}-west-0/model.safetensors").read_bytes()


@pytest.mark.usefixtures("no_figures")
def test_a_variant_is_its_method_under_its_own_values_and_reruns_alone():
    with Path("params.yaml").open("a") as file:
        file.write(
            "variants:\n  strong: {method: scl, lambda2: 4}\n  cold: {method: simclr, options: {temperature: 0.1}}\n"
        )
    grid = {"methods": "[scl,strong,cold]"}
    udg("run", **grid)
    udg("run", "--out", "plain", methods="[scl,simclr]", lambda2=4, **{"simclr.temperature": 0.1})
    assert weights("scl") != weights("strong") == weights("scl", "plain")
    assert weights("cold") == weights("simclr", "plain")
    assert rewritten("run", **grid, **{"variants.strong.folds": 2}) == ["probe/strong-west-0"]
    assert rewritten("run", **grid, **{"variants.strong.lambda2": 8}) == stages("strong")
    assert "lambda2 was 8.0 and is now 4.0" in udg("extract", "--method", "strong", status=2)


def test_variants_read_back_from_params_and_split_the_configuration():
    settings = load_settings(None, [f"variants={MINE}", "variants.short.method=domclp", "variants.short.probes=knn"])
    Path("params.yaml").write_text(render_params(settings))
    assert load_settings() == settings
    Path("mine.py").write_text(PLAIN)
    marks = []
    for change in ("knn", "linear"):
        command = "configure", "-S", "methods=[scl,mine,short]", "-S", f"variants.short.probes={change}"
        assert "torch" not in shell(sys.executable, "-X", "importtime", "-m", "udgcli", *command)
        marks.append({path.stem: path.read_text() for path in Path("runs/config").iterdir()})
    assert {name for name in marks[0] if marks[0][name] != marks[1][name]} == {"probe", "probe-short"}


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("{a: {lambda2: 4}}", "needs a `method`"),
        ("{a: {method: sclr}}", "Unknown method 'sclr'"),
        ("{a: {method: scl, lamda2: 4}}", "In the variant a: Unknown setting 'lamda2'"),
        ("{a: {method: scl, image_size: 32}}", "`input_size`"),
        ("{a: {method: scl, options: {heat: 1}}}", "no option heat"),
        ("{scl: {method: simclr}}", "name of a built-in"),
        ("{../a: {method: scl}}", "section|name of letters"),
        ("{a: {method: 'absent.py:A'}}", "not a file"),
        ("{a: {method: 'example.py:Alined'}}", "Did you mean 'Aligned'"),
        ("{a: {method: 'example.py:speckle'}}", "is not a method"),
        ("{a: {method: 'example.py:Aligned', options: {pul_weight: 1}}}", "pul_weight is unknown"),
        ("{a: {method: 'example.py:Aligned', options: {pull_weight: much}}}", "pull_weight cannot be"),
    ],
)
def test_a_mistake_in_a_variant_is_named(variant, message):
    shutil.copy(ROOT / "examples/own_method.py", "example.py")
    output = udg("pretrain", variants=variant, methods="a", status=2)
    assert any(part in output for part in message.split("|")), output


def test_input_size_is_the_same_as_seeing_smaller_images():
    settings = {
        "dataset": "images",
        "source": write_images("images", size=48),
        "methods": "untrained",
        "input_size": 16,
    }
    udg("pretrain", **settings)
    udg("extract", **settings)
    udg("export", "untrained-west-0", "--to", "bundle")
    encoder, stored = (
        next(iter(udgcli.load_bundle("bundle").model.extractors.values())).encoder,
        torch.from_numpy(np.load("runs/data/samples.npy")),
    )
    small = torch.nn.functional.interpolate(stored / 255, 16, mode="bicubic", antialias=True).clamp(0, 1)
    assert encoder.spec.backbone == "strided_cnn"
    expected = encoder.backbone(small).detach().numpy()
    np.testing.assert_allclose(np.load("runs/extract/untrained-west-0/backbone.npy"), expected, atol=1e-4)


@pytest.mark.usefixtures("no_figures")
def test_an_own_method_reruns_when_its_code_changes_and_its_bundle_needs_no_code():
    grid = {"methods": "[scl,mine]", "variants": MINE}
    Path("mine.py").write_text(PLAIN)
    udg("run", **grid)
    assert read_json("runs/pretrain/mine-west-0/run.json")["method_facts"] == {"cold": 0.3, "steps": 3}
    Path("mine.py").write_text(f'"""Mine."""\n# A comment\n{PLAIN}')
    assert rewritten("run", **grid, lambda2=2) == stages("scl")
    Path("mine.py").write_text(PLAIN.replace("16", "24"))
    assert rewritten("run", **grid, lambda2=2, track_code="false") == stages("mine")
    udg("export", "mine-west-0", "--to", "bundle")
    Path("mine.py").unlink()
    assert udgcli.load_bundle("bundle").embed("table.csv").shape == (120, 24)
    udg("probe", "--method", "mine", **grid)
    assert "not a file" in udg("run", **grid, status=2)


def test_an_error_in_an_own_method_shows_its_own_line():
    Path("mine.py").write_text(PLAIN.replace("return {", "open('absent')\n        return {"))
    output = udg("run", methods="mine", variants=MINE, status=1)
    assert "in forward\n    open('absent')" in output


def test_the_example_runs_side_by_side_and_under_torchrun():
    shutil.copytree(ROOT / "examples", "examples")
    data = {"dataset": "table", "source": "table.csv", "targets": "west", "steps": 3, "backbone": "auto"}
    example = "--params", "examples/own_method.yaml"
    udg("run", *example, "--jobs", 2, label_fractions=1, **data)
    assert {row["method"] for row in read_csv("runs/report/results.csv")} == {
        "simclr",
        "aligned",
        "speckled",
        "untrained",
    }
    assert weights("speckled") != weights("simclr")
    assert "pull" in read_csv("runs/pretrain/aligned-west-0/history.csv")[0]
    udg("pretrain", *example, "--method", "aligned", processes=2, **data)
    assert read_json("runs/pretrain/aligned-west-0/run.json")["processes"] == 2


def test_the_example_passes_the_checks():
    check_method(load_user_code(f"{ROOT}/examples/own_method.py:Aligned"), processes=2)


class Forgetful(Simclr):
    seen = 0

    def forward(self, batch):
        self.seen += 1
        return {name: term * self.seen for name, term in super().forward(batch).items()}


class Unseeded(Simclr):
    def forward(self, batch):
        return {name: term * np.random.random() for name, term in super().forward(batch).items()}


class Infinite(Simclr):
    def forward(self, batch):
        return {name: term / batch.domains.max() for name, term in super().forward(batch).items()}


@pytest.mark.parametrize(("cls", "fault"), [(Forgetful, "resumed"), (Unseeded, "one seed"), (Infinite, "not finite")])
def test_the_checks_catch_a_faulty_method(cls, fault):
    with pytest.raises(AssertionError, match=fault):
        check_method(cls)


@pytest.mark.usefixtures("no_figures")
def test_new_labels_keep_an_encoder_whose_training_rows_are_the_same():
    udg("run")
    table = Path("table.csv").read_text()
    Path("table.csv").write_text(table.replace(",no,", ",well,").replace("west,yes", "west,well", 5))
    assert rewritten("run") == ["probe/scl-west-0"]
    assert rewritten("run", data_seed=1) == stages("scl")


def test_comments_and_docstrings_are_not_code():
    hashes = []
    for text in (
        "def f():\n    return 1",
        '"""Doc."""\n# Note\ndef f( ):\n    """Doc."""\n    return 1',
        "def f():\n    return 2",
    ):
        Path("code.py").write_text(text)
        hashes.append(fingerprints.scan_user_file(Path("code.py").absolute()).hash)
    assert hashes[0] == hashes[1] != hashes[2]


def test_python_runs_a_dataframe_as_the_command_runs_its_file():
    results = udgcli.run(
        out="python", source=pd.read_csv("table.csv"), methods=["scl"], targets="west", steps=3, label_fractions=[1]
    )
    udg("pretrain")
    assert weights("scl", "python") == weights("scl")
    pd.testing.assert_frame_equal(results, pd.read_csv("python/report/results.csv"), check_dtype=False)
    for mistake in ({"stepz": 1}, {"source": "absent.csv"}, {"source": pd.DataFrame()}, {"methods": ["sclr"]}):
        with pytest.raises(udgcli.InputError):
            udgcli.run(out="python", **mistake)


def test_report_and_export_find_dvcs_folder():
    for stage in ("configure", "pretrain", "extract", "probe"):
        udg(stage, "--out", "out", "--data", "data/prepared")
    assert "out/report/index.html" in udg("report")
    assert "predicts 2 classes" in udg("export", "scl-west-0", "--to", "bundle")
