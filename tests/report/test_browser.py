import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import udgcli
from tests.helpers import write_table


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("grid", ["table_grid", "image_grid"])
def test_the_page_stands_alone_and_fits_the_screen(browser, grid, width, request, tmp_path):
    report = request.getfixturevalue(grid).report
    address = shutil.copy(report / "index.html", tmp_path / "alone.html").as_uri()
    page, problems, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length")
    assert drawn == page.locator("figcaption").count() == len(list((report / "figures").iterdir()))
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")


def test_markup_in_a_name_is_shown_as_text(browser, table_grid):
    page = browser.new_page()
    page.goto((table_grid.report / "index.html").as_uri())
    assert "<b>x</b>" in page.inner_text("h1")
    assert page.locator("b, script, img[src=x]").count() == 0


def test_the_card_fits_a_phone_and_shows_names_as_text(browser):
    table = pd.read_csv(write_table("table.csv", ["<b>north</b>", "south" * 20], ["<img src=x>", "yes"]))
    udgcli.fit(table.rename(columns={"height": "<b>height"}), "model", probes="linear")
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(Path("model/card.html").absolute().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("b, script, img").count() == 0
    assert "<b>north</b>" in page.inner_text("#finding .forest")
    assert "<b>height" in page.inner_text("#effects")
