"""The web app when the daemon's answers come late, out of order or in the middle of a click."""

import pytest
from browsing import begin, open_app, poll, records, round_trip, say, store, until_page, without_polls
from playwright.sync_api import expect
from standin import HOLD, Stream

from pagefault.kernel import Memory


def poll_now(page):
    """Without waiting for the answers."""
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")


def delay(page, path):
    """Hold back the next answer from `path`. `asked()` waits for it, and returns what delivers it."""
    held = []
    page.route(f"**/v1/{path}?*", lambda route: held.append((route, route.fetch())), times=1)

    def asked():
        until_page(page, lambda: held)
        ((route, response),) = held
        return lambda: (route.fulfill(response=response), round_trip(page))

    return asked


def test_more_matches_stay_shown_when_a_poll_drew_the_search_first(page, daemon):
    page.clock.install(time=0)
    page.goto(f"{daemon.url}#memory")
    expect(page.locator("#shelves")).to_contain_text("Nothing is remembered yet")
    page.clock.pause_at(3600)  # So the wait for more typing does not end.
    page.get_by_label("Search memory").fill("hive")
    store(daemon, [Memory(f"The hive, day {n}") for n in range(60)])
    poll_now(page)
    page.get_by_role("button", name="Show more").press("Enter")
    expect(records(page)).to_have_count(60)
    page.clock.resume()
    poll(page)
    expect(records(page)).to_have_count(60)


@pytest.mark.parametrize(("view", "button"), [("memory", ".record"), ("timeline", ".stamp")])
def test_a_click_counts_when_news_comes_between_press_and_release(page, daemon, view, button):
    store(daemon, [Memory("My bike is teal.", source="chat", source_role="user")])
    page.clock.install(time=0)
    page.goto(f"{daemon.url}#{view}")
    poll(page)
    page.clock.pause_at(3600)  # So the press is a short one, however slow the machine.
    page.locator(f"#{view} {button}").hover()
    page.mouse.down()
    daemon.say("My car is ochre.")
    with page.expect_response("**/v1/status?*"):
        poll_now(page)
    for _ in range(3):  # As many as drawing would take.
        round_trip(page)
    page.mouse.up()
    page.clock.resume()
    expect(page.get_by_role("textbox", name="Text")).to_have_value("My bike is teal.")
    expect(page.locator(f"#{view}")).to_contain_text("My car is ochre.")


def test_news_is_shown_when_a_press_is_never_released(page, daemon):
    page.goto(f"{daemon.url}#memory")
    page.get_by_text("Nothing is remembered yet").hover()
    page.mouse.down()
    daemon.say("My bike is teal.")
    poll(page)
    expect(records(page)).to_have_text(["Noted.", "My bike is teal."])


def test_settings_cannot_be_changed_before_they_are_known(page, daemon):
    daemon.set(handlers=["calc"])
    asked = delay(page, "settings")
    page.goto(f"{daemon.url}#settings")
    deliver = asked()
    expect(page.get_by_label("Web search")).to_be_hidden()
    deliver()
    expect(page.get_by_role("checkbox", name="Calculator")).to_be_checked()


def test_a_late_status_does_not_take_the_page_out_of_incognito(page, daemon):
    page.clock.install(time=0)
    open_app(page, daemon)
    page.clock.pause_at(3600)  # So no later poll puts it right.
    asked = delay(page, "status")
    poll_now(page)
    deliver = asked()
    page.get_by_label("Privacy mode").select_option("incognito")
    until_page(page, lambda: daemon.engine.settings.privacy == "incognito")
    deliver()
    expect(page.locator("#banner")).to_contain_text("Incognito")
    expect(page.get_by_label("Privacy mode")).to_have_value("incognito")


def test_a_late_timeline_keeps_what_was_said_meanwhile(page, daemon):
    without_polls(page)
    store(daemon, [Memory("Earlier", source="chat", source_role="user")])
    asked = delay(page, "timeline")
    open_app(page, daemon)
    deliver = asked()
    say(page, "Hello")
    deliver()
    expect(page.locator("article")).to_contain_text(["Earlier", "Hello", "Noted."])


def test_a_message_is_shown_once_when_the_timeline_is_drawn_during_its_reply(page, daemon, api):
    store(daemon, [Memory("My bike is teal.", source="chat", source_role="user")])
    api.replies.append(Stream("Once upon a time", HOLD))
    open_app(page, daemon)
    begin(page, "Tell me a story")
    expect(page.locator(".reply")).to_contain_text("Once upon a time")
    page.evaluate("dispatchEvent(new Event('memorychange'))")
    poll(page)
    expect(page.locator(".bubble")).to_have_text(["My bike is teal.", "Tell me a story"])


def test_the_reference_says_so_when_the_daemon_does_not_answer(page, daemon):
    page.route("**/openapi.json", lambda route: route.abort())
    page.goto(f"{daemon.url}/docs")
    expect(page.get_by_role("alert")).to_contain_text("pagefault does not answer")
