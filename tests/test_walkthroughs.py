"""The walk-throughs' commands and code, as the pages spell them, on less of the demo's data and with no download."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import udgcli
from tests.helpers import ROOT, udg
from tests.networks.tiny import SIZE, write_tiny_model, write_two_towers
from tests.texts.sources import write_encoder
from udgcli.kinds.images import HEADS
from udgcli.stages import demo

# Added to the commands that train.
SMALL = {"fit": {"steps": 2}, "run": {"steps": 2, "label_fractions": 1, "score_all_layers": False}}
SMALLER = {
    "new-site": {"fit": {"probes": "linear"}},
    "python": {"fit": {"probes": "linear"}, "run": {"targets": "north"}},
    "your-graphs": {"fit": {"probes": "linear"}, "run": {"targets": "basel"}},
    "your-images": {"run": {"targets": "paper"}},
    "your-method": {"run": {"classes": "[0,1]"}},
    "your-series": {"fit": {"probes": "linear"}, "run": {"targets": "ada", "batch_size": 8}},
    "your-table": {"run": {"targets": "north"}},
    "your-texts": {"run": {"targets": "books", "probes": "cosine"}},
}
SITE_SIZES = {"PHOTOS": 12, "RECORDINGS": 12, "REVIEWS": 24, "MOLECULES": 15}


def tiny_image_models(monkeypatch):
    demo.write_demo(Path("known"))
    meanings = {}
    for shape in demo.SHAPES:
        pictures = [np.asarray(Image.open(path)) for path in Path("known/sorted_photos").glob(f"*/{shape}/*")]
        meanings[shape] = np.stack(pictures).transpose(0, 3, 1, 2)
    towers = write_two_towers(Path("towers").absolute(), meanings)
    tiny = str(write_tiny_model(Path("tiny").absolute()))
    monkeypatch.setattr("udgcli.kinds.images.BACKBONES", {"siglip": str(towers), "dinov2": tiny})
    monkeypatch.setitem(HEADS, "normal", [])
    monkeypatch.setattr("udgcli.kinds.images.TRUNK_SIZE", SIZE)


def tiny_text_model(monkeypatch):
    monkeypatch.setattr("udgcli.kinds.texts.Texts.trunk", str(write_encoder("tiny")))
    monkeypatch.setitem(HEADS, "normal", [])


def demo_folder(monkeypatch):
    demo.write_demo(Path())


def clone(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")


PREPARATIONS = {
    "python": demo_folder,
    "your-images": tiny_image_models,
    "your-method": clone,
    "your-texts": tiny_text_model,
}


def label_pictures(path):
    """As the reader does, by looking at them."""
    shapes = {f"{each.parts[1]}/{each.name}": each.parent.name for each in Path("sorted_photos").glob("*/*/*")}
    asked = pd.read_csv(path)
    asked.assign(label=asked.id.map(shapes)).to_csv(path, index=False)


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
            if command == "suggest" and "photos" in words:
                label_pictures(written)
        case _:
            pytest.fail(f"A walk-through's bash blocks take udg, cd and pip install, and not: {line}")


@pytest.mark.parametrize("page", SMALLER)
def test_a_walkthrough_runs_as_written(page, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    # Most of the time would go to growing trees and drawing figures, which have their own tests.
    monkeypatch.setattr("udgcli.evaluation.trees.TREES", 4)
    monkeypatch.setattr("udgcli.report.pages.grid.contents._run_sections", lambda *_: [])
    monkeypatch.setattr("udgcli.report.pages.grid.contents._predictions", lambda *_: [])
    for name, size in SITE_SIZES.items():
        monkeypatch.setattr(demo, name, size)
    small = {command: settings | SMALLER[page].get(command, {}) for command, settings in SMALL.items()}
    for name, settings in small.items():
        monkeypatch.setattr(udgcli, name, partial(getattr(udgcli, name), **settings))
    text, names = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), {}
    blocks = re.findall(r"```(bash|python)\n(.*?)```", text, re.S)
    assert blocks
    if page in PREPARATIONS:
        PREPARATIONS[page](monkeypatch)
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        else:
            for line in block.splitlines():
                follow(line, monkeypatch, small)
    for promised in re.findall(r"Open `([^`]+)`", text):
        assert Path(promised).exists() or Path("..", promised).exists(), promised
