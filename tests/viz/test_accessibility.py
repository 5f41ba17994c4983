"""The report in headless Chromium, judged by axe-core. docs/figures.md says how to install both."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

AXE = Path(os.environ.get("EBSTAR_AXE") or Path(sys.prefix, "axe/node_modules/axe-core/axe.min.js"))
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
# Checking the contrast of thousands of like cells takes minutes, so long tables and lists keep their start.
SAMPLE = """() => {
    const like = '.data tr:nth-child(n+4), .prompts tbody:nth-of-type(n+3), '
        + '#terms ~ details + details + details + details:has(.prompts), details details:nth-of-type(n+3)';
    document.querySelectorAll(like).forEach(element => element.remove());
    document.querySelectorAll('details').forEach(element => element.open = true);
}"""


@pytest.fixture(scope="module")
def browser():
    needs = {
        "Chromium on PATH": CHROMIUM,
        "playwright": find_spec("playwright"),
        f"axe-core at {AXE}": AXE.is_file(),
    }
    if absent := [name for name, found in needs.items() if not found]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {' and '.join(absent)}")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser, mixed_report):
    """The page's own security policy is switched off, so that it cannot hide a request or a script."""
    context = browser.new_context(bypass_csp=True, offline=True)

    def open_at(width):
        page = context.new_page()
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(mixed_report.as_uri())
        return page

    yield open_at
    context.close()


def violations(page):
    page.add_script_tag(path=AXE)
    found = page.evaluate("tags => axe.run({runOnly: tags, resultTypes: ['violations']})", RULES)
    return {rule["id"]: rule["nodes"][0]["html"][:200] for rule in found["violations"]}


@pytest.mark.parametrize("width", [1280, 320])
def test_axe_finds_no_violation_and_nothing_scrolls_sideways(visit, width):
    page = visit(width)
    page.evaluate(SAMPLE)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert violations(page) == {}


def test_axe_would_notice_a_missing_alternative_or_pale_text(visit):
    page = visit(1280)
    page.evaluate("""() => {
        document.querySelectorAll('details').forEach(element => element.remove());
        document.querySelector('img').removeAttribute('alt');
        document.querySelector('h1').style.color = '#ccc';
    }""")
    assert {"image-alt", "color-contrast"} <= violations(page).keys()


def test_the_page_requests_nothing_and_users_text_stays_text(visit, mixed_report, awkward):
    page = visit(1280)
    assert [url for url in page.requests if not url.startswith("data:")] == [mixed_report.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert page.locator("script, body style").count() == 0
    terms, generation = awkward
    names = page.locator("summary bdi").all_text_contents()
    assert {term.replace("\x1b", "\\x1b") for term in terms} <= set(names)
    assert generation in page.locator(".prompts").first.text_content()


def test_the_keyboard_leads_from_the_top_to_a_terms_prompts(visit):
    page = visit(320)
    page.keyboard.press("Tab")
    assert page.locator(":focus").inner_text() == "Skip to the results"
    assert page.locator(":focus").bounding_box()["y"] >= 0
    for key in ["Tab"] * 4 + ["Enter", "Tab", "Enter", "Tab"]:
        page.keyboard.press(key)
    assert page.locator(":focus").get_attribute("aria-label").startswith("Prompts of ")
    assert page.locator(":focus").get_by_role("columnheader", name="Measured span").is_visible()
