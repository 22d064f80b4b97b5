"""Small runs against the same runs of the released code, from git's history, since each processor rounds in its way."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.helpers import ENVIRONMENT, ROOT, read_json, shell, write_images, write_table

RELEASE = "bc7a30d"
METHODS = ["scl", "domclp", "moco"]
GRID = """
import sys
from pathlib import Path
from udgcli.common.errors import Interrupted
from udgcli.settings import load_settings
from udgcli.stages.grid import run_grid
from udgcli.stages.workspace import Workspace
from udgcli.training.trainer import Trainer

def run(out, dataset, source, *more):
    common = "methods=[scl,domclp,moco] targets=west steps=12 batch_size=16 label_fractions=1 track_code=false"
    settings = load_settings(None, [f"dataset={dataset}", f"source={source}", *common.split(), *more])
    assert not run_grid(Workspace(settings, Path(out, dataset), Path(out, dataset, "data")))

def stop_at_the_third(trainer, number, step=Trainer.step):
    if number == 2:
        raise Interrupted("")
    return step(trainer, number)

run(sys.argv[1], "images", "images", "domclp.cluster_steps=1")
run(sys.argv[1], "table", "table.csv")
if sys.argv[1] == "released":
    Trainer.step = stop_at_the_third
try:
    run("resumed", "table", "table.csv", "methods=scl", "checkpoint_seconds=0")
except Interrupted:
    pass
"""


def test_weights_and_scores_are_those_of_the_release_and_its_checkpoint_resumes():
    archive = subprocess.run(["git", "archive", RELEASE, "udgcli"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("the release is not in this copy's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as code:
        code.extractall("code", filter="data")
    write_images("images"), write_table("table.csv")
    shell(sys.executable, "-c", GRID, "released", env=ENVIRONMENT | {"PYTHONPATH": "code"})
    assert "Resuming scl-west-0 at step 2" in shell(sys.executable, "-c", GRID, "current")
    assert read_json("released/table/data/meta.json")["format_version"] == 1

    def weights(out, dataset, method):
        return Path(out, dataset, f"pretrain/{method}-west-0/model.safetensors").read_bytes()

    assert weights("resumed", "table", "scl") == weights("released", "table", "scl")
    for dataset in ("images", "table"):
        for method in METHODS:
            assert weights("current", dataset, method) == weights("released", dataset, method), (dataset, method)
            old, new = (
                read_json(Path(out, dataset, f"probe/{method}-west-0/scores.json"))["scores"]
                for out in ("released", "current")
            )
            assert [{key: row[key] for key in old[0]} for row in new] == old
