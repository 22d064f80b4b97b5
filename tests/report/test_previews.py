import numpy as np

from udgcli.report.pages.previews import with_previews
from udgcli.report.toolkit.blocks import Picture, Row, Section, Table
from udgcli.report.toolkit.page import Page

IDS = [str(number) for number in range(31)]
TABLE, NOTES = Table("odd", "Odd", "", ["Id"], [Row([name]) for name in IDS]), dict.fromkeys(IDS, "")


def test_text_is_quoted_as_text_and_cut():
    blocks = with_previews(TABLE, {"0": "<b>x</b>", "1": "word " * 1000}, NOTES)
    html = Page("", [], [""], [], [Section.of("odd", "Odd", *blocks)]).html()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert html.count("word ") == 120


def test_pictures_take_the_tables_place_and_nothing_leaves_it():
    blocks = with_previews(TABLE, {"3": np.zeros((1, 4, 4), np.uint8)}, NOTES)
    assert [type(block) for block in blocks] == [Picture]
    assert with_previews(TABLE, {}, NOTES) == [TABLE]
