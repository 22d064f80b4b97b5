"""The commands for a new site: can the model be trusted there, how good is it, and how can it get better?"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from udgcli.cli.deploy import BundleFolder, Device, Force, Keep, Onnx, Reading, Skip, Source, changes
from udgcli.common.console import notice
from udgcli.common.text import printable

if TYPE_CHECKING:
    from udgcli.deploy.answers import Answer

FOREIGN_STATUS = 3

AsJson = Annotated[bool, Option("--json", help="Print the answer as JSON, and nothing else.")]
PageFile = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a one-page report.")]


def check(
    bundle: BundleFolder,
    source: Source,
    as_json: AsJson = False,
    to: PageFile = None,
    strict: Annotated[bool, Option("--strict", help="Exit with status 3 where the verdict is foreign.")] = False,
    skip_unreadable: Skip = False,
    device: Device = "auto",
    force: Force = False,
    reading: Reading = None,
) -> None:
    """With no labels: is this data familiar to the model, shifted or foreign?"""
    from udgcli.deploy.bundle import Bundle
    from udgcli.report.pages.new_site import SitePages

    model = Bundle.load(bundle, device)
    samples = model.open(source, skip_unreadable, changes(reading))
    pages = SitePages(model, samples)
    pages.check_destination(to, force)
    answer = model.check(samples)
    _show(answer, as_json)
    if to:
        _tell(pages.write(pages.check(answer), to), as_json)
    if strict and answer.verdict == "foreign":
        raise typer.Exit(FOREIGN_STATUS)


def evaluate(
    bundle: BundleFolder,
    source: Source,
    as_json: AsJson = False,
    to: PageFile = None,
    label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of labels.", show_default="as in training")
    ] = None,
    skip_unreadable: Skip = False,
    device: Device = "auto",
    force: Force = False,
    reading: Reading = None,
) -> None:
    """With labels: the model's scores on this data, beside what its card expected."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.report.pages.new_site import SitePages

    model = Bundle.load(bundle, device)
    samples = model.open(source, skip_unreadable, changes(reading))
    pages = SitePages(model, samples)
    pages.check_destination(to, force)
    answer = model.evaluate(samples, label_column=label_column)
    _show(answer, as_json)
    if to:
        _tell(pages.write(pages.scores(answer), to), as_json)


def suggest(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="FILE", help="A .csv file. Images, series and texts get a sheet beside it.")],
    count: Annotated[int, Option(metavar="N", help="How many samples you can label.")] = 20,
    keep: Keep = None,
    skip_unreadable: Skip = False,
    device: Device = "auto",
    reading: Reading = None,
) -> None:
    """List the samples most worth labelling, for `udg fit --labels` or `udg adapt`."""
    from udgcli.deploy.bundle import Bundle
    from udgcli.report.pages.new_site import SitePages

    model = Bundle.load(bundle, device)
    samples = model.open(source, skip_unreadable, changes(reading))
    pages = SitePages(model, samples)
    sheet = to.parent / f"{to.stem}.html" if samples.source.has_previews else None
    pages.check_destination(sheet, refusal="was edited, or udg did not write it. Choose another --to.")
    ids = model.suggest(samples, count, to, keep=keep or ())["id"].tolist()
    notice(f"Wrote {len(ids):,} ids to {to}. Fill in its `label` column, and pass it as --labels to fit or adapt.")
    if sheet:
        notice(f"The samples are on {pages.write(pages.contact_sheet(ids, to.name), sheet)}")
    elif samples.listing.rows and not samples.listing.files and not keep:
        notice("An id is a row's number, from 0. `--keep COLUMN` adds a column that you know the rows by.")


def adapt(
    bundle: BundleFolder,
    source: Source,
    to: Annotated[Path, Option(metavar="BUNDLE2", help="The new bundle's folder.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help="The file from `udg suggest`, filled in.")] = None,
    same_mix: Annotated[
        bool, Option("--same-mix", help="No labels: you state that the classes are about as common as in training.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Adapt even where that did harm at held-out sites.")] = False,
    onnx: Onnx = False,
    skip_unreadable: Skip = False,
    device: Device = "auto",
    reading: Reading = None,
) -> None:
    """Make a new bundle for this site, from a few labels or from none."""
    from udgcli.deploy.bundle import Bundle

    model = Bundle.load(bundle, device)
    samples = model.open(source, skip_unreadable, changes(reading))
    adapted = model.adapt(samples, labels, to, same_mix=same_mix, force=force, onnx=onnx)
    made = adapted.description.adaptations[-1]
    notice(f"Wrote {to}, adapted to {made.samples:,} samples of {made.site} and {made.labels or 'no'} labels.")


def _show(answer: "Answer", as_json: bool) -> None:
    typer.echo(json.dumps(answer.as_dict(), indent=2, allow_nan=False) if as_json else printable(str(answer)))


def _tell(page: Path, as_json: bool) -> None:
    if not as_json:
        notice(f"Wrote {page}")
