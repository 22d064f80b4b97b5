"""Files written by each released format version must keep opening. Never regenerate a folder in `formats`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import near, read_csv, udg

RELEASES = sorted(path.parent for path in Path(__file__).with_name("formats").glob("*/*/params.yaml"))


@pytest.mark.parametrize("project", RELEASES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_project_still_reports_extracts_exports_and_predicts(project):
    shutil.copytree(project, ".", dirs_exist_ok=True)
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
