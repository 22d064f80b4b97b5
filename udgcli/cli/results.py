"""A report's finding and main table in the terminal."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from udgcli.cli.display import show_table
from udgcli.common.text import printable
from udgcli.report.pages.grid.summary import FOLDER, PAGE, Summary


def show_stored(out: Path) -> None:
    """Show the report that lies under `out`, without making it again."""
    show_report(out / FOLDER)


def show_report(folder: Path) -> None:
    summary, console = Summary.read(folder), Console()

    def say(text: str, style: str = "") -> None:
        # A pipe gets whole lines, so that a name or a path can be searched for.
        console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)

    for position, sentence in enumerate(summary.finding):
        say(sentence, "" if position else "bold")
    for warning in summary.warnings:
        say(f"Warning: {warning}", "yellow")
    say(f"\n{summary.caption}", "dim")
    show_table(summary.header, summary.rows, summary.text_columns)
    for note in summary.notes:
        say(note, "dim")
    console.print(Text(printable(f"\nReport: {folder / PAGE}")), soft_wrap=True)
