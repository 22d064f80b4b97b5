"""Projects written by each released format must keep opening. Never regenerate a folder in `formats`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.helpers import near, read_csv, read_json, rewritten, udg
from udgcli import upgrades
from udgcli.common.files import hash_json
from udgcli.settings import load_settings
from udgcli.settings.loading import default_values
from udgcli.settings.schema import flatten

FORMATS = Path(__file__).with_name("formats")
PROJECTS = sorted(path.parent.relative_to(FORMATS).as_posix() for path in FORMATS.glob("*/*/params.yaml"))


def copy(project):
    shutil.copytree(FORMATS / project, ".", dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    """The figures are still made from the old files, but not turned into pixels."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.mark.parametrize("project", PROJECTS)
def test_a_released_project_still_reports_extracts_exports_and_predicts(project):
    copy(project)
    (run,), (source,) = Path("runs/pretrain").iterdir(), Path().glob("source*")
    udg("report")
    assert read_csv("runs/report/results.csv") == read_csv("results.csv")

    features = Path("runs/extract", run.name, "projection.npy")
    stored = np.load(features)
    udg("extract")
    np.testing.assert_allclose(np.load(features), stored, atol=1e-4)

    udg("export", run, "--to", "exported")
    for bundle in ("bundle", "exported"):
        udg("predict", bundle, source, "--to", "new.csv")
        for new, old in zip(read_csv("new.csv"), read_csv("predictions.csv"), strict=True):
            assert (new["id"], new["label"]) == (old["id"], old["label"])
            assert float(new["confidence"]) == near(old["confidence"], abs=1e-3)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("project", PROJECTS)
def test_a_released_project_gains_a_run_and_keeps_its_own(project):
    copy(project)
    (old,) = Path("runs/pretrain").iterdir()
    new = old.name.replace("-0", "-1")
    extended = {"seeds": "[0,1]", "track_code": False}
    assert rewritten("run", **extended) == [f"extract/{new}", f"pretrain/{new}", f"probe/{new}"]
    made, added = (read_json(old.with_name(key) / "run.json")["settings"] for key in (old.name, new))
    assert made.get("imputation", "median") == added["imputation"]
    assert made["probes"] == added["probes"]
    udg("run", **extended, keep_features=False)
    assert rewritten("run", **extended, keep_features=False) == []


@pytest.mark.usefixtures("no_figures")
def test_a_project_keeps_the_defaults_of_its_time_when_its_store_is_made_again():
    copy("version2/bare-table")
    udg("prepare-data")
    assert read_json("runs/data/meta.json")["format_version"] == 3
    udg("run")
    made = read_json("runs/pretrain/raw-west-0/run.json")["settings"]
    assert (made["imputation"], made["outliers"], made["probes"]) == ("median", "clip", ["linear", "knn"])
    udg("pretrain", "--out", "new")
    assert read_json("new/pretrain/raw-west-0/run.json")["settings"]["imputation"] == "mean"


def test_a_checkpoint_of_format_2_resumes():
    copy("version2/run")
    run, named = Path("runs/pretrain/simclr-west-0").resolve(), read_json("checkpoint.json")
    unbroken = load_file(run / "model.safetensors")
    shutil.rmtree(run)
    folder = Path(".udg/resume", hash_json([named["inputs"], str(run), *named["machine"], named["auto"]]))
    folder.mkdir(parents=True)
    shutil.copy("checkpoint.pt", folder / "latest.pt")
    assert "Resuming" not in udg("pretrain", local_crops=1)
    assert "Resuming simclr-west-0 at step" in udg("pretrain")
    for name, weights in load_file(run / "model.safetensors").items():
        np.testing.assert_allclose(weights, unbroken[name], atol=1e-4)


def test_every_changed_default_is_known_to_the_upgrade():
    """The fixture's params.yaml lists every setting of format 2, and these few are not at their defaults."""
    chosen = {"dataset", "source", "methods", "targets", "domain_column", "label_column", "imputation", "outliers"}
    chosen |= {"label_fractions", "probes", "device"}
    then = flatten(load_settings(FORMATS / "version2/project/params.yaml").as_dict())
    changed = {key: value for key, value in then.items() if key not in chosen and value != default_values()[key]}
    assert changed.items() <= upgrades.EARLIER_DEFAULTS.items()


def test_the_first_pipeline_sees_a_change_of_any_methods_probe():
    copy("version1/table")
    marks = []
    for folds in (3, 4):
        udg("configure", methods="[raw,other]", variants=f"{{other: {{method: raw, folds: {folds}}}}}")
        marks.append([read_json(f"runs/config/{stage}.json") for stage in ("extract", "probe")])
    assert marks[0][0] == marks[1][0]
    assert marks[0][1] != marks[1][1]


def test_dvc_sees_the_settings_of_format_2_unchanged():
    """So that under `track_code: false` an upgrade, with its new settings, reruns no stage."""
    copy("version2/run")
    udg("configure")
    for mark, made in {
        "data": read_json("runs/data/meta.json"),
        "pretrain-simclr": read_json("runs/pretrain/simclr-west-0/run.json")["inputs"],
        "extract-simclr": read_json("runs/extract/simclr-west-0/features.json")["inputs"],
        "probe-simclr": read_json("runs/probe/simclr-west-0/scores.json")["inputs"],
    }.items():
        assert list(read_json(f"runs/config/{mark}.json")["settings"].items()) == list(made["settings"].items())
