"""The stages as a user meets them: through the command line, on a small table."""

import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import read_csv, read_json, shell, udg, write_images, write_table
from udgcli.common.files import exclusive

RUN = Path("runs/pretrain/scl-west-0")


@pytest.fixture(autouse=True)
def _project():
    write_table("table.csv")
    Path("params.yaml").write_text(
        "dataset: table\nsource: table.csv\ntargets: [west]\nmethods: [scl, simclr, raw]\nsteps: 3\ndevice: cpu\n"
        "label_fractions: [0.5, 1]\nfolds: 1\n"
    )


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("udgcli.stages.report.report", lambda *_, **__: None)
    monkeypatch.setattr("udgcli.cli.results.show_report", lambda _: None)


def stamps():
    return {str(path.relative_to("runs")): path.stat().st_mtime_ns for path in Path("runs").glob("[pe]*/*/*.json")}


def redone(*words, **settings):
    before = stamps()
    udg("run", *words, **settings)
    return sorted(name.rpartition("/")[0] for name, stamp in stamps().items() if before.get(name) != stamp)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_stages_write_the_documented_files():
    assert "west" in udg("prepare-data")
    for stage in ("pretrain", "extract", "probe"):
        udg(stage)
    udg("report", methods="scl")
    run = read_json(RUN / "run.json")
    assert (run["settings"]["backbone"], run["settings"]["batch_size"], run["held_out"]) == ("mlp", 64, ["west"])
    assert run["samples_per_second"] > 0
    assert list(read_csv(RUN / "history.csv")[0]) == [
        "step",
        "epoch",
        "loss",
        "semantic",
        "domain",
        "hsic",
        "validation_knn",
    ]
    shapes = {path.stem: np.load(path).shape for path in Path("runs/extract/scl-west-0").glob("*.npy")}
    assert shapes == {"backbone": (120, 256), "projection": (120, 128), "domain": (120, 128)}
    assert {row["role"]: row["n"] for row in read_csv("runs/report/results.csv")} == {
        "validation": "4",
        "id": "4",
        "ood": "40",
    }


@pytest.mark.usefixtures("no_report")
def test_run_redoes_only_what_a_change_touches():
    assert len(redone()) == 9
    assert redone() == redone(checkpoint_seconds=5, track_code="false") == []
    assert redone(lambda2=1.5) == ["extract/scl-west-0", "pretrain/scl-west-0", "probe/scl-west-0"]
    assert redone(lambda2=1.5, folds=2) == ["probe/raw-west-0", "probe/scl-west-0", "probe/simclr-west-0"]
    Path("runs/extract/raw-west-0/backbone.npy").write_bytes(b"cut")
    assert redone(lambda2=1.5, folds=2) == ["extract/raw-west-0"]
    Path("table.csv").touch()
    assert redone(lambda2=1.5, folds=2) == []
    write_table("table.csv", rows=42)
    assert len(redone()) == 9


@pytest.mark.usefixtures("no_report")
def test_changed_code_retrains_but_leaves_old_runs_usable(monkeypatch):
    udg("run", methods="scl")
    monkeypatch.setattr("udgcli.stages.dependencies.code_hash", lambda modules, **_: "newer")
    assert redone(methods="scl", track_code="false") == []
    udg("extract")
    assert "pretrain/scl-west-0" in redone(methods="scl")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pretrain --method sclr", "Unknown method 'sclr'. Did you mean"),
        ("pretrain --target wes", "Unknown target 'wes'. Did you mean 'west'?"),
        ("pretrain --target north+south+west", "leaves no domain"),
        ("pretrain -S backbone=resnet18", "needs the backbone mlp"),
        ("pretrain -S augment=weak", "not for a table"),
        ("pretrain -S stepz=1", "Did you mean 'steps'"),
        ("pretrain -S learning_rate=1e30 -S steps=9", "NaN or infinite at step"),
        ("pretrain -S source=absent.csv", "absent.csv"),
        ("pretrain -S device=cuda:99", "CUDA device 99"),
        ("pretrain -S pretrained=absent.safetensors", "not a file"),
        (
            "extract -S lambda2=2",
            "lambda2 was 1.0 and is now 2.0. Run `udg pretrain --method scl --target west --seed 0 -S lambda2=2`",
        ),
        ("extract -S data_seed=1", "data_seed was 0 and is now 1. Run `udg prepare-data -S data_seed=1`"),
        ("extract --seed 3", "is missing. Run `udg pretrain --method scl --target west --seed 3`"),
        ("extract --data elsewhere", "Run `udg prepare-data --data elsewhere`"),
        ("probe", "is missing. Run `udg extract"),
        ("run -S methods=[simclr,brad]", "brad cannot run on a table"),
        ("run -S methods=[simclr,ddm] -S ddm.prefix=256", "ddm.prefix"),
        ("run -S targets=[north,nowhere]", "Unknown target"),
        ("report", "simclr-west-0"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(words, message):
    udg("pretrain")
    before = contents("runs/pretrain") | contents("runs/data")
    output = udg(*words.split(), status=2)
    assert message in output
    assert output.count("Error:") == 1
    assert contents("runs/pretrain") | contents("runs/data") == before


def test_features_of_an_earlier_model_or_source_are_refused():
    udg("pretrain")
    udg("extract")
    udg("pretrain", steps=4)
    assert "was made from another model. Run `udg extract" in udg("probe", steps=4, status=2)
    write_table("table.csv", rows=42)
    assert "`source` has changed" in udg("extract", steps=4, status=2)
    udg("prepare-data")
    assert "was made from other data. Run `udg pretrain" in udg("extract", steps=4, status=2)


def test_two_processes_cannot_write_one_run():
    with exclusive(Path("runs/.locks/scl-west-0"), ""):
        assert "Another udg process is working on scl-west-0" in shell("udg", "pretrain", status=2)
    assert not RUN.exists()


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_failed_run_does_not_lose_the_others(jobs):
    output = udg("run", "--jobs", jobs, lambda1=1e39, status=2)
    assert "scl-west-0 failed. The loss or the weights became NaN" in output
    assert {row["method"] for row in read_csv("runs/report/results.csv")} == {"simclr", "raw"}
    assert "scl-west-0" in Path("runs/report/summary.md").read_text()


def test_the_processes_setting_launches_torchrun():
    udg("pretrain", processes=2)
    assert read_json(RUN / "run.json")["processes"] == 2
    udg("extract")


def test_discovery_records_how_well_it_matched_the_true_domains():
    udg("pretrain", discover_domains=2)
    found = read_json(RUN / "run.json")["discovery"]
    assert sum(found["sizes"]) == 64
    # The sites of this table do not differ.
    assert abs(found["adjusted_rand_index"]) < 0.2


@pytest.mark.parametrize("count", [33, 10])
def test_a_few_unlabelled_images_train_and_extract_whole(count):
    source = write_images("images", ["site"], ["pictures"], count) / "site" / "pictures"
    settings = {"dataset": "images", "source": source, "targets": "none", "batch_size": 32}
    udg("pretrain", **settings)
    udg("extract", **settings)
    assert len(np.load("runs/extract/scl-none-0/projection.npy")) == count
    assert "has no labels" in udg("probe", **settings)


@pytest.mark.parametrize("words", [["--help"], ["list"], ["configure"]])
def test_quick_commands_import_no_heavy_library(words):
    Path("params.yaml").unlink()
    imported = shell(sys.executable, "-X", "importtime", "-m", "udgcli", *words)
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines() if line.startswith("import time")}
    assert "typer" in modules
    assert not modules & {"torch", "timm", "pandas", "sklearn", "matplotlib"}


def test_dropped_features_leave_the_scores_current_and_come_back_when_they_are_needed():
    def features():
        return {path.name for path in Path("runs/extract").glob("*/*.npy")}

    udg("run", methods="scl")
    kept, scores = features(), read_csv("runs/report/results.csv")
    Path("runs/extract/scl-west-0/notes.txt").write_text("mine")
    assert redone(methods="scl", keep_features="false") == ["extract/scl-west-0"]
    assert (features(), read_csv("runs/report/results.csv")) == (set(), scores)
    assert Path("runs/extract/scl-west-0/notes.txt").read_text() == "mine"
    assert redone(methods="scl", keep_features="false") == []
    assert "udg extract" in udg("probe", status=2)
    assert "were dropped" in " ".join(udg("export", RUN, "--to", "model").split())

    assert redone(methods="scl", keep_features="false", folds=2) == ["extract/scl-west-0", "probe/scl-west-0"]
    assert not features()
    assert redone(methods="scl", folds=2) == ["extract/scl-west-0"]
    assert features() == kept != set()
