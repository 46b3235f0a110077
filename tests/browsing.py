"""A real Chromium, and what a user does in it."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from daemons import until
from playwright.sync_api import expect, sync_playwright

from pagefault.kernel import Memory

PHONE = {"width": 320, "height": 568}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("put chromium on the PATH to test the web app")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, or the page asks any other host for anything."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", problems.append)
    page.on("request", lambda r: urlsplit(r.url).hostname in ("127.0.0.1", None) or problems.append(r.url))
    yield page
    page.close()
    assert problems == [], problems


def store(daemon, memories):
    daemon.engine.call(lambda worker: worker.store.add(memories)).result()


def begin(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def poll(page):
    """Have the page ask for news now, and wait until it has drawn them."""
    page.evaluate("import('/web/app.js').then((app) => app.poll())")


def round_trip(page):
    """Let the page deal with what it has been sent, without asking for news."""
    page.evaluate("fetch('/v1/users').then((response) => response.text())")


def until_page(page, condition):
    """`until`, for a condition that a route or a listener of the page makes true."""
    return until(lambda: page.evaluate("0") or condition())


def asked(page, path):
    """A list that grows by each request for `path`."""
    urls = []
    page.on(
        "request", lambda request: urlsplit(request.url).path == f"/v1/{path}" and urls.append(request.url)
    )
    return urls


def clipped(page):
    """What reaches past the right edge of the screen."""
    return page.locator("body *:visible").evaluate_all(
        "all => all.filter(e => e.getBoundingClientRect().right > innerWidth + 0.5).map(e => e.outerHTML)"
    )


def without_polls(page):
    """So that none puts right what the test is about. Call it before the page is opened."""
    page.add_init_script("setInterval = () => {}")


def said(text, role="user", **fields):
    return Memory(text, source="chat", source_role=role, **fields)


def records(page):
    return page.locator("#shelves .record .text")


def say(page, text):
    """Return the reply's element, once it is whole."""
    begin(page, text)
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    return page.locator(".reply").last


def open_app(page, daemon):
    page.goto(daemon.url)
    expect(page.locator("#model-chip")).to_contain_text("reader")


def open_view(page, daemon, view):
    page.goto(f"{daemon.url}#{view}")
    expect(page.locator("#model-chip")).not_to_be_empty()
