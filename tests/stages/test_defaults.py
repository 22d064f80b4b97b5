"""Every way in detects the same things, and starts from the same recipe."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udgcli
from tests.graphs.sources import write_tudataset
from tests.helpers import read_json, udg, write_images, write_table
from udgcli.cli.options import open_workspace
from udgcli.kinds.defaults import detect_settings
from udgcli.settings import load_settings
from udgcli.settings.loading import build_settings
from udgcli.settings.preset_files import preset_summaries, read_preset
from udgcli.stages.planning import plan_grid


def measured_visits():
    """A numeric label, and patients who come back."""
    random = np.random.default_rng(0)
    height = random.normal(size=120).round(3)
    patients = [f"P{row // 3:03}" for row in range(120)]
    columns = {"site": np.repeat(["a", "b", "c", "d"], 30), "patient_id": patients, "height": height}
    pd.DataFrame(columns | {"label": (2 * height + random.normal(size=120)).round(1)}).to_csv("t.csv", index=False)
    return Path("t.csv")


def images_with_masks():
    folder = write_images("images", count=2, size=72)
    for path in list(folder.rglob("*.png")):
        shutil.copy(path, path.with_name(f"{path.stem}_mask.png"))
    return folder


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (measured_visits, {"task": "regression", "group_column": "patient_id", "imputation": "mean"}),
        (images_with_masks, {"ignore_files": ["*_mask.png"], "layout": "domain/class"}),
        (write_tudataset, {"dataset": "graphs", "optimizer": "muon"}),
    ],
)
def test_init_a_bare_run_python_and_fit_agree(write, expected, monkeypatch):
    source = Path(write()).absolute()
    udg("init", "demo", "--source", source)
    written = load_settings(Path("demo/params.yaml"))
    assert expected.items() <= written.as_dict().items()
    assert open_workspace(None, [f"source={source}"], Path("runs"), None).settings == written
    assert expected.items() <= detect_settings(source, {})[0].as_dict().items()

    def stop(workspace, _):
        raise LookupError(workspace.settings)

    monkeypatch.setattr("udgcli.stages.python.run_grid", stop)
    with pytest.raises(LookupError) as stopped:
        udgcli.run(source=source)
    assert stopped.value.args == (written,)


def test_the_users_values_win_and_take_a_default_that_goes_with_them_along():
    settings = plan_grid({"source": str(write_table("t.csv")), "probes": "knn", "outliers": "clip"}, Path("data"))
    assert (settings.scored_probes, settings.outliers, settings.imputation) == (["knn"], "clip", "mean")


@pytest.mark.parametrize("name", preset_summaries())
def test_a_kinds_defaults_change_no_preset(name):
    planned, alone = plan_grid(read_preset(name), Path()), build_settings(read_preset(name))
    assert planned.model_dump(exclude={"targets"}) == alone.model_dump(exclude={"targets"})


def test_bare_stages_carry_on_once_the_source_is_gone_and_a_mistyped_one_is_refused():
    bare = {"source": measured_visits(), "methods": "raw"}
    assert "task: regression" in udg("prepare-data", **bare)
    bare["source"].unlink()
    udg("pretrain", **bare)
    assert read_json("runs/pretrain/raw-a-0/run.json")["settings"]["task"] == "regression"
    assert "typo.csv" in udg("pretrain", source="typo.csv", status=2)


def test_a_record_names_its_defaults_so_that_a_changed_one_is_noticed(monkeypatch):
    bare = {"source": write_table("t.csv"), "methods": "raw"}
    udg("pretrain", **bare)
    inputs = read_json("runs/pretrain/raw-north-0/run.json")["inputs"]["settings"]
    assert inputs["missing_indicators"] is False
    monkeypatch.setitem(udgcli.kinds.KINDS["table"].defaults, "missing_indicators", True)
    assert "missing_indicators was false" in udg("extract", **bare, status=2)


def test_a_damaged_store_record_is_made_again():
    bare = {"source": write_table("t.csv"), "methods": "raw"}
    udg("prepare-data", **bare)
    Path("runs/data/meta.json").write_bytes(bytes(100))
    udg("pretrain", **bare)
    assert read_json("runs/data/meta.json")["classes"] == ["no", "yes"]


def test_no_file_keeps_a_dataframes_ignored_column(monkeypatch):
    frame = pd.read_csv(write_table("t.csv")).assign(surname="Zebedee")
    Path("t.csv").unlink()
    monkeypatch.setattr("udgcli.stages.python.write", lambda *_: None)
    udgcli.run(source=frame, ignore_columns="surname", methods="raw", targets="west", probes="knn", label_fractions=1)
    udgcli.fit(frame, "model", ignore_columns="surname", methods="raw", probes="linear")
    assert [path for path in Path().rglob("*") if path.is_file() and b"Zebedee" in path.read_bytes()] == []
    assert not list(Path().rglob("*.parquet"))
