"""Tables and text as Markdown and LaTeX."""

import re

from udgcli.common.text import printable
from udgcli.report.toolkit.blocks import Row, Table

# An underscore inside a word is no markup.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~<>&]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, the line break before it would take these as its argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def one_line(text: str) -> str:
    return re.sub(r"[\n\t]", " ", printable(text))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), one_line(text))


def latex_text(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def markdown_table(table: Table) -> str:
    rule = ["---" if position < table.text_columns else "--:" for position in range(len(table.header))]
    lines = [[markdown_text(cell) for cell in table.header], rule]
    for row in table.rows:
        cells = map(markdown_text, row.cells)
        lines.append([f"**{cell}**" if position in row.best else cell for position, cell in enumerate(cells)])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    paragraphs = [f"## {markdown_text(table.title)}", markdown_text(table.caption), grid]
    return "\n\n".join([*paragraphs, *map(markdown_text, table.notes)]) + "\n"


def markdown_summary(finding: list[str], warnings: list[str], table: Table) -> str:
    listed = "\n".join(f"- **Warning:** {markdown_text(warning)}" for warning in warnings)
    paragraphs = ["# Results", " ".join(map(markdown_text, finding)), listed]
    opening = "".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph)
    return opening + markdown_table(table)


def latex_table(table: Table) -> str:
    def line(row: Row) -> str:
        cells = map(latex_text, row.cells)
        return " & ".join(rf"\textbf{{{cell}}}" if at in row.best else cell for at, cell in enumerate(cells)) + r" \\"

    body = []
    for position, row in enumerate(table.rows):
        if position == 0 or (table.is_grouped and row.cells[0] != table.rows[position - 1].cells[0]):
            body.append(r"\midrule")
        body.append(line(row))
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(' '.join([f'{table.title}.', table.caption, *table.notes]))}}}",
        rf"\label{{tab:{table.name}}}",
        rf"\begin{{tabular}}{{{'l' * table.text_columns}{'r' * (len(table.header) - table.text_columns)}}}",
        r"\toprule",
        line(Row(table.header)),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
