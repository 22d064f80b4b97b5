"""The walk-throughs' commands and code, as the pages spell them, on small generated data and with no download."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import udgcli
from tests.graphs.sources import write_molecules
from tests.helpers import ROOT, udg, write_images, write_table
from tests.model.test_names import COLOURS, colour_of, pictures, write_photos
from tests.networks.tiny import SIZE, write_tiny_model, write_two_towers
from tests.series.recordings import long_frame, saved
from tests.texts.sources import reviews, write_encoder
from udgcli.kinds.images import HEADS

# Added to the commands that train.
SMALL = {"fit": {"steps": 2}, "run": {"steps": 2, "label_fractions": 1, "score_all_layers": False}}
SMALLER_RUN = {
    "your-graphs": {"targets": "size1"},
    "your-images": {"targets": "north"},
    "your-series": {"targets": "north", "methods": "[scl,raw]", "batch_size": 8},
    "your-texts": {"targets": "west", "methods": "[scl,raw]", "probes": "cosine"},
    "your-method": {"classes": "[0,1]"},
}
MEANINGS = {"red": "dog", "green": "horse", "blue": "house"}


def images(monkeypatch):
    write_images("scans", ("north", "south"), count=10)
    write_images("elsewhere", ["east"]).joinpath("east").rename("new_site")
    write_photos("photos", dict.fromkeys(COLOURS, 5))
    towers = write_two_towers(
        Path("towers").absolute(), {word: pictures(each, 9, 0) for each, word in MEANINGS.items()}
    )
    tiny = str(write_tiny_model(Path("tiny").absolute()))
    monkeypatch.setattr("udgcli.kinds.images.Images.trunk", tiny)
    monkeypatch.setattr("udgcli.kinds.images.BACKBONES", {"siglip": str(towers), "dinov2": tiny})
    monkeypatch.setitem(HEADS, "normal", [])
    monkeypatch.setattr("udgcli.kinds.images.TRUNK_SIZE", SIZE)


def patients(monkeypatch, label="diagnosis"):
    for name, sites in (("patients.csv", ("north", "south")), ("new_site.csv", ["east"])):
        table = pd.read_csv(write_table(name, sites, rows=60)).rename(columns={"label": label})
        table.assign(patient=table.site + table.index.astype(str)).to_csv(name, index=False)


def molecules(monkeypatch):
    table = pd.read_csv(write_molecules())
    table.insert(0, "id", "m" + table.index.astype(str))
    table.to_csv("molecules.csv", index=False)
    table[::2].to_csv("new_molecules.csv", index=False)


def texts(monkeypatch):
    reviews(["north", "west"]).to_csv("reviews.csv", index=False)
    reviews(["east"]).to_csv("new_reviews.csv", index=False)
    monkeypatch.setattr("udgcli.kinds.texts.Texts.trunk", str(write_encoder("tiny")))


def recordings(monkeypatch):
    saved(long_frame(("north", "south"), count=10), "recordings.csv")
    saved(long_frame(["east"], count=2), "new_recordings.csv")


def model(monkeypatch):
    patients(monkeypatch, "label")
    udg("fit", "patients.csv", "--to", "model", methods="raw", probes="linear")


def examples(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")


PAGES = {
    "your-images": images,
    "your-table": patients,
    "your-graphs": molecules,
    "your-series": recordings,
    "your-texts": texts,
    "new-site": model,
    "your-method": examples,
    "python": patients,
}


def fill_in_labels(path):
    """As the reader does between `suggest` and `adapt`."""
    asked = pd.read_csv(path)
    if Path("photos").exists():
        labels = [MEANINGS[colour_of(name)] for name in asked.id]
    else:
        labels = pd.read_csv("new_site.csv").label[asked.id].to_numpy()
    asked.assign(label=labels).to_csv(path, index=False)


def follow(line, monkeypatch, small):
    match shlex.split(line, comments=True):
        case [] | ["pip", "install", *_]:
            pass
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["udg", command, *words]:
            udg(command, *words, **small.get(command, {}))
            written = Path(words[words.index("--to") + 1]) if "--to" in words else None
            assert written is None or written.exists(), line
            if command == "suggest":
                fill_in_labels(written)
        case _:
            pytest.fail(f"A walk-through's bash blocks take udg, cd and pip install, and not: {line}")


@pytest.mark.parametrize("page", PAGES)
def test_a_walkthrough_runs_as_written(page, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    # Most of the time would go to growing trees and drawing figures, which have their own tests.
    monkeypatch.setattr("udgcli.evaluation.trees.TREES", 4)
    monkeypatch.setattr("udgcli.report.pages.grid.contents._run_sections", lambda *_: [])
    monkeypatch.setattr("udgcli.report.pages.grid.contents._predictions", lambda *_: [])
    for name, settings in SMALL.items():
        monkeypatch.setattr(udgcli, name, partial(getattr(udgcli, name), **settings))
    home = Path.cwd()
    text, names = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), {}
    blocks = re.findall(r"```(bash|python)\n(.*?)```", text, re.S)
    assert blocks
    PAGES[page](monkeypatch)
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        else:
            for line in block.splitlines():
                follow(line, monkeypatch, SMALL | {"run": SMALL["run"] | SMALLER_RUN.get(page, {})})
    for promised in re.findall(r"Open `([^`]+)`", text):
        assert Path(promised).exists() or (home / promised).exists(), promised
