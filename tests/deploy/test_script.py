"""The predict.py beside model.onnx gives what `udg predict` gives, or stops."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import udgcli
from tests.helpers import shell, udg, write_images
from udgcli.datasets import spellings
from udgcli.datasets.tables import codes, missing
from udgcli.kinds.tables import script_reader


def raw_table(rows=240):
    """As a spreadsheet holds it, with one class far rarer than the other."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(5, rows))
    sex, ward = random.choice(["F", "M"], rows), random.choice(["01", "02", "03"], rows)
    risk = numbers.sum(0) + 2 * (sex == "M") + 2 * (ward == "02") + random.normal(size=rows)
    table = {
        "site": np.repeat(["a", "b", "c"], rows // 3),
        "Heart Rate": np.where(np.arange(rows) % 9, (70 + 9 * numbers[0]).round(1), -999),
        "saturation": [f"{90 + 2 * value:.1f}%" for value in numbers[1]],
        "walk": [f"{int(400 + 50 * value) // 60}:{int(400 + 50 * value) % 60:02}" for value in numbers[2]],
        "cost": [f"${5000 + 900 * value:,.2f}" for value in numbers[3]],
        "stamp": (1.7e9 + 5 * numbers[4]).round(2),
        "sex": np.where(np.arange(rows) % 13, sex, "unknown"),
        "ward": ward,
        "label": np.where(risk > 4.5, "=ill", "well"),
    }
    return pd.DataFrame(table)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    raw_table().to_csv(folder / "table.csv", index=False)
    settings = {"missing_values": {"sex": ["unknown"]}, "rename_values": {"ward": {"east": "02"}}}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        udgcli.fit("table.csv", "model", onnx=True, probes="linear", categorical_columns="ward", **settings)
    return folder / "model"


def script(model, source, *words):
    """Its exit status, in this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["predict.py", str(source), "--to", "script.csv", *words])
        try:
            runpy.run_path(str(Path(model, "predict.py")), run_name="__main__")
        except SystemExit as stop:
            return stop.code
    return 0


def assert_same_as_udg(model, source, *words):
    udg("predict", model, source, "--to", "udg.csv", *words)
    found, expected = (pd.read_csv(name).sort_values("id", ignore_index=True) for name in ("script.csv", "udg.csv"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    return found


def test_it_runs_without_udg_and_shifts_the_decision(model):
    source = model.parent / "table.csv"
    imported = shell(sys.executable, "-X", "importtime", model / "predict.py", source, "--to", "script.csv")
    assert "onnxruntime" in imported
    assert not any(name in imported for name in ("udgcli", "torch", "pandas"))
    assert (assert_same_as_udg(model, source, "--probabilities").confidence < 0.5).any()


def test_it_reads_other_spellings_as_udg_does(model):
    table = raw_table(30).rename(columns={"Heart Rate": "heart_rate"}).iloc[:, ::-1].astype(str)
    table = table.replace({"sex": {"F": "female", "M": " Male"}, "ward": {"01": "1.0", "02": "East"}})
    table = table.map(lambda text: text.translate(str.maketrans(".,", ",.")))
    table.iloc[3], table.loc[4, "walk"], table.loc[5, "ward"] = "", "n/a", "77"
    table.to_csv("new.csv", sep=";", index=False, encoding="utf-8-sig")
    assert script(model, "new.csv") == 0
    assert assert_same_as_udg(model, "new.csv", "--probabilities").label.isna().sum() == 1
    assert script(model, "new.csv") == 2, "it replaces no file"


@pytest.mark.parametrize(
    ("column", "cell"), [("Heart Rate", "high"), ("Heart Rate", "9999"), ("saturation", "0.93"), ("walk", "6:40:00")]
)
def test_it_stops_at_a_cell_that_it_cannot_be_sure_of(model, column, cell, capsys):
    table = raw_table(30).astype(str)
    table.loc[2, column] = cell
    table.to_csv("new.csv", index=False)
    assert script(model, "new.csv") == 2
    assert f"'{cell}' in '{column}'" in capsys.readouterr().err
    assert not Path("script.csv").exists()


def test_it_stops_at_a_column_that_is_absent_or_in_another_unit(model, capsys):
    table = raw_table(30)
    for changed in (table.drop(columns="Heart Rate"), table.assign(**{"Heart Rate": np.linspace(1, 2, 30)})):
        changed.to_csv("new.csv", index=False)
        assert script(model, "new.csv") == 2
        assert "'Heart Rate'" in capsys.readouterr().err
    assert script(model, "new.csv", "--allow-mismatch") == 0


def test_it_stops_at_a_row_of_totals(model, capsys):
    Path("new.csv").write_text(raw_table(30).to_csv(index=False) + "Total,2100,,,,,,,\n")
    assert script(model, "new.csv") == 2
    assert "totals" in capsys.readouterr().err


def test_its_spellings_are_udgs():
    assert (script_reader.MISSING, script_reader.MISSING_NUMBER) == (missing.MISSING, missing.MISSING_NUMBER)
    assert [tuple(own[:2]) for own in script_reader.OPPOSITES] == [spellings.BOOLEAN.sides, spellings.SEX.sides]
    assert [code for code in codes.CODES if not script_reader.CODE.fullmatch(f"{code:.12g}")] == []


def test_an_edited_script_is_kept_when_the_bundle_is_replaced(model):
    udgcli.load_bundle(model).save("copy", extras={"predict.py": (model / "predict.py").read_text()})
    Path("copy/predict.py").write_text("mine")
    udgcli.load_bundle(model).save("copy")
    assert [path.read_text() for path in Path("copy").glob("*predict.py")] == ["mine"]
    assert not Path("copy/predict.py").exists()


def test_images_with_a_number_to_predict(capsys):
    paths = sorted(write_images("images", count=6).rglob("*.png"))
    values = [10 * (path.parent.name == "bar") + int(path.stem) / 7 for path in paths]
    pd.DataFrame({"path": paths, "site": [path.parts[1] for path in paths], "label": values}).to_csv("images.csv")
    settings = {"methods": "untrained", "probes": "linear", "resize": "pad", "task": "regression"}
    udg("fit", "images.csv", "--to", "model", "--offline", "--onnx", **settings)
    image, turned = Image.open(paths[0]).resize((40, 24)), Image.Exif()
    turned[0x0112] = 6
    Path("new/more").mkdir(parents=True)
    image.save("new/turned.jpg", exif=turned), image.convert("L").save("new/more/grey.tif")
    image.convert("P").save("new/clear.png", transparency=0), Path("new/notes.txt").write_text("notes")
    assert script("model", "new") == 0
    assert len(assert_same_as_udg("model", "new")) == 3
    Image.fromarray(np.full((16, 16), 4000, np.uint16)).save("new/deep.png")
    assert script("model", "new") == 2
    assert "deep.png" in capsys.readouterr().err
    assert "reads none" in udg("predict", "model", "images", "--to", "other.csv", "--reasons", 1, status=2)
