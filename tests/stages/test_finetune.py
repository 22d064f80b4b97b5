"""The finetune probe, from the stages to a bundle, a report and `udg fit`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import udgcli
from tests.graphs.sources import write_molecules
from tests.helpers import read_json, udg, write_images
from tests.networks.tiny import write_tiny_model
from udgcli.cli.options import open_workspace
from udgcli.evaluation.results import HeldOut
from udgcli.kinds import open_store
from udgcli.kinds.candidates import Request
from udgcli.report.pages.grid.finding import finding
from udgcli.report.pages.grid.ranking import rank
from udgcli.settings.loading import build_settings
from udgcli.stages.fit import candidates_for
from udgcli.stages.report import gather
from udgcli.training import finetuning

pytestmark = pytest.mark.usefixtures("no_figures")
SHORT = {"probes": "[linear,finetune]", "probe": "finetune", "label_fractions": 1, "finetune_steps": 10, "steps": 2}


def write_waves(path="table.csv", is_numeric=False, west=1):
    """A label that a linear probe on random features learns badly. `west` scales that site's cells and labels."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 12)).round(3)).add_prefix("x")
    table["label"] = 50 + 10 * table.x0 * table.x1
    table[600:] *= west
    table["label"] = table.label if is_numeric else np.where(table.label > 50, "same", "other")
    table.assign(site=np.repeat(["north", "south", "west"], 300)).to_csv(path, index=False)
    task = "regression" if is_numeric else "classification"
    return {"dataset": "table", "source": path, "domain_column": "site", "label_column": "label", "task": task}


def scores(key, role, metric="accuracy"):
    rows = pd.DataFrame(read_json(f"runs/probe/{key}/scores.json")["scores"])
    return rows[(rows.role == role) & (rows.features == "projection")].groupby("probe")[metric].mean()


def assert_bundle_is_the_scored_model(key, samples):
    """`samples` gives the bundle's input for some ids."""
    udg("export", f"runs/pretrain/{key}", "--to", "bundle")
    bundle, held = udgcli.load_bundle("bundle"), HeldOut.load(Path(f"runs/probe/{key}"), "")
    given, expected = samples(np.array(open_store(Path("runs/data")).index.ids)[held.rows]), held.outputs["finetune"]
    np.testing.assert_allclose(bundle.model.members[0].outputs(bundle.embed(given)), expected, atol=2e-3, rtol=1e-3)
    assert np.abs(expected - held.outputs["linear"]).max() > 0.02


@pytest.mark.parametrize("is_numeric", [False, True], ids=["classes", "numbers"])
def test_it_learns_what_the_linear_probe_cannot(is_numeric):
    given = write_waves(is_numeric=is_numeric) | SHORT | {"finetune_steps": 200, "targets": "west"}
    udg("run", **given, methods="untrained")
    found = scores("untrained-west-0", "ood", "r2" if is_numeric else "accuracy")
    assert found["finetune"] > found["linear"] + (0.1 if is_numeric else 8)
    assert_bundle_is_the_scored_model("untrained-west-0", lambda _: pd.read_csv("table.csv")[600:])


@pytest.mark.parametrize(
    ("probe", "sentence", "names"),
    [
        ("finetune", "supervised scores", {"finetune": "supervised", "linear": "untrained"}),
        (
            "linear",
            "Plain supervised training of mlp scores",
            {"finetune": "supervised (untrained)", "linear": "untrained"},
        ),
    ],
)
def test_the_report_calls_the_fine_tuned_control_supervised(probe, sentence, names):
    given = write_waves() | SHORT | {"probe": probe, "targets": "west", "methods": "untrained"}
    udg("run", **given)
    workspace = open_workspace(None, [f"{key}={value}" for key, value in given.items()], Path("runs"), None)
    study = gather(workspace, False).for_readers()
    assert sentence in " ".join(finding(study, rank(study)))
    assert {each: study.name_under(each, study.methods[0]) for each in names} == names


def test_the_target_changes_no_weight_and_the_pretrained_encoder_stays_as_it_was():
    weights = []
    for west in (1, -3):
        given = write_waves(west=west) | SHORT | {"finetune_steps": 80}
        udg("run", "--out", f"runs{west}", **given, methods="scl", targets="west")
        weights.append(load_file(f"runs{west}/probe/scl-west-0/finetune-model.safetensors"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    pretrained = load_file("runs1/pretrain/scl-west-0/model.safetensors")
    assert not any(
        torch.equal(pretrained[key], weights[0][key]) for key in ("backbone.first.0.weight", "head.0.weight")
    )


def test_a_ruinous_rate_falls_back_on_the_linear_probe():
    udg("run", **write_waves() | SHORT, methods="untrained", targets="west", finetune_learning_rate=100)
    held = HeldOut.load(Path("runs/probe/untrained-west-0"), "")
    np.testing.assert_allclose(held.outputs["finetune"], held.outputs["linear"], atol=1e-4)


@pytest.mark.parametrize("is_frozen", [False, True], ids=["from scratch", "freeze"])
def test_on_images_the_first_layer_is_trained_and_reaches_the_bundle(is_frozen):
    given = {"dataset": "images", "source": write_images("images"), "targets": "west", "splits": False}
    if is_frozen:
        given |= {"backbone": f"./{write_tiny_model(Path('tiny'))}", "freeze": True, "features": "joined"}
    udg("run", **given, **SHORT, methods="scl", finetune_learning_rate=0.01)
    assert_bundle_is_the_scored_model("scl-west-0", lambda ids: [Path("images", each) for each in ids])
    tuned = load_file("bundle/model.safetensors")
    start = load_file(next(Path().glob(".udg/features/*/model.*" if is_frozen else "runs/pretrain/*/model.*")))
    first = next(key for key, values in start.items() if values.ndim == 4 and key.endswith("weight"))
    assert not torch.equal(tuned["trunk." * is_frozen + first], start[first])


def test_an_untrained_network_starts_from_features_that_training_will_reproduce(monkeypatch):
    losses, train = [], finetuning.train
    monkeypatch.setattr(finetuning, "train", lambda *given, **more: losses.append(train(*given, **more).values[0, 0]))
    given = {"dataset": "images", "source": write_images("images"), "targets": "west", "backbone": "paper_cnn"}
    udg("run", **given, **SHORT, methods="untrained", augment_exclude="[crop,rotate,shift,brightness,contrast,flip]")
    assert losses[0] < 0.1


def test_graphs_and_their_joined_layer():
    given = {"dataset": "graphs", "source": write_molecules(), "targets": "none", "features": "joined", "cv_folds": 2}
    udg("run", **given | SHORT | {"splits": False}, methods="[scl,raw]")
    held, raw = (HeldOut.load(Path(f"runs/probe/{name}-none-0"), "") for name in ("scl", "raw"))
    assert held.role == "cv"
    assert np.abs(held.outputs["finetune"] - held.outputs["linear"]).max() > 0.02
    np.testing.assert_allclose(raw.outputs["finetune"], raw.outputs["linear"], atol=1e-4)


@pytest.mark.parametrize("is_numeric", [False, True], ids=["classes", "numbers"])
def test_on_graphs_it_reaches_the_bundle(is_numeric):
    source, task = write_molecules(is_regression=is_numeric), "regression" if is_numeric else "classification"
    given = {"dataset": "graphs", "source": source, "task": task, "targets": "none", "cv_folds": 0}
    udg("run", **given | SHORT | {"finetune_steps": 30}, methods="untrained")
    udg("export", "runs/pretrain/untrained-none-0", "--to", "bundle")
    bundle, held = udgcli.load_bundle("bundle"), HeldOut.load(Path("runs/probe/untrained-none-0"), "")
    found = bundle.model.members[0].outputs(bundle.embed(source))[held.rows]
    np.testing.assert_allclose(found, held.outputs["finetune"], atol=2e-3, rtol=1e-3)
    assert np.abs(found - held.outputs["linear"]).max() > 0.02


def test_on_images_it_predicts_numbers():
    files = sorted(write_images("images").glob("*/*/*.png"))
    # Where the stroke lies.
    rows = [(file.relative_to("images"), file.parts[1], int(file.stem) % 3) for file in files]
    pd.DataFrame(rows, columns=["path", "site", "label"]).to_csv("images/list.csv", index=False)
    given = {"dataset": "images", "source": "images/list.csv", "task": "regression", "splits": False}
    udg("run", **given, **SHORT, methods="untrained", targets="west")
    assert_bundle_is_the_scored_model("untrained-west-0", lambda ids: [Path("images", each) for each in ids])


@pytest.mark.parametrize(
    "values",
    [{"dataset": "table"}, {"dataset": "images"}, {"dataset": "images", "freeze": False}],
    ids=["table", "frozen images", "images from scratch"],
)
def test_only_the_full_effort_fine_tunes(values):
    for effort in ("normal", "full"):
        candidates = candidates_for(Request(build_settings(values), frozenset(values), 100, 100, effort))
        assert any("finetune" in candidate.settings.probes for candidate in candidates) == (effort == "full")


def test_fit_with_full_effort_has_it_as_a_candidate():
    write_waves()
    udg("fit", "table.csv", "--to", "model", "--effort", "full", methods="supervised", finetune_steps=100)
    bundle, table = udgcli.load_bundle("model"), pd.read_csv("table.csv")
    assert [member.name for member in bundle.model.members] == ["supervised, finetune"]
    assert (bundle.predict(table).label == table.label).mean() > 0.85
