"""Teaching it from the web app."""

from browsing import open_app, say
from daemons import running, until
from lockers import GYM, marked_chat
from playwright.sync_api import expect

from pagefault.kernel.store.tunes import Tunes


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


def test_an_answers_source_is_one_click_away_also_after_a_reload(page, daemon, api):
    daemon.do("/memory/put", content="My bike lock code is 5512.")
    api.replies.append("It is 5512.")
    open_app(page, daemon)
    say(page, "What is my bike lock code?")
    for _ in range(2):
        page.get_by_role("button", name="Source").click()
        expect(page.get_by_role("dialog").get_by_label("Text")).to_have_value("My bike lock code is 5512.")
        page.reload()
