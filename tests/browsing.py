"""A real Chromium, and what a user does in it."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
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


def let_polls_pass(page):
    for _ in range(2):
        with page.expect_response("**/memory/revision*"):
            pass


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
