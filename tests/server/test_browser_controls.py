"""The web app under a hasty mouse, a keyboard and a screen reader, and on a phone."""

import re

import pytest
from browsing import (
    PHONE,
    asked,
    clipped,
    open_app,
    open_view,
    poll,
    records,
    round_trip,
    said,
    say,
    store,
    without_polls,
)
from daemons import running
from playwright.sync_api import expect
from standin import HOLD, Stream

from pagefault.kernel import Memory


def test_a_double_click_does_one_thing(page, daemon, api):
    store(daemon, [said("My bike is teal.")])
    api.replies.append(Stream("Once upon a time", HOLD))
    open_app(page, daemon)
    cancels, opened, deletes = (asked(page, path) for path in ("turn/cancel", "memory/get", "memory/delete"))

    def double_click(first, second):
        """Slowly, so that the second click lands on what the first has brought."""
        first.click()
        second.hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        round_trip(page)

    page.get_by_role("textbox", name="Message").fill("Tell me a story")
    double_click(page.get_by_role("button", name="Send"), page.get_by_role("button", name="Stop"))
    api.released.set()
    expect(page.locator(".reply .trace")).to_be_visible()
    assert cancels == []

    page.get_by_role("link", name="Memory").click()
    records(page).last.dblclick()
    double_click(page.get_by_role("button", name="Delete…"), page.get_by_role("button", name="Erase"))
    assert (len(opened), len(deletes), page.get_by_role("dialog").count()) == (1, 1, 1)

    page.keyboard.press("Escape")
    page.locator("#shelves .record").last.evaluate("button => { button.click(); button.click(); }")
    expect(page.get_by_role("textbox", name="Text")).to_be_visible()
    assert len(opened) == 2


def test_a_refused_setting_goes_back_to_what_holds(page, daemon):
    open_view(page, daemon, "settings")
    field = page.get_by_label("Longest reply")
    for typed in ("0", "1.5", ""):
        field.fill(typed)
        field.press("Enter")
        expect(field).to_have_value("1024")
    expect(page.get_by_role("alert").first).to_contain_text("“Longest reply” stays at 1024.")

    without_polls(page)
    page.reload()
    expect(field).to_have_value("1024")
    page.route("**/v1/**", lambda route: route.abort())
    field.fill("77")
    field.press("Enter")
    expect(field).to_have_value("1024")
    page.get_by_label("Calculator").click()
    expect(page.get_by_label("Calculator")).not_to_be_checked()
    page.get_by_label("Privacy mode").select_option("incognito")
    expect(page.get_by_label("Privacy mode")).to_have_value("persistent")


@pytest.mark.parametrize(("embedder", "why"), [(None, "runs with no embedder"), ("broken", "The embedder")])
def test_a_search_says_when_it_is_not_by_meaning(page, api, tmp_path, embedder, why):
    with running(model=api.model, embedder=embedder and str(tmp_path)) as daemon:
        daemon.do("/memory/put", content="The north hive")
        open_view(page, daemon, "memory")
        page.get_by_label("Search memory").fill("north wasps")
        page.get_by_role("button", name="Show the closest").click()
        expect(page.get_by_role("heading", name="Closest by keywords")).to_be_visible()
        expect(page.locator("#shelves").get_by_role("status")).to_contain_text(why)


def test_every_control_has_a_name_and_fits_a_phone(page, daemon):
    daemon.do("/memory/put", content=f"My key is {'x' * 200}.", subject="a-long-topic-" * 6, pinned=True)
    page.set_viewport_size(PHONE)
    open_app(page, daemon)
    say(page, "What is my key?").locator("summary").click()
    expect(page.locator(".trace .prompt")).to_be_visible()
    page.get_by_label("Privacy mode").select_option("paused")
    ready = {
        "Chat": ".trace",
        "Memory": ".chip",
        "Settings": "#choices input",
        "Training": "#own-adapters input",
    }
    for view, part in ready.items():
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator(part).first).to_be_visible()
        roles = "button|checkbox|combobox|link|radio|searchbox|slider|spinbutton|textbox"
        assert re.findall(rf"- (?:{roles})\b(?! \").*", page.locator("body").aria_snapshot()) == []
        assert clipped(page) == []
    privacy = page.get_by_label("Privacy mode")
    width = privacy.bounding_box()["width"]
    privacy.evaluate("select => select.style.position = 'fixed'")  # Out of the bar, nothing squeezes it.
    assert privacy.bounding_box()["width"] <= width
    expect(page.locator("#model-chip")).to_be_in_viewport(ratio=1)


def test_a_long_dialog_opens_at_its_start_with_its_buttons_in_sight(page, daemon):
    id = daemon.do("/memory/put", content="My bike has colour 0.")["id"]
    for n in range(1, 30):
        daemon.do("/memory/correct", id=id, text=f"My bike has colour {n}.")
    page.set_viewport_size(PHONE)
    open_view(page, daemon, "memory")
    records(page).click()
    page.get_by_role("button", name="Delete…").click()
    box = page.get_by_role("dialog", name="Erase for good?")
    for part in (
        box.get_by_role("heading"),
        box.locator(".record").first,
        box.get_by_role("button", name="Erase"),
    ):
        expect(part).to_be_in_viewport(ratio=1)
    expect(box.locator(".record").last).not_to_be_in_viewport()


def test_the_focus_moves_to_what_replaces_a_control(page, daemon):
    store(daemon, [said(f"The hive, day {n}") for n in range(70)])
    page.add_init_script("IntersectionObserver.prototype.observe = () => {}")  # Only the key asks.
    open_app(page, daemon)
    page.get_by_role("button", name="Show earlier").press("Enter")
    expect(page.locator("article")).to_have_count(70)
    expect(page.locator(".stamp").first).to_be_focused()

    page.get_by_role("link", name="Memory").click()
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.get_by_role("button", name="The hive, day 19 ")).to_be_focused()


def test_a_view_asks_once_for_what_it_shows(page, daemon):
    store(daemon, [said("Hello"), Memory("I keep bees.", type="detail", subject="bees")])
    without_polls(page)
    timeline, browse = asked(page, "timeline"), asked(page, "memory/browse")
    open_app(page, daemon)
    expect(page.locator("article")).to_have_count(1)
    poll(page)
    assert len(timeline) == 1
    daemon.say("From the terminal")
    poll(page)
    assert (page.locator("article").count(), len(timeline)) == (3, 2)

    page.get_by_role("link", name="Memory").click()
    expect(records(page)).to_have_text(["I keep bees."])
    poll(page)
    assert (len(browse), len(timeline)) == (1, 2)
