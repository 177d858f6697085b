"""The HTML page, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from samples import get_sample_reports, make_malicious_report, render_reports


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, tmp_path):
    browser_errors = []

    def load_page(*reports, **options):
        (tmp_path / "page.html").write_text(render_reports("html", *reports))
        page = browser.new_page(**options)
        page.on(
            "request", lambda request: request.url.endswith("page.html") or browser_errors.append(request.url)
        )
        page.on("pageerror", lambda error: browser_errors.append(error))
        page.on("console", lambda message: browser_errors.append(message.text))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield load_page
    assert browser_errors == []


def test_figures(open_report):
    page = open_report(
        get_sample_reports()["over_release"], get_sample_reports()["deadlock"], get_sample_reports()["memory"]
    )
    assert page.get_by_label("Object lifetime").locator("a").count() >= 4
    assert page.get_by_label("Reference count").locator("circle").count() >= 2
    assert page.get_by_label("Wait-for graph").locator(".arrow").count() == 2
    assert page.get_by_label("Resident memory").is_visible()


def test_keyboard_navigation(open_report):
    page = open_report(get_sample_reports()["use_after_free"], get_sample_reports()["deadlock"])
    assert page.get_by_text("print(ffi.string(options.pattern))").is_visible()
    folded_frame = page.locator("#f0-0 .fold .frame").first
    assert not folded_frame.is_visible()
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.matches('#f0-0 .fold > summary')"):
            break
    page.keyboard.press("Enter")
    assert folded_frame.is_visible()
    page.keyboard.type("/mutex")
    assert [page.locator(name).is_visible() for name in ("#f0", "#f1")] == [False, True]


def test_color_schemes(open_report):
    def get_brightness(page):
        return int(
            page.evaluate("getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0]")
        )

    page = open_report(get_sample_reports()["clean"], color_scheme="dark")
    assert (
        get_brightness(page)
        < 50
        < 200
        < get_brightness(open_report(get_sample_reports()["clean"], color_scheme="light"))
    )
    page.get_by_text("Light or dark").click()
    assert get_brightness(page) > 200


def test_malicious_names_are_escaped(open_report):
    page = open_report(make_malicious_report(), viewport={"width": 400, "height": 800})
    assert (page.locator("img").count(), page.locator(".finding").count()) == (0, 3)
    assert "<img src=x" in page.locator(".finding > summary").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
