"""Teaching it from the web app."""

import re

import pytest
from browsing import PHONE, clipped, open_app, open_view, poll, say
from daemons import running, until
from lockers import GYM, marked_chat
from playwright.sync_api import expect

from pagefault.jobs.personal_report import REPORT, STATUS
from pagefault.kernel.files import write_json
from pagefault.kernel.store.tunes import PersonalAdapter, Tunes

FIGURES = {"own": [4, 3, 5], "general": [50, 49, 60], "wins": False}


@pytest.fixture
def tunes(pagefault_home, tiny_adapter):
    """Two personal adapters, as a tune leaves them but for their weights. The second is in use."""
    tunes = Tunes(pagefault_home / "memory.db", "user:default")
    for memories in (["bike"], []):
        (folder := tunes.next_folder()).mkdir(parents=True)
        tunes.add(PersonalAdapter(folder, str(tiny_adapter.resolve()), memories, "2026-05-01T12:00", FIGURES))
    tunes.use(2)
    return tunes


def test_from_a_wrong_answer_through_a_tune_to_the_new_adapter(page, pagefault_home, tiny_adapter):
    marked_chat(db := pagefault_home / "memory.db")
    with running(adapter=str(tiny_adapter), max_tokens=8) as daemon:
        page.goto(daemon.url)
        say(page, GYM).get_by_role("button", name="Wrong…").click()
        page.get_by_label("The right answer").last.fill("7730")
        page.keyboard.press("Enter")
        expect(page.locator(".said").last).to_contain_text("The right answer is: 7730")
        expect(page.get_by_role("button", name="Wrong…").last).to_have_attribute("aria-pressed", "true")

        page.get_by_role("link", name="Training").click()
        page.get_by_label("Questions to judge it by").fill("2")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("button", name="Stop the tune")).to_be_visible()
        expect(page.get_by_role("button", name="Start")).to_be_visible(timeout=600_000)
        expect(page.locator("#tune-problem")).to_be_empty()
        expect(page.get_by_role("row", name=GYM)).to_be_visible()
        expect(page.get_by_role("img", name="The loss went from")).to_be_visible()

        tunes = Tunes(db, "user:default")
        for name, folder in (
            ("Personal adapter 1", tunes.folder / "1"),
            ("The general adapter", tiny_adapter),
        ):
            page.get_by_role("link", name="Training").click()
            page.get_by_role("radio", name=name).check()
            until(lambda folder=folder: tunes.standing_in_for(tiny_adapter) == folder)
            page.get_by_role("link", name="Chat").click()
            expect(say(page, GYM).locator(".trace")).to_be_visible()
            assert daemon.read("/status")["loaded"]["adapter"] == str(folder)


def test_a_tune_can_be_stopped_and_too_little_data_is_said(page, pagefault_home, tiny_adapter):
    with running(adapter=str(tiny_adapter)) as daemon:
        page.goto(f"{daemon.url}#training")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("alert")).to_contain_text("too little to learn from")
        marked_chat(pagefault_home / "memory.db")
        page.get_by_role("button", name="Start").click()
        until(lambda: daemon.read("/training")["status"])
        page.get_by_role("button", name="Stop the tune").click()
        expect(page.get_by_role("button", name="Start")).to_be_visible()
        assert [daemon.read("/training")[key] for key in ("problem", "adapters")] == [None, []]


def test_the_adapter_shown_in_use_is_the_one_that_answers(page, api, tiny_adapter, tunes):
    with running(adapter=str(tiny_adapter)) as daemon:
        open_view(page, daemon, "training")
        general, first, second = (page.get_by_role("radio").nth(at) for at in range(3))
        expect(second).to_be_checked()
        expect(second).to_have_accessible_name(
            re.compile(r"3 of your 5 questions right \(4 before the tune\)")
        )
        expect(page.locator("#model-chip")).to_contain_text("personal adapter 2")
        second.press("ArrowUp")
        expect(page.locator("#model-chip")).to_contain_text("personal adapter 1")
        expect(first).to_be_focused()

        daemon.set(model=api.model)
        poll(page)
        expect(general).to_be_checked()
        expect(first).to_be_disabled()
        expect(first).to_have_accessible_name(re.compile("Set aside"))
        expect(page.locator("#model-chip")).not_to_contain_text("personal")


def test_only_the_erasure_of_what_it_was_trained_on_names_an_adapter(page, daemon, tunes):
    for id in ("car", "bike"):
        daemon.do("/memory/put", id=id, content=f"About the {id}")
    open_view(page, daemon, "memory")
    for id, offers in (("bike", 1), ("car", 0)):
        page.get_by_role("button", name=f"About the {id}").click()
        page.get_by_role("button", name="Delete…").click()
        page.get_by_role("button", name="Erase").click()
        expect(page.locator("#shelves")).not_to_contain_text(id)
        expect(page.get_by_role("dialog", name="Drop personal adapter 1?")).to_have_count(offers)
        page.keyboard.press("Escape")


def test_the_report_lists_a_question_once_and_fits_a_phone(page, daemon, tunes):
    row = {"question": GYM, "before": "It_is_" * 9, "after": None, "was_right": False}
    rows = [row | {"answer": answer, "is_right": not answer} for answer in ("5821", None, None)]
    write_json(tunes.work / STATUS, {"stage": "Saving"})
    write_json(tunes.work / REPORT, {"figures": FIGURES, "questions": rows})
    page.set_viewport_size(PHONE)
    open_view(page, daemon, "training")
    expect(page.get_by_role("row", name=GYM)).to_have_count(1)
    expect(page.get_by_role("row", name="the answer was not recalled, asked 2 times")).to_be_visible()
    expect(page.get_by_role("row", name="latest questions 4 of 5 3 of 5")).to_be_visible()
    assert clipped(page) == []


def test_an_answers_source_is_one_click_away_also_after_a_reload(page, daemon, api):
    daemon.do("/memory/put", content="My bike lock code is 5512.")
    api.replies.append("It is 5512.")
    open_app(page, daemon)
    say(page, "What is my bike lock code?")
    for _ in range(2):
        page.get_by_role("button", name="Source").click()
        expect(page.get_by_role("dialog").get_by_label("Text")).to_have_value("My bike lock code is 5512.")
        page.reload()
