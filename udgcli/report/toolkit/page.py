"""The page: one file that needs no network."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from udgcli.common.text import printable
from udgcli.report.toolkit.blocks import MATCH_MARK, Picture, Section, Statements
from udgcli.report.toolkit.charts import Forest, Plots

# A command, an option or a setting between backticks. The user's names stand in single quotes, and stay as they are.
_CODE = re.compile(r"(?<!\w)'[^']*'|`(udg [^`]+|-[^`]+|[a-z][\w.]*(?:: [^`]+)?)`")


@dataclass(frozen=True)
class Bar:
    method: str
    colour: str
    scores: dict[str, float]
    """By the role's name. The last one ranks the methods."""


@dataclass(frozen=True)
class Page:
    subject: str
    facts: list[str]
    finding: list[str]
    warnings: list[str]
    sections: list[Section]
    bars: list[Bar] = field(default_factory=list)
    bars_caption: str = ""
    bars_top: float = 100
    """The score that fills a bar."""
    bars_decimals: int = 1
    highlight: Forest | None = None
    """Shown beside the finding."""
    kind: str = "udg report"
    """The first words of the title and of the line above the headline."""
    footer: str = ""
    stands_alone: bool = False
    """No folders of tables and figures lie beside it, so it names no files."""

    def html(self) -> str:
        templates = Environment(
            loader=FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.tests["picture"] = lambda block: isinstance(block, Picture)
        templates.tests["forest"] = lambda block: isinstance(block, Forest)
        templates.tests["plots"] = lambda block: isinstance(block, Plots)
        templates.tests["statements"] = lambda block: isinstance(block, Statements)
        templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
        templates.filters["prose"] = _with_code
        return printable(templates.get_template("page.html").render(page=self, mark=MATCH_MARK))


def _with_code(sentence: str) -> Markup:
    html, end = Markup(), 0
    for found in _CODE.finditer(sentence):
        if found[1]:
            html += escape(sentence[end : found.start()]) + Markup("<code>{}</code>").format(found[1])
            end = found.end()
    return html + escape(sentence[end:])
