"""Keeping users' text as text in terminals and spreadsheets."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMBER_OR_SIGN = re.compile(r"[+-](\d*\.?\d*|\d+\.?\d*[eE][+-]?\d+)")


def printable(text: str) -> str:
    """Spell out the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def spreadsheet_text(cell: str) -> str:
    """Put an apostrophe before a CSV cell that a spreadsheet would run as a formula."""
    if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER_OR_SIGN.fullmatch(cell):
        return "'" + cell
    return cell


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
