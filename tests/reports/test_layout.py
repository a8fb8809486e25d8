"""The report in a browser: on a phone, on a desktop, and in print."""

import io
import shutil
import unicodedata
from functools import cache

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import stoker

A4_TEXT_WIDTH = 688
CUT_OFF = """[...document.querySelectorAll("td, th, p, li, dd, svg, h1, h3, h4, .rows")]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1
        || (e.matches(".rows") && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.textContent.slice(0, 60))"""
HIDDEN_CELLS = """[...document.querySelectorAll("td")].filter(e => e.textContent && !e.checkVisibility()).length"""
# A figure's box comes from its viewBox alone. Laying out and printing what is inside it takes most of the time.
EMPTY_FIGURES = "svg * { display: none }"


@pytest.fixture(scope="module")
def report_of(tmp_path_factory):
    """`report_of(model)` gives the report and its file, made once."""

    @cache
    def make(model):
        path = tmp_path_factory.mktemp("report") / "report.html"
        return stoker.report(model, path), path

    return make


@pytest.mark.parametrize(
    ("name", "plugin_figure"), [("kiln", "Van Krevelen"), ("gasifier", "λ"), ("pellets", "T²"), ("reactor", "")]
)
def test_a_report_stands_alone_and_is_whole_at_every_width(name, plugin_figure, request, tab, report_of):
    model, page = request.getfixturevalue(name), tab.page
    made, path = report_of(model)
    page.goto(path.as_uri())
    assert (made.notes, tab.errors, tab.requests) == ([], [], [path.as_uri()])
    assert page.locator("#verdict tbody tr").count() == len(model.targets)
    assert page.locator("svg").count() == sum(figure.draw is not None for figure in made.figures)
    assert not plugin_figure or plugin_figure in page.inner_text("#methods-figures")
    assert "\\mathdefault" not in made.html

    page.add_style_tag(content=EMPTY_FIGURES)
    for media, width in (("screen", 1280), ("screen", 768), ("print", A4_TEXT_WIDTH), ("screen", 340)):
        page.emulate_media(media=media)
        assert tab.fits(width)
        assert (media, width, page.evaluate(CUT_OFF), page.evaluate(HIDDEN_CELLS)) == (media, width, [], 0)
    last = page.locator(".advice").last.bounding_box()
    assert last["y"] + last["height"] < 600
    named = ", ".join(text.splitlines()[-1] for text in page.locator(".advice").all_inner_texts())
    assert sorted(named.split(", ")) == sorted(column.name for column in model.targets)


def test_a_printed_report_has_every_heading_and_cell(pellets, tab, report_of):
    def letters(text):
        return "".join(unicodedata.normalize("NFKC", text).split())

    tab.page.goto(report_of(pellets)[1].as_uri())
    tab.page.add_style_tag(content=EMPTY_FIGURES)
    texts = tab.page.locator("h2, .advice b, td").all_text_contents()
    pages = PdfReader(io.BytesIO(tab.page.pdf(format="A4"))).pages
    printed = letters("".join(page.extract_text() for page in pages))
    assert len(texts) > 100
    assert [text for text in texts if letters(text) not in printed] == []


def test_a_report_is_whole_in_firefox(need, gasifier, report_of, tmp_path):
    from marionette_driver.marionette import Marionette

    _, path = report_of(gasifier)
    options = {"bin": need(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox"), "headless": True}
    firefox = Marionette(port=0, gecko_log=str(tmp_path / "firefox.log"), workspace=str(tmp_path), **options)
    try:
        firefox.start_session()
        firefox.navigate(path.as_uri())
        for width, rows in ((1280, "table-row"), (500, "flex")):  # Firefox allows no narrower window.
            firefox.set_window_rect(width=width, height=900)
            assert firefox.execute_script(f"return {CUT_OFF}") == []
            script = 'return getComputedStyle(document.querySelector("#accuracy tbody tr")).display'
            assert firefox.execute_script(script) == rows
    finally:
        firefox.cleanup()


def test_markup_stays_text_in_a_report(marked_up, tab, tmp_path):
    made = stoker.report(marked_up, path := tmp_path / "report.html")
    tab.page.goto(path.as_uri())
    assert (tab.page.locator("img, script").count(), tab.errors) == (0, [])
    assert marked_up.model.targets[0].name in tab.page.inner_text("#verdict")
    assert any("<img" in text for text in tab.page.locator("svg text").all_text_contents())
    assert (tab.fits(340), tab.page.evaluate(CUT_OFF)) == (True, [])
    tab.page.set_content(made._repr_html_())
    expect(tab.page.frame_locator("iframe").locator("#verdict")).to_contain_text("<img", timeout=20_000)
