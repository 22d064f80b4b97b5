"""Bundles of format 2 answer as they did when they were made. Never regenerate a folder in `formats`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROOT, udg

RELEASED = sorted(path.parent for path in (ROOT / "tests/stages/formats").glob("*/*/vectors.npy"))


@pytest.mark.parametrize("folder", RELEASED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_bundle_and_its_copy_predict_embed_and_check_as_before(folder):
    (source,), expected = folder.glob("source*"), pd.read_csv(folder / "predictions.csv")
    options = ["--novelty", "--probabilities"] if "label" in expected else ["--novelty"]
    udg("export", folder / "bundle", "--to", "copy")
    for number, bundle in enumerate((folder / "bundle", Path("copy"))):
        udg("predict", bundle, source, "--to", f"{number}.csv", *options)
        pd.testing.assert_frame_equal(pd.read_csv(f"{number}.csv"), expected, atol=2e-4, rtol=1e-3)
        udg("embed", bundle, source, "--to", f"{number}.npy")
        np.testing.assert_allclose(np.load(f"{number}.npy"), np.load(folder / "vectors.npy"), atol=1e-4)
    output, before = udg("check", "copy", source, "--json"), json.loads((folder / "check.json").read_text())
    now = json.loads(output[output.index("{\n") :])
    assert (now["verdict"], now["held_out_range"]) == (before["verdict"], before["held_out_range"])
    assert now["distance"] == pytest.approx(before["distance"], abs=1e-3)
