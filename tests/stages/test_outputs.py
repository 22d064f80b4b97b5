"""Nothing of the user's is lost, and nothing stored is trusted unchecked."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import read_json, rewritten, udg, write_images, write_table
from udgcli.stages.outputs import replacing_output
from udgcli.training import devices
from udgcli.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("table_project")
RUN = Path("runs/pretrain/scl-west-0")
DVC = "configure", "--out", "out", "--data", "data/prepared"


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


@pytest.mark.parametrize("folder", ["data/prepared", "out/report", "out/pretrain/scl-west-0", "out/config"])
def test_a_source_among_dvcs_outputs_is_refused_first(folder):
    Path(folder).mkdir(parents=True)
    source = write_table(f"{folder}/t.csv")
    assert folder in udg(*DVC, source=source, status=2)
    assert source.exists()


def test_a_stray_file_that_dvc_would_delete_is_refused(monkeypatch):
    monkeypatch.setenv("DVC_STAGE", "configure")
    udg("prepare-data", *DVC[1:])
    udg(*DVC)
    put("data/prepared/notes.txt")
    assert "notes.txt, which DVC would delete" in udg(*DVC, status=2)


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("run", "report/index.html"),
        ("run", "report/summary.json"),
        ("report", "report/figures/a.png"),
        ("configure", "config/data.json"),
        ("configure", "config/.env"),
    ],
)
def test_the_users_own_folder_is_refused_before_any_work(command, path):
    mine = put(path, "{}")
    assert "which udg did not write" in udg(command, "--out", ".", status=2)
    assert mine.read_text() == "{}"
    assert not Path("pretrain").exists()


def test_files_added_to_udgs_own_folders_are_kept():
    udg("pretrain")
    put(RUN / "notes.txt")
    udg("pretrain", steps=4)
    assert (RUN / "notes.txt").read_text() == "mine"
    for figure in ("old", "new"):
        with replacing_output(Path("report"), "report") as folder:
            put(folder / "figures" / f"{figure}.png")
        put("report/figures/mine.png")
    assert sorted(path.name for path in Path("report/figures").iterdir()) == ["mine.png", "new.png"]


def test_a_report_of_the_release_is_recognised():
    put("report/summary.json", '{"format_version": 1}'), put("report/figures/tsne.png"), put("report/draft.docx")
    with replacing_output(Path("report"), "report"):
        pass
    assert [path.name for path in Path("report").glob("[!.]*")] == ["draft.docx"]


def test_a_run_never_replaces_the_weights_that_it_starts_from():
    udg("pretrain")
    assert "udg reads" in udg("pretrain", pretrained=RUN / "model.safetensors", status=2)


def test_linked_output_folders_stay_links():
    Path("disk/run").mkdir(parents=True)
    Path("runs").symlink_to("disk/not-yet")
    udg("pretrain")
    shutil.rmtree(RUN)
    RUN.symlink_to(Path("disk/run").absolute())
    udg("pretrain")
    assert RUN.is_symlink()
    assert Path("disk/run/run.json").exists()


def test_an_unwritable_place_is_handled_before_training(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    put(".udg"), put("runs")
    assert "Cannot write in runs" in udg("pretrain", status=2)
    udg("pretrain", "--out", "elsewhere")
    assert Path("cache/udg").is_dir()


def test_a_failed_init_can_be_run_again(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("udgcli.stages.init._start_repository", lambda *_: Path("absent/file").read_text())
        udg("init", "demo", status=2)
    udg("init", "demo")
    assert Path("demo/params.yaml").exists()


def flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])


def edit_json(change):
    return lambda path: path.write_text(json.dumps(read_json(path) | change))


@pytest.mark.parametrize(
    ("path", "damage"),
    [
        ("data/samples.npy", flip_last_byte),
        ("data/index.csv", lambda path: path.write_text(path.read_text().replace(",no,", ",yes,", 1))),
        ("data/meta.json", edit_json({"classes": ["yes", "no"]})),
        ("pretrain/scl-west-0/model.safetensors", flip_last_byte),
        ("pretrain/scl-west-0/run.json", edit_json({"encoder": None})),
        ("pretrain/scl-west-0/run.json", edit_json({"inputs": {}})),
        ("pretrain/scl-west-0/run.json", edit_json({"held_out": ["north"]})),
        ("extract/scl-west-0/projection.npy", flip_last_byte),
    ],
)
@pytest.mark.usefixtures("no_figures")
def test_an_edited_file_is_refused_and_made_again(path, damage):
    udg("run")
    damage(Path("runs", path))
    assert f"{Path(path).name} is damaged" in udg("probe", status=2)
    udg("run")
    udg("probe")


@pytest.mark.usefixtures("no_figures")
def test_a_pulled_store_trains_without_its_source():
    udg("prepare-data")
    udg("configure")
    mark = Path("runs/config/data.json").read_bytes()
    Path("table.csv").unlink()
    udg("configure")
    assert Path("runs/config/data.json").read_bytes() == mark
    assert len(rewritten("run")) == 3
    assert "which needs table.csv" in udg("configure", data_seed=1, status=2)
    assert "tabel.csv does not exist" in udg("run", source="tabel.csv", status=2)


@pytest.mark.parametrize(
    "setting", ["discover_domains=50000", "steps=1000000000000", "byol.hidden=1000000000", "folds=1000000000"]
)
def test_a_count_has_an_upper_bound(setting):
    assert "less than or equal to" in udg("configure", "-S", setting, status=2)


@pytest.mark.parametrize(
    "fail", [lambda: torch.empty(2**50), lambda: np.empty(2**50), lambda: (_ for _ in ()).throw(CUDA_IS_FULL)]
)
@pytest.mark.parametrize("command", ["pretrain", "run"])
def test_running_out_of_memory_names_the_setting(command, fail, monkeypatch):
    monkeypatch.setattr(Trainer, "step", lambda *_: fail())
    output = udg(command, status=2)
    assert "Lower `batch_size`" in output
    assert "Traceback" not in output


CUDA_IS_FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def test_a_step_that_cannot_fit_is_refused_before_the_system_ends_it(monkeypatch):
    monkeypatch.setattr(devices, "LEAST_BYTES_FOR_A_VALUE", 2**40)
    assert "GiB of memory" in udg("pretrain", dataset="images", source=write_images("images"), status=2)


def test_compiling_needs_a_compiler_and_headers(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "find_spec", lambda _: True)
    monkeypatch.setattr(devices.shutil, "which", lambda _: "cc")
    monkeypatch.setattr(devices.sysconfig, "get_path", lambda _: tmp_path)
    assert not devices.can_compile()
    put(tmp_path / "Python.h")
    assert devices.can_compile()
    monkeypatch.setattr(devices.shutil, "which", lambda _: None)
    assert not devices.can_compile()
