"""Writing every file of a report."""

from dataclasses import replace
from pathlib import Path

from udgcli.common.text import counted
from udgcli.report.figures.style import house_style
from udgcli.report.pages.grid.contents import grid_page
from udgcli.report.pages.grid.data_files import write_csv, write_data_files
from udgcli.report.pages.grid.study import Study
from udgcli.report.pages.grid.summary import PAGE, Summary
from udgcli.report.pages.grid.sweeps.finder import Experiments
from udgcli.report.pages.grid.sweeps.section import SweepReport, report_sweeps
from udgcli.report.pages.grid.tables.accuracy import main_table
from udgcli.report.pages.grid.tables.runs import diagnostics_table
from udgcli.report.toolkit.blocks import Picture, Table
from udgcli.report.toolkit.markup import latex_table, markdown_summary, markdown_table
from udgcli.report.toolkit.page import Page


def write_report(study: Study, experiments: Experiments | None, folder: Path) -> None:
    write_data_files(study, folder)
    study = study.for_readers()
    with house_style():
        page = grid_page(study)
    if experiments:
        page = _with_sweeps(page, _sweeps(experiments, folder))
    _write_documents(page, diagnostics_table(study) if study.scores.empty else main_table(study), folder)


def write_sweeps_alone(experiments: Experiments, folder: Path) -> None:
    """For a project whose runs all lie in DVC's experiments."""
    sweeps, count = _sweeps(experiments, folder), counted(len(experiments.finished), "experiment")
    page = Page("DVC experiments", [], [f"The sweeps among {count}."], [], [])
    _write_documents(_with_sweeps(page, sweeps), sweeps.table, folder)


def _sweeps(experiments: Experiments, folder: Path) -> SweepReport:
    with house_style():
        sweeps = report_sweeps(experiments)
    write_csv(sweeps.scores, folder / "experiments.csv")
    return sweeps


def _with_sweeps(page: Page, sweeps: SweepReport) -> Page:
    finding, warnings = page.finding + sweeps.finding, page.warnings + sweeps.warnings
    return replace(page, finding=finding, warnings=warnings, sections=[sweeps.section, *page.sections])


def _write_documents(page: Page, main: Table, folder: Path) -> None:
    blocks = [main, *(block for section in page.sections for block in section.blocks)]
    texts = {
        PAGE: page.html(),
        "summary.md": markdown_summary(page.finding, page.warnings, main),
        "table.tex": latex_table(main),
    }
    for name in ("figures", "tables"):
        (folder / name).mkdir()
    for block in blocks:
        if isinstance(block, Picture):
            (folder / "figures" / f"{block.name}.png").write_bytes(block.png)
        elif isinstance(block, Table):
            texts |= {f"tables/{block.name}.md": markdown_table(block), f"tables/{block.name}.tex": latex_table(block)}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    Summary.of(page.finding, page.warnings, main).write(folder)
