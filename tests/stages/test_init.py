from pathlib import Path

import pytest

from tests.graphs.sources import write_tudataset
from tests.helpers import ROOT, read_csv, read_json, shell, udg, write_images, write_table
from tests.networks.tiny import write_tiny_model
from udgcli.settings import Settings, load_settings
from udgcli.settings.preset_files import preset_summaries

PARAMS = Path("demo/params.yaml")


def test_a_plain_project_has_the_defaults_and_a_first_commit():
    udg("init", "demo")
    assert load_settings(PARAMS) == Settings()
    assert Path("demo/dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    assert shell("git", "status", "--short", cwd="demo") == ""
    assert "pretrain@scl-warped-0" in shell("dvc", "stage", "list", "--name-only", cwd="demo")


def test_images_make_every_domain_a_target():
    output = udg("init", "demo", "--source", write_images("images", domains=["St. Mary's", "none", "01"]))
    settings = load_settings(PARAMS)
    assert "St. Mary's" in output
    assert (settings.dataset, Path(settings.source)) == ("images", Path("images").absolute())
    assert settings.targets[:2] == ["01", "St_Mary_s"]
    assert settings.targets[2].startswith("none_")


def test_a_table_inside_the_project_gets_the_raw_control_and_keeps_the_users_files():
    Path("demo").mkdir()
    Path("demo/.gitignore").write_text("secret\n")
    udg("init", "demo", "--source", write_table("demo/table.csv"))
    settings = load_settings(PARAMS)
    assert (settings.source, settings.methods[-1], settings.label_column) == ("table.csv", "raw", "label")
    assert Path("demo/.gitignore").read_text().startswith("secret\n/.udg/")
    assert "table.csv" not in shell("git", "ls-files", cwd="demo")


def test_the_settings_open_with_ten_that_suit_the_data():
    udg("init", "demo", "--source", write_table("table.csv"))
    title, *lines = PARAMS.read_text().split("\n\n")[1].splitlines()
    keys = [line.partition(":")[0] for line in lines]
    assert "likely to change" in title
    assert len(keys) == 10
    assert {"methods", "targets", "source", "label_column"} <= set(keys)


def test_one_domain_has_no_target():
    udg("init", "demo", "--source", write_table("table.csv", sites=["only"]))
    assert load_settings(PARAMS).targets == ["none"]


def test_a_project_is_never_overwritten_or_half_made():
    assert "Did you mean 'pacs'" in udg("init", "demo", "--preset", "pax", status=2)
    assert "absent" in udg("init", "demo", "--source", "absent", status=2)
    assert not Path("demo").exists()
    udg("init", "demo", steps=7)
    assert "already has params.yaml" in udg("init", "demo", status=2)
    assert load_settings(PARAMS).steps == 7


@pytest.mark.parametrize("preset", preset_summaries())
def test_every_preset_takes_steps_on_data_of_its_shape(preset, monkeypatch):
    small = {"steps": 2, "batch_size": 4, "digits": "embedded", "pretrained": "false"}
    if "domainnet" in preset:
        classes = load_settings(ROOT / "udgcli/settings/presets/domainnet.yaml").classes
        domains = "clipart", "infograph", "painting", "quickdraw", "real", "sketch"
        small |= {"source": write_images("images", domains, [*classes, "zebra"], count=1), "image_size": 32}
    elif preset in ("pacs", "pacs-gpu", "pacs-imagenet", "scl-paper-pacs", "domclp-paper"):
        small |= {"source": write_images("images", ("art_painting", "cartoon", "photo", "sketch"), count=2)}
    elif preset == "pacs-dinov2":
        small |= {"source": write_images("images", ("art_painting", "cartoon", "photo", "sketch"), count=2)}
        small |= {"backbone": write_tiny_model(Path("tiny").absolute()), "input_size": 32}
    elif preset == "graphs":
        small |= {"source": write_tudataset()}
    elif preset == "adni":
        small |= {"source": write_table("table.csv")}
    assert "are not this source's domains" not in udg("init", "demo", "--preset", preset, **small)
    monkeypatch.chdir("demo")
    udg("pretrain")
    (history,) = Path("runs/pretrain").glob("*/history.csv")
    assert len(read_csv(history)) == 2
    if "domainnet" in preset:
        assert len(read_json("runs/data/meta.json")["classes"]) == (21 if preset == "domainnet-scl" else 20)
