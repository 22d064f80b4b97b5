"""The commands that put a trained model to use."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from udgcli.cli.options import find_run
from udgcli.common.console import notice

BundleFolder = Annotated[Path, Argument(metavar="BUNDLE", help="A folder that `udg export` wrote.")]
Source = Annotated[Path, Argument(metavar="INPUT", help="An image, a folder or archive of images, or a table.")]
Skip = Annotated[bool, Option("--skip-unreadable", help="Skip and name broken images instead of stopping.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]


def export(
    run_dir: Annotated[
        Path, Argument(metavar="RUN_DIR", help="A run's key, such as scl-none-0, or its pretrain folder.")
    ],
    to: Annotated[Path, Option(metavar="DIR", help="The bundle's folder.")],
    onnx: Annotated[bool, Option("--onnx", help="Also write model.onnx, checked against onnxruntime.")] = False,
) -> None:
    """Write a self-contained bundle: weights, preprocessing, class names and the headline probe."""
    from udgcli.stages.export import export

    bundle = export(find_run(run_dir), to, onnx)
    notice(f"Wrote {to}" + (f", which predicts {len(bundle.classes)} classes." if bundle.classes else "."))


def embed(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="FILE", help="A .npy, .csv or .parquet file.")],
    layer: Annotated[str | None, Option(help="projection, backbone or domain.", show_default="the probe's")] = None,
    skip_unreadable: Skip = False,
    device: Device = "auto",
) -> None:
    """Turn new images or table rows into vectors."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.deploy.outputs import write_embeddings

    notice(
        f"Wrote {write_embeddings(Bundle.load(bundle, device), source, to, layer, skip_unreadable):,} vectors to {to}."
    )


def predict(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="FILE", help="A .csv file.")],
    skip_unreadable: Skip = False,
    device: Device = "auto",
) -> None:
    """Label new images or table rows."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.deploy.outputs import write_predictions

    notice(
        f"Wrote {write_predictions(Bundle.load(bundle, device), source, to, skip_unreadable):,} predictions to {to}."
    )
