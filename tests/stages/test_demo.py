from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import udg
from udgcli.kinds.defaults import detect_settings
from udgcli.stages.demo import CONTENTS, write_demo


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


def test_it_says_that_the_data_is_made_up_and_always_writes_the_same(demo):
    assert "made up" in udg("demo", "again")
    assert "made up" in (demo / "README.txt").read_text()
    assert {path.name for path in demo.iterdir()} == {*CONTENTS, "README.txt"}
    assert files("again") == files(demo)


@pytest.mark.parametrize(
    ("training", "new", "dataset"),
    [
        ("patients.csv", "new_site.csv", "table"),
        ("recordings.csv", "new_recordings.csv", "series"),
        ("reviews.csv", "new_reviews.csv", "texts"),
        ("molecules.csv", "new_molecules.csv", "graphs"),
    ],
)
def test_each_file_is_read_unaided_and_its_new_site_is_new(demo, training, new, dataset):
    settings, survey = detect_settings(demo / training, {})
    assert settings.dataset == dataset
    assert survey.labels
    assert len(survey.domains) >= 3
    assert set(pd.read_csv(demo / new).site).isdisjoint(survey.domains)


def test_it_replaces_nothing():
    Path("mine").mkdir()
    Path("mine/patients.csv").write_text("real")
    assert "patients.csv" in udg("demo", "mine", status=2)
    assert files("mine") == {Path("patients.csv"): b"real"}
    assert "is a file" in udg("demo", "mine/patients.csv", status=2)
