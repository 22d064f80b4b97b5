"""The commands that put a trained model to use."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from udgcli.cli.options import find_run
from udgcli.common.console import notice

BundleFolder = Annotated[Path, Argument(metavar="BUNDLE", help="A folder that `udg fit`, `export` or `adapt` wrote.")]
Source = Annotated[Path, Argument(metavar="INPUT", help="New samples, of the kind that the model was trained on.")]
Skip = Annotated[bool, Option("--skip-unreadable", help="Skip and name broken samples instead of stopping.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
Onnx = Annotated[bool, Option("--onnx", help="Also write model.onnx, and predict.py to run it.")]
Force = Annotated[bool, Option("--force", help="Replace a file that was edited, or that udg did not write.")]
Keep = Annotated[list[str] | None, Option(metavar="COLUMN", help="Carry over a column of the input. Repeatable.")]
Reading = Annotated[
    list[str] | None,
    Option("-S", "--set-param", metavar="KEY=VALUE", help="Change how the input is read, as with rename_values."),
]
Novelty = Annotated[bool, Option("--novelty", help="Add each sample's novelty: above 1 is unlike anything seen.")]


def changes(reading: list[str] | None) -> dict[str, Any]:
    from udgcli.settings.loading import parse_override

    return dict(map(parse_override, reading or ()))


def export(
    run_dir: Annotated[
        Path,
        Argument(metavar="RUN_DIR", help="A run's key, such as scl-none-0, its pretrain folder, or a bundle to copy."),
    ],
    to: Annotated[Path, Option(metavar="DIR", help="The bundle's folder.")],
    onnx: Onnx = False,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The run's prepared store.", show_default="OUT/data or data/prepared")
    ] = None,
) -> None:
    """Write a self-contained bundle: weights, preprocessing, class names and the headline probe."""
    from udgcli.stages.export import export

    bundle = export(find_run(run_dir), to, onnx, data)
    answer = f"{len(bundle.classes)} classes" if bundle.classes else "a number"
    notice(f"Wrote {to}" + (f", which predicts {answer}." if bundle.model.members else "."))


def embed(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="FILE", help="A .npy, .csv or .parquet file.")],
    layer: Annotated[str | None, Option(help="projection, backbone or domain.", show_default="the probe's")] = None,
    skip_unreadable: Skip = False,
    device: Device = "auto",
    keep: Keep = None,
    novelty: Novelty = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Turn new samples into vectors."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.deploy.outputs import write_embeddings

    model = Bundle.load(bundle, device)
    samples = model.open(source, skip_unreadable, changes(reading))
    count = write_embeddings(model, samples, to, layer, keep=keep or (), novelty=novelty, force=force)
    notice(f"Wrote {count:,} vectors to {to}.")


def predict(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="FILE", help="A .csv file.")],
    skip_unreadable: Skip = False,
    device: Device = "auto",
    keep: Keep = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column p_<class> for each class.")] = False,
    threshold: Annotated[
        float | None, Option(help="Of two classes, answer the second from this probability up.", show_default="0.5")
    ] = None,
    reasons: Annotated[int, Option(metavar="N", help="Add each row's N main columns, and their effects.")] = 0,
    allow_mismatch: Annotated[
        bool, Option("--allow-mismatch", help="Predict even where the input lacks what the model relies on.")
    ] = False,
    novelty: Novelty = False,
    force: Force = False,
    reading: Reading = None,
) -> None:
    """Give new samples a label, or a number with its interval."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.deploy.outputs import write_predictions

    model = Bundle.load(bundle, device)
    count = write_predictions(
        model,
        model.open(source, skip_unreadable, changes(reading)),
        to,
        keep=keep or (),
        probabilities=probabilities,
        threshold=threshold,
        reasons=reasons,
        allow_mismatch=allow_mismatch,
        novelty=novelty,
        force=force,
    )
    notice(f"Wrote {count:,} predictions to {to}.")
    if threshold is not None:
        notice(f"The label is '{model.classes[1]}' where its probability is {threshold:g} or more.")
    if reasons:
        answer = "the probability of the row's label" if model.classes else "the value"
        notice(f"A positive `effect` means that this cell raises {answer}, and a negative one that it lowers it.")
    calibration = model.model.calibration
    if calibration.origin == "held-out sites" and calibration.margin is not None:
        notice("`low` to `high` is a 90% interval, taken from held-out sites.")
    elif calibration.margin is not None:
        notice(f"`low` to `high` shows the errors in {calibration.origin}. At a new site, they may well be larger.")
