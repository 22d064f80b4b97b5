"""The end of every predict.py. The kind's reader before it defines `read`, and raises a ValueError to stop."""

import argparse
import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime


def predictions(read: Callable, source: Path, folder: Path, on_mismatch: Callable[[str], None]) -> Iterator[list]:
    """The header, and a row for each sample."""
    bundle = json.loads((folder / "bundle.json").read_text(encoding="utf-8"))
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"), providers=["CPUExecutionProvider"])
    classes, shift = bundle["classes"], np.array(bundle["calibration"]["shift"] or 0)
    header = ["label", "confidence", *(f"p_{name}" for name in classes)] if classes else ["value", "low", "high"]
    yield ["id", *header]
    for ids, samples in read(source, bundle, on_mismatch):
        if classes:
            (shares,) = session.run(["probabilities"], {"samples": samples})
            # The shift gives uneven classes the same weight.
            chosen = (shares * np.exp(shift)).argmax(1)
            rows = [[classes[code], own[code], *own] for code, own in zip(chosen, shares, strict=True)]
        else:
            rows = [list(own) for own in np.column_stack(session.run(header, {"samples": samples}))]
        for name, sample, row in zip(ids, samples, rows, strict=True):
            yield [name, *([""] * len(row) if np.isnan(sample).all() else row)]


def as_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, and NaN is left empty."""
    if not isinstance(value, str):
        return "" if value != value else str(value)
    is_formula = value.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-]\d*\.?\d*", value)
    return f"'{value}" if is_formula else value


def main(read: Callable) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("input", type=Path)
    parser.add_argument("--to", type=Path, help="A new CSV file. Without it, the predictions are printed.")
    parser.add_argument("--allow-mismatch", action="store_true", help="Go on where the input is unlike the training's.")
    options = parser.parse_args()

    def on_mismatch(message: str) -> None:
        if not options.allow_mismatch:
            raise ValueError(f"{message} If that is as it should be, add --allow-mismatch.")
        print(f"Warning: {message}", file=sys.stderr)

    try:
        found = predictions(read, options.input, Path(__file__).parent, on_mismatch)
        rows = [list(map(as_cell, row)) for row in found]
        with options.to.open("x", newline="", encoding="utf-8") if options.to else sys.stdout as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    except (ValueError, OSError, EOFError, csv.Error) as error:
        parser.exit(2, f"Error: {error}\n")
