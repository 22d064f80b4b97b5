"""The public interface is what the manual and the examples show, so all of that must exist."""

import ast
import inspect
import re
from dataclasses import fields
from pkgutil import resolve_name

import pytest

import udgcli
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
# Shown by the manual of 0.2. A name leaves this list only with an upgrade step in CHANGELOG.md.
PROMISED = [
    "udgcli.InputError",
    "udgcli.fit",
    "udgcli.load_bundle",
    "udgcli.run",
    "udgcli.losses.contrastive.byol_loss",
    "udgcli.losses.contrastive.domain_wise_loss",
    "udgcli.losses.contrastive.simclr_loss",
    "udgcli.methods.base.Batch",
    "udgcli.methods.base.Context",
    "udgcli.methods.base.Method",
    "udgcli.methods.base.Terms",
    "udgcli.networks.create_backbone",
    "udgcli.networks.heads.Head",
    "udgcli.settings.base.Group",
    "udgcli.testing.check_method",
]


def imported_names(code):
    imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
    return [f"{node.module}.{name.name}" for node in imports for name in node.names if node.module.startswith("udgcli")]


def table_rows(page, first_header):
    """The first cell of each row of the page's tables that begin with this header."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    tables = re.findall(rf"^\| {first_header} \|.*\n\|[-| ]+\n((?:\|.*\n)+)", text, re.M)
    assert tables
    return [row.split("|")[1] for table in tables for row in table.splitlines()]


@pytest.mark.parametrize("path", PAGES + EXAMPLES, ids=lambda path: path.name)
def test_the_names_and_files_that_a_page_shows_exist(path):
    text = path.read_text(encoding="utf-8")
    names = re.findall(r"\budgcli(?:\.\w+)+", text)
    for code in [text] if path.suffix == ".py" else re.findall(r"```python\n(.*?)```", text, re.S):
        names += imported_names(code)
    for name in names:
        resolve_name(name)
    assert [file for file in re.findall(r"`(udgcli/[\w./]*)`", text) if not (ROOT / file).exists()] == []


def test_the_names_of_earlier_manuals_exist():
    assert all(callable(resolve_name(name)) for name in PROMISED)


def test_the_python_page_shows_real_calls():
    bundle = resolve_name("udgcli.deploy.bundle.Bundle")
    for owner, header in ((udgcli, "Function"), (bundle, "Method")):
        for name, arguments in re.findall(r"`(\w+)\((.*?)\)`", " ".join(table_rows("python.md", header))):
            keywords = set(re.findall(r"(\w+)=", arguments))
            assert keywords <= inspect.signature(getattr(owner, name)).parameters.keys(), name


def test_a_method_has_the_members_that_its_page_shows():
    method, batch = resolve_name("udgcli.methods.base.Method"), resolve_name("udgcli.methods.base.Batch")
    shown = re.findall(r"`(\w+)`", " ".join(table_rows("your-method.md", "Member")))
    assert {*shown, "encode"} <= {*dir(method), *method.__annotations__}
    assert {"views", "domains", "rows", "random"} <= {*dir(batch), *(field.name for field in fields(batch))}
