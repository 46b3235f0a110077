"""Forgetting, pinning, importing and asking why, in the web app."""

import json
import os
import shutil
from dataclasses import replace
from datetime import datetime

import pytest
from browsing import PHONE, begin, clipped, open_app, open_view, poll, records, said, say, store
from daemons import on_disk, running
from lockers import GYM, LIMITS
from playwright.sync_api import expect
from standin import HOLD, Failure, Stream

from pagefault.inference.adapters import read_manifest, write_manifest
from pagefault.kernel import Memory

LOCKER, AGAIN = "My gym locker is 58213.", "Wrote 58213 on my hand, for the gym locker."


@pytest.fixture
def offer(page, daemon):
    """The list that the Forget button brings, on a phone."""
    store(daemon, [said(text) for text in (LOCKER, "My bike is teal.", AGAIN)])
    page.set_viewport_size(PHONE)
    open_app(page, daemon)
    page.get_by_role("button", name="Forget…").click()
    page.get_by_role("textbox", name="What should it forget?").fill("my gym locker")
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox", name=AGAIN)).to_be_checked()
    return page.get_by_role("group", name="Waiting for your answer")


def test_an_entry_can_be_left_out_of_a_list_which_survives_a_reload(page, daemon, offer):
    offer.get_by_role("checkbox", name=AGAIN).uncheck()
    page.reload()
    expect(offer.get_by_role("checkbox", name=AGAIN)).not_to_be_checked()
    say(page, "yes")  # It would take the entry that is unticked.
    assert LOCKER in daemon.timeline()
    expect(offer.get_by_role("button", name="Erase 1")).to_be_in_viewport(ratio=1)
    assert clipped(page) == []
    offer.get_by_role("button", name="Erase 1").click()
    expect(page.locator("#notices")).to_contain_text("Erased for good")
    expect(page.locator("body")).not_to_contain_text(LOCKER)
    assert daemon.timeline()[:2] == ["My bike is teal.", AGAIN]
    assert LOCKER.encode() not in on_disk()


def test_a_yes_counts_only_where_the_list_is_on_the_screen(page, daemon, offer):
    other = page.context.browser.new_page()
    open_app(other, daemon)
    say(other, "yes")
    other.close()
    assert LOCKER in daemon.timeline()
    page.reload()
    expect(offer).to_be_visible()
    say(page, "yes")
    expect(page.locator("#notices")).to_contain_text("Erased for good")
    expect(page.locator("body")).not_to_contain_text("58213")


def test_a_declined_list_is_closed_for_good(page, daemon, offer):
    offer.get_by_role("button", name="Keep all").press("Enter")
    expect(page.locator("#notices .prose")).to_have_text("Nothing was erased.")
    assert page.evaluate("sessionStorage.length") == 0
    say(page, "yes")
    assert LOCKER in daemon.timeline()


def test_plain_wording_brings_the_list_beside_a_reply_that_is_left_as_it_is(page, daemon, api):
    page.set_viewport_size(PHONE)
    open_app(page, daemon)
    say(page, LOCKER)
    api.replies.append("Done, I have forgotten it.")
    reply = say(page, "whoops, forget my gym locker")
    expect(reply.locator(".prose")).to_have_text("Done, I have forgotten it.")
    expect(page.locator("#notices")).to_contain_text("Nothing is erased until you say so.")
    expect(reply.locator(".feedback")).to_be_in_viewport(ratio=1)
    page.locator("#notices").get_by_role("button", name="Erase").click()
    expect(page.locator("body")).not_to_contain_text("58213")


def test_an_erasure_elsewhere_reaches_a_tab_that_is_scrolled_up_with_its_dialog_and_list(page, daemon, offer):
    store(daemon, [said(f"Day {n}") for n in range(30)])
    page.reload()
    expect(offer).to_contain_text(LOCKER)
    page.locator("#scroller").evaluate("element => element.scrollTop = 0")
    page.locator(".stamp").first.click()
    expect(page.get_by_role("textbox", name="Text")).to_have_value(LOCKER)
    daemon.do("/memory/delete", id=daemon.read("/timeline")["messages"][0]["id"])
    poll(page)
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text(LOCKER)
    expect(page.locator(".bubble").first).to_be_in_viewport()


def test_a_reply_that_was_under_way_goes_with_what_it_quotes(page, daemon, api):
    id = daemon.do("/memory/put", content=LOCKER)["id"]
    api.replies.append(Stream("It is 58213.", HOLD))
    open_app(page, daemon)
    begin(page, GYM)
    expect(page.locator(".reply")).to_contain_text("58213")
    daemon.do("/memory/delete", id=id)
    poll(page)
    api.released.set()
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    poll(page)
    expect(page.locator("article")).to_contain_text([GYM])
    expect(page.locator("body")).not_to_contain_text("58213")


def test_deleting_one_memory_lists_what_leans_on_it_and_any_of_that_can_stay(page, daemon, api):
    api.replies.append("Most gyms have a locker room.")
    for text in ("Tell me about gyms", LOCKER, "What is my gym locker?"):
        daemon.say(text)
    open_app(page, daemon)
    page.locator(".said", has_text=LOCKER).locator(".stamp").click()
    page.get_by_role("button", name="Delete…").click()
    box = page.get_by_role("dialog", name="Erase for good?")
    box.get_by_role("checkbox", name="It is **58213**.").uncheck()
    expect(box).not_to_contain_text("locker room")
    box.get_by_role("button", name="Erase").click()
    expect(page.locator("#messages")).not_to_contain_text(LOCKER)
    assert {"Most gyms have a locker room.", "It is **58213**."} <= set(daemon.timeline())


def test_remembering_and_the_profile_have_buttons(page, daemon):
    open_app(page, daemon)
    say(page, "I am allergic to walnuts.")
    page.get_by_role("button", name="Remember…").click()
    page.keyboard.press("Enter")
    expect(page.locator("#notices")).to_contain_text("Pinned")
    expect(page.locator(".said .stamp")).to_contain_text("pinned")
    page.get_by_role("button", name="Profile").click()
    expect(page.locator("#notices li").first).to_contain_text("I am allergic to walnuts.")
    expect(page.locator("article")).to_have_count(2)


def test_the_pins_that_are_said_to_be_recalled_are_and_the_others_can_be_unpinned(page, daemon, api):
    words = " and so on" * 20
    store(daemon, [Memory(f"Pin number {n}{words}.", type="identity") for n in range(40)])
    open_view(page, daemon, "memory")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("textbox", name="Text").fill("I am vegan.")
    page.get_by_label("Recall it for every question").check()
    page.get_by_role("button", name="Remember", exact=True).click()
    box = page.get_by_role("dialog", name="Not every pin fits")
    no_room, recalled = (box.locator(".card").nth(at).locator(".text") for at in range(2))
    expect(recalled.last).to_have_text("I am vegan.")
    daemon.say("Hello there")
    prompt = json.dumps(api.requests[-1].body)
    assert all(text in prompt for text in recalled.all_inner_texts())
    left_out = no_room.count()
    box.get_by_role("button", name="Unpin Pin number 39").click()
    expect(no_room).to_have_count(left_out - 1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name="Pinned, but with no room")).to_be_visible()
    expect(page.locator("#shelves .pin")).to_have_count(40)


def test_the_trace_shows_what_the_model_was_given_also_after_a_reload(page, daemon, api):
    daemon.do("/memory/put", content=LOCKER)
    open_app(page, daemon)
    say(page, "What is my gym locker?")
    sent = [message["content"] for message in api.requests[-1].body["messages"]]
    for _ in range(2):
        page.locator(".trace > summary").click()
        expect(page.locator(".trace")).to_contain_text("This model's limits: 30 memories")
        assert page.locator(".prompt pre").all_text_contents() == sent
        page.reload()


def test_the_trace_has_the_adapter_s_own_highlight_limits_and_threshold(page, tiny_adapter, tmp_path):
    manifest = read_manifest(adapter := shutil.copytree(tiny_adapter, tmp_path / "adapter"))
    profile = replace(manifest.profile, limits=replace(LIMITS, highlight=True), threshold=0.375)
    write_manifest(adapter, manifest.with_profile(profile))
    with running(adapter=str(adapter), max_tokens=4) as daemon:
        daemon.do("/memory/put", content=LOCKER)
        open_view(page, daemon, "timeline")
        say(page, GYM).locator(".trace > summary").click()
        expect(page.locator(".prompt mark")).to_contain_text(LOCKER)
        expect(page.locator(".trace")).to_contain_text("it looks again from 37.5%")
        expect(page.locator(".trace")).to_contain_text("4 memories; 1 reload of 2 memories and 100 tokens")


def test_a_source_link_does_not_open_a_summary(page, daemon):
    trace = {"paged": 1, "reloaded": [], "tokens": 1, "budget": 9, "sources": [0]}
    summary = Memory("The locker is 58213 and the PIN is 9944.", "s", type="summary")
    store(daemon, [summary, said("58213", "assistant", metadata={"trace": trace, "loaded": ["s", "q"]})])
    open_app(page, daemon)
    page.get_by_role("button", name="Source").click()
    expect(page.get_by_role("dialog")).to_contain_text("A summary")
    assert "9944" not in page.locator("body").aria_snapshot()


def test_a_failed_reply_keeps_its_mark_after_a_reload(page, daemon, api):
    api.replies.append(Failure(400, "No credit left"))
    open_app(page, daemon)
    say(page, "Hello")
    page.reload()
    expect(page.locator(".reply")).to_have_text("This reply failed, and is not kept.")


def test_a_note_keeps_its_date_and_erased_text_comes_back_only_on_request(page, daemon, tmp_path):
    (note := tmp_path / "Bees.md").write_text("The north hive swarmed.")
    os.utime(note, (written := datetime(2021, 6, 15, 12).timestamp(), written))
    open_view(page, daemon, "memory")
    page.locator("#import-file").set_input_files(note)
    expect(page.locator("#shelves .record")).to_contain_text("Jun 15, 2021")
    daemon.do("/memory/delete", id=daemon.read("/memory/list")["memories"][0]["id"])
    page.locator("#import-file").set_input_files(note)
    expect(page.locator("#shelves")).to_contain_text("Nothing is remembered yet")
    page.get_by_role("button", name="Import the erased text too").click()
    expect(records(page)).to_contain_text("The north hive swarmed.")


def test_system_messages_that_an_import_leaves_out_are_no_error(page, daemon):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "I keep bees."}]
    file = {"name": "chat.jsonl", "mimeType": "text/plain", "buffer": json.dumps({"messages": chat}).encode()}
    open_view(page, daemon, "memory")
    page.locator("#import-file").set_input_files(file)
    expect(records(page)).to_have_text("I keep bees.")
    expect(page.locator("#alerts").get_by_role("status")).to_contain_text("Left out on purpose: 1 × system")
    expect(page.get_by_role("alert")).to_have_count(0)
