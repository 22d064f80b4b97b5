"""No command gives up a file or a model that the user would miss."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.deploy.test_new_site import fitted, saved, site
from tests.helpers import udg
from udgcli import load_bundle
from udgcli.common.files import exclusive

QUICK = {"methods": "raw", "probes": "linear"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("original"), [site("a", 60), site("b", 60)], effort="quick")


@pytest.fixture(autouse=True)
def _model(original):
    shutil.copytree(original, "m")
    saved(site("new", 60))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("command", "to", "edited"),
    [
        ("predict", "out.csv", "out.csv"),
        ("embed", "out.csv", "out.csv"),
        ("embed", "out.parquet", "out.parquet"),
        ("embed", "out.npy", "out.npy"),
        ("embed", "out.npy", "out.ids.csv"),
        ("evaluate", "out.html", "out.html"),
        ("suggest", "out.csv", "out.csv"),
    ],
)
def test_an_output_is_replaced_until_somebody_edits_it(command, to, edited):
    words = command, "m", "new.csv", "--to", to
    udg(*words)
    udg("clean")
    udg(*words)
    corrected = Path(edited).read_bytes().replace(b"1", b"2", 1)
    Path(edited).write_bytes(corrected)
    assert edited in udg(*words, status=2)
    assert Path(edited).read_bytes() == corrected
    if command == "predict":
        udg(*words, "--force")
        assert Path(edited).read_bytes() != corrected


def test_adapting_replaces_no_model_that_it_came_from():
    def adapt(bundle, to, status=0):
        return udg("adapt", bundle, "new.csv", "--same-mix", "--force", "--to", to, status=status)

    adapt("m", "a1")
    adapt("a1", "a2")
    shutil.move("m", "moved")
    before = contents("moved"), contents("a1")
    for bundle, to in (("a1", "moved"), ("a2", "moved"), ("a2", "a1"), ("a1", "a1")):
        assert to in adapt(bundle, to, status=2)
    assert (contents("moved"), contents("a1")) == before
    adapt("moved", "a2")


def test_a_fit_without_labels_replaces_no_model_that_predicts():
    source, before = saved(pd.concat([site("a", 30), site("b", 30)]), "train.csv"), contents("m")
    assert "predicts" in udg("fit", source, "--to", "m", label_column="", **QUICK, status=2)
    assert contents("m") == before
    for _ in range(2):
        udg("fit", source, "--to", "embedder", label_column="", **QUICK)
    assert not load_bundle("embedder").classes


def test_a_second_fit_at_the_same_time_is_told_to_wait():
    words = "fit", "new.csv", "--to", "other"
    udg(*words, **QUICK)
    (folder,) = Path(".udg/fit").iterdir()
    with exclusive(folder / ".lock", ""):
        output = udg(*words, **QUICK, status=2)
    assert "Wait" in output
    assert "--out" not in output


def test_a_fit_rebuilds_whatever_is_damaged_in_its_cache():
    source = saved(pd.concat([site("a", 30), site("b", 30)]), "train.csv")
    settings = {"methods": "simclr", "probes": "linear", "steps": 2, "device": "cpu"}
    udg("fit", source, "--to", "first", **settings)
    for path in filter(Path.is_file, Path(".udg").rglob("*")):
        path.write_bytes(b"\xff" * path.stat().st_size)
    udg("fit", source, "--to", "second", **settings)
    pd.testing.assert_frame_equal(load_bundle("first").predict("new.csv"), load_bundle("second").predict("new.csv"))
