"""The web app in a real Chromium."""

import base64
import json
import signal
import sys
from pathlib import Path

from browsing import open_app, say
from daemons import PNG, on_disk, running, spawned, until
from playwright.sync_api import expect
from standin import HOLD, Stream

from pagefault.kernel import Memory
from pagefault.kernel.protocol import REFUSAL


def test_a_fact_survives_sigkill_and_is_corrected_and_deleted(page, api):
    question = "What is my gym locker?"
    with spawned("--model", api.model) as (process, daemon):
        daemon.set(forming=False)
        open_app(page, daemon)
        expect(say(page, "My gym locker is 5821.")).to_contain_text("Noted.")
        for text in ("Lovely weather today.", "Time for lunch."):  # Now only paging can find the fact.
            say(page, text)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL

    with spawned() as (_, daemon):
        open_app(page, daemon)
        expect(page.locator(".said").first).to_contain_text("My gym locker is 5821.")
        reply = say(page, question)
        expect(reply.locator("strong")).to_have_text("5821")

        reply.locator("summary").first.click()
        reply.get_by_role("button", name="My gym locker is 5821.").click()
        page.get_by_role("textbox", name="Text").fill("My gym locker is 7305.")
        page.get_by_role("button", name="Correct", exact=True).click()
        expect(page.locator(".said", has_text="7305")).to_contain_text("corrected")
        expect(say(page, question).locator("strong")).to_have_text("7305")

        page.keyboard.press("Alt+2")
        page.get_by_label("Search memory").fill("gym locker")
        page.locator("#shelves").get_by_role("button", name="My gym locker is 7305.").click()
        expect(page.get_by_role("dialog").locator("del")).to_have_text("My gym locker is 5821.")
        page.get_by_role("button", name="Delete…").click()
        page.get_by_role("button", name="Erase").click()
        expect(page.locator("#toast")).to_contain_text("Erased")
        page.keyboard.press("Alt+1")
        expect(page.locator("#messages")).not_to_contain_text("is 7305")
        expect(say(page, question)).to_contain_text(REFUSAL)
        assert not [text for text in (b"is 5821", b"is 7305", b"*5821", b"*7305") if text in on_disk()]


def test_markdown_is_drawn_and_markup_stays_text(page, daemon, api):
    markup = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
    lists = "1. one\n   - *inner*\n\n2. snake_case_name"
    links, table = f"[link](javascript:ran=1) ![pic]({api.url}/x)", "|a|b|\n|-|-|\n|1|2|"
    api.replies.append(f"{markup} {links}\n\n{lists}\n\n{table}\n```\n**raw**")
    open_app(page, daemon)
    prose = say(page, markup).locator(".prose")
    expect(prose).to_contain_text(f"{markup} [link](javascript:ran=1) pic")
    expect(prose.locator("ol > li")).to_have_text(["oneinner", "snake_case_name"])
    expect(prose.locator("ol ul em, td, pre")).to_have_text(["inner", "1", "2", "**raw**"])
    page.reload()
    expect(page.locator(".bubble")).to_have_text(markup)
    assert page.locator("#messages :is(img, script)").count() == 0
    assert page.evaluate("window.ran") is None


def test_stop_images_and_incognito(page, daemon, api):
    api.replies.append(Stream("On and on", HOLD))
    open_app(page, daemon)
    file = {"name": "dot.png", "mimeType": "image/png", "buffer": base64.b64decode(PNG.partition(",")[2])}
    page.locator("#image-file").set_input_files(file)
    expect(page.get_by_label("Remove the image")).to_be_visible()
    page.get_by_role("textbox", name="Message").fill("Go on")
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_contain_text("On and on")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".reply")).to_contain_text("Stopped.")
    until(lambda: daemon.read("/status")["turns"] == 0)  # Incognito would also hold for a turn under way.
    assert daemon.timeline() == ["Go on"]

    page.get_by_label("Privacy mode").select_option("incognito")
    expect(page.locator("article")).to_have_count(0)
    expect(say(page, "A secret")).to_contain_text("Not kept: incognito")
    page.get_by_label("Privacy mode").select_option("persistent")
    expect(page.locator(".bubble")).to_have_text(["Go on"])
    expect(page.locator(".bubble img")).to_have_js_property("naturalWidth", 1)


def test_import_export_settings_and_scrolling_back_behind_a_token(page, api):
    with running(model=api.model, token="0123456789abcdef") as daemon:
        daemon.engine.call(lambda worker: worker.store.add(Memory(f"Old {n}") for n in range(70))).result()
        page.goto(daemon.url)
        page.get_by_label("Token", exact=True).fill("0123456789abcdef")
        page.keyboard.press("Enter")
        expect(page.locator("article")).to_have_count(50)
        page.locator("#scroller").evaluate("element => element.scrollTop = 0")
        expect(page.locator("article")).to_have_count(70)

        page.get_by_role("link", name="Memory").click()
        file = {"name": "notes.jsonl", "mimeType": "text/plain", "buffer": b'{"content": "I keep bees."}'}
        page.locator("#import-file").set_input_files(file)
        expect(page.locator("#toast")).to_contain_text("Added 1 memory")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert json.loads(download.value.path().read_text())[-1]["content"] == "I keep bees."

        page.get_by_role("link", name="Settings").click()
        page.get_by_label("Another model").fill(f"{api.url}#second")
        page.keyboard.press("Enter")
        expect(page.get_by_role("radio", name="#second")).to_be_checked()
        page.get_by_label("own setting").uncheck()
        until(lambda: daemon.engine.settings.threshold == 0.5)

        page.goto(f"{daemon.url}/docs")
        expect(page.locator("summary").first).to_have_text("POST /v1/turn")
        page.get_by_text("/v1/memory/get").click()
        expect(page.get_by_role("row", name="history Memory[] Every version")).to_be_visible()


def test_a_tool_call_waits_for_the_user(page, daemon, api, pagefault_home):
    notes = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "tools/notes_server.py")]}
    (pagefault_home / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": notes}}))
    daemon.set(handlers=["tools"], forming=False)
    open_app(page, daemon)
    for button, reply in (("Cancel", "did not confirm"), ("Run", "Noted.")):
        api.replies.append('TOOL_NEEDED: notes.add {"text": "<b>milk</b>"}')
        page.get_by_role("textbox", name="Message").fill("Note milk.")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("<b>milk</b>")
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator(".reply").last).to_contain_text(reply)
        expect(page.get_by_role("button", name="Send")).to_be_visible()


def test_a_cut_reply_is_marked_as_it_arrives_and_when_it_is_read_back(page, daemon, api):
    api.replies.append(Stream("Never take it with", "length"))
    open_app(page, daemon)
    expect(say(page, "How do I take it?")).to_contain_text("cut at the token limit")
    page.reload()
    expect(page.locator(".reply").last).to_contain_text("cut at the token limit")
