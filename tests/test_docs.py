import re
import shlex

import pytest
import typer.main

from scripts.generate import generated_files
from tests.helpers import ROOT
from udgcli.cli import app
from udgcli.settings import load_settings

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_params_and_the_generated_tables_are_current():
    stale = [path.name for path, content in generated_files().items() if path.read_text(encoding="utf-8") != content]
    assert stale == [], "run `make generated`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in slugs, f"{target}#{anchor}"
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"^udg ([a-z-]+ .*)", "".join(re.findall(r"```bash\n(.*?)```", text, re.S)), re.M):
        name, *words = shlex.split(line, comments=True)
        load_settings(None, commands[name].make_context(name, words).params.get("overrides") or ())
