"""Presets: YAML files of overrides, whose first line is a comment that sums them up."""

from pathlib import Path
from typing import Any

from udgcli.common.errors import unknown
from udgcli.settings.loading import read_params

FOLDER = Path(__file__).with_name("presets")


def preset_summaries() -> dict[str, str]:
    paths = sorted(FOLDER.glob("*.yaml"), key=lambda path: path.stem)
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ") for path in paths}


def read_preset(name: str) -> dict[str, Any]:
    if name not in preset_summaries():
        raise unknown("preset", name, preset_summaries())
    return read_params(FOLDER / f"{name}.yaml")
