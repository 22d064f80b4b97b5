"""Rewrite params.yaml from the typed settings, and the docs' generated blocks from the code and benchmarks/results."""

import re
from pathlib import Path

from scripts import (
    ensemble_results,
    fit_results,
    gpu_results,
    name_results,
    real_data,
    reference,
    results,
    series_results,
    site_results,
    tables,
    text_results,
)
from udgcli.kinds import KINDS
from udgcli.settings import Settings
from udgcli.settings.rendering import render_params

ROOT = Path(__file__).parents[1]
MODULES = [
    ensemble_results,
    fit_results,
    gpu_results,
    name_results,
    real_data,
    reference,
    results,
    series_results,
    site_results,
    tables,
    text_results,
]
BLOCKS = {name: block for module in MODULES for name, block in module.BLOCKS.items()}
BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.S)


def generated_files() -> dict[Path, str]:
    files = {ROOT / "params.yaml": render_params(Settings(), KINDS["mnist-c"].first_settings)}
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        text = path.read_text(encoding="utf-8")
        if BLOCK.search(text):
            files[path] = BLOCK.sub(lambda found: f"{found[1]}{BLOCKS[found[2]]().strip()}\n{found[3]}", text)
    return files


if __name__ == "__main__":
    for file, content in generated_files().items():
        file.write_text(content, encoding="utf-8")
