"""The web app when its user changes their mind, reloads, mistypes or has a second tab."""

import json
import threading

from browsing import begin, open_app, poll, records, say, store, until_page
from daemons import running, until
from playwright.sync_api import expect
from standin import HOLD, Failure, Stream

from pagefault.data_prep import imports
from pagefault.kernel import Memory


def test_an_adapter_that_was_left_can_be_chosen_again(page, api, tiny_adapter):
    with running(adapter=str(tiny_adapter)) as daemon:
        page.goto(f"{daemon.url}#settings")
        adapter = page.get_by_role("radio", name=f"adapter {tiny_adapter.name}")
        expect(adapter).to_be_checked()
        page.get_by_label("Another model").fill(api.model)
        page.keyboard.press("Enter")
        expect(page.get_by_role("radio", name="#reader")).to_be_checked()
        adapter.click()
        until(lambda: daemon.engine.settings.adapter == str(tiny_adapter))
        expect(page.get_by_role("radio", name="#reader")).not_to_be_checked()


def test_a_model_that_does_not_exist_is_refused_until_that_is_dismissed(page, daemon, api, tmp_path):
    page.clock.install()
    page.goto(f"{daemon.url}#settings")
    api.replies.append(Failure(404, "model 'raeder' not found"))
    for name, cause in (
        (f"{api.url}#raeder", "model 'raeder' not found"),
        (str(tmp_path), "is not a model"),
        ("my best model", "looks like owner/model"),
        ("a" * 501, "The model's name should have at most 500 characters."),
    ):
        page.get_by_label("Another model").fill(name)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        page.clock.fast_forward(600_000)
        page.get_by_role("button", name="Dismiss").click()
        expect(page.get_by_role("alert")).to_have_count(0)
    assert (daemon.engine.settings.model, daemon.engine.settings.saved_models) == (api.model, [])


def test_a_failed_reply_keeps_its_error_when_the_timeline_is_drawn_again(page, daemon, api):
    api.replies.append(Failure(400, "No credit left"))
    open_app(page, daemon)
    say(page, "Hello")
    daemon.say("From the terminal")
    poll(page)
    expect(page.locator("#messages")).to_contain_text("From the terminal")
    expect(page.locator(".reply").first).to_contain_text("This reply failed")
    expect(page.get_by_role("alert")).to_contain_text("No credit left")


def test_a_reply_and_a_draft_survive_a_reload(page, daemon, api):
    api.replies.append(Stream("Once upon a time", HOLD))
    open_app(page, daemon)
    begin(page, "Tell me a story")
    expect(page.locator(".reply")).to_contain_text("Once upon a time")
    page.get_by_role("textbox", name="Message").fill("And then")
    page.reload()
    expect(page.locator("article")).to_contain_text(["Tell me a story", "Once upon a time"])
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    expect(page.get_by_role("textbox", name="Message")).to_have_value("And then")
    api.released.set()
    expect(page.locator(".reply .trace")).to_be_visible()
    expect(page.locator("article")).to_have_count(2)
    assert daemon.timeline() == ["Tell me a story", "Once upon a time"]
    assert page.evaluate("sessionStorage.length") == 0


def test_a_private_draft_never_reaches_the_browser_s_storage(page, daemon):
    daemon.set(privacy="incognito")
    open_app(page, daemon)
    page.get_by_role("textbox", name="Message").fill("A secret")
    page.goto(f"{daemon.url}/docs")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_stopped_reply_stays_marked(page, daemon, api):
    api.replies.append(Stream("Take two of the", HOLD))
    open_app(page, daemon)
    begin(page, "How many?")
    expect(page.locator(".reply")).to_contain_text("Take two of the")
    page.keyboard.press("Escape")
    until(lambda: daemon.read("/status")["turns"] == 0)
    poll(page)
    expect(page.locator(".reply")).to_contain_text("Take two of theStopped.")
    page.reload()
    expect(page.locator(".reply")).to_have_text("Stopped. This reply is not kept.")


def test_a_number_is_saved_as_typed_when_an_earlier_answer_comes_late(page, daemon):
    page.goto(f"{daemon.url}#settings")
    field, late = page.get_by_label("Unload the model"), []
    expect(field).to_have_value("15")
    page.route("**/v1/models*", late.append, times=1)
    page.get_by_label("Calculator").check()
    field.fill("")
    page.keyboard.type("1")
    until_page(page, lambda: late)
    page.locator("#kv-size").evaluate("element => element.textContent = ''")
    late[0].continue_()
    expect(page.locator("#kv-size")).not_to_be_empty()
    page.keyboard.type("20\n")
    until(lambda: daemon.engine.settings.idle_minutes != 15)
    assert (daemon.engine.settings.idle_minutes, daemon.engine.settings.handlers) == (120, ["calc"])


def test_a_paused_memory_says_that_nothing_is_kept(page, daemon, api):
    api.replies.append("Got it. I'll remember that.")
    open_app(page, daemon)
    page.get_by_label("Privacy mode").select_option("paused")
    expect(page.locator("#banner")).to_contain_text("paused")
    reply = say(page, "My bike is teal.")
    expect(reply.get_by_text("Not kept: memory is paused")).to_be_visible()
    expect(reply.locator(".prose")).to_have_text("Got it. I'll remember that.")


def test_a_trace_opens_in_view(page, daemon):
    store(daemon, [Memory(f"My gym locker is {n}.") for n in range(30)])
    open_app(page, daemon)
    reply = say(page, "What is my gym locker?")
    reply.locator("summary").click()
    expect(reply.locator(".record").nth(2)).to_be_in_viewport(ratio=1)


def test_a_corrected_message_keeps_its_place_and_is_formed_again(page, daemon, api):
    said = {"source": "chat", "source_role": "user", "source_timestamp": "2024-05-01"}
    said |= {"session_id": "May", "metadata": {"said_to": api.model}}
    store(daemon, [Memory(text, **said) for text in ("My gym locker is 5821.", "Hello", "Thanks")])
    daemon.set(forming=True)
    api.replies.append("gym | locker | 7305")
    open_app(page, daemon)
    stamp = page.locator(".said .stamp").first
    stamp.press("Enter")
    page.get_by_role("textbox", name="Text").fill("My gym locker is 7305.")
    page.get_by_role("button", name="Correct", exact=True).press("Enter")
    expect(page.locator(".bubble")).to_have_text(["My gym locker is 7305.", "Hello", "Thanks"])
    expect(stamp).to_be_focused()
    (fact,) = until(lambda: daemon.read("/memory/browse")["memories"])
    assert "7305" in fact["content"]


def test_a_dialog_does_not_undo_a_change_made_elsewhere(page, daemon):
    id = daemon.do("/memory/put", content="My bike is teal.")["id"]
    page.goto(f"{daemon.url}#memory")
    records(page).click()
    page.get_by_role("textbox", name="Text").fill("My bike is teal!")
    daemon.do("/memory/correct", id=id, text="My bike is ochre.")
    page.get_by_role("button", name="Correct", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("It now says “My bike is ochre.”")
    assert daemon.read("/memory/get", id=id)["memory"]["content"] == "My bike is ochre."
    poll(page)
    expect(records(page)).to_have_text("My bike is ochre.")
    page.get_by_role("button", name="Correct", exact=True).click()
    expect(records(page)).to_have_text("My bike is teal!")
    expect(page.locator("#shelves .record")).to_be_focused()


def test_an_import_asks_for_the_order_of_dates_and_shows_progress_and_memories(page, daemon, monkeypatch):
    seen, load = threading.Event(), imports.load
    monkeypatch.setattr(imports, "load", lambda *given, **more: seen.wait(60) and load(*given, **more))
    lines = json.dumps({"content": "I keep bees.", "source_timestamp": "03/04/2024"})
    page.goto(f"{daemon.url}#memory")
    file = {"name": "log.jsonl", "mimeType": "text/plain", "buffer": lines.encode()}
    page.locator("#import-file").set_input_files(file)
    page.get_by_label("3 April").check()
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.get_by_role("progressbar", name="Checking log.jsonl")).to_be_visible()
    seen.set()
    expect(records(page)).to_have_text("I keep bees.")
    assert daemon.read("/timeline")["messages"][0]["source_timestamp"].startswith("2024-04-03")


def test_the_browser_follows_a_chat_in_another_tab(page, daemon):
    page.clock.install()
    page.goto(f"{daemon.url}#memory")
    expect(page.locator("#shelves")).to_contain_text("Nothing is remembered yet")
    daemon.say("My bike is teal.")
    page.clock.fast_forward(4000)
    expect(records(page)).to_have_text(["Noted.", "My bike is teal."])


def test_settings_follow_a_change_made_elsewhere(page, daemon):
    page.goto(f"{daemon.url}#settings")
    expect(page.get_by_role("checkbox", name="Calculator")).not_to_be_checked()
    daemon.set(handlers=["calc"])
    poll(page)
    expect(page.get_by_role("checkbox", name="Calculator")).to_be_checked()


def test_a_model_that_forms_nothing_says_so(page, daemon):
    daemon.say("My bike is teal.")
    daemon.engine.call(lambda worker: setattr(worker, "not_forming", "It is too small.")).result()
    for view in ("memory", "settings"):
        page.goto(f"{daemon.url}#{view}")
        expect(page.locator(f"#{view}").get_by_text("It is too small.")).to_be_visible()


def test_search_shows_only_matches_in_pages(page, daemon):
    store(daemon, [Memory(f"The {kind} hive, day {n}") for n in range(60) for kind in ("north", "south")])
    page.goto(f"{daemon.url}#memory")
    page.get_by_label("Search memory").fill("hives nort")
    expect(page.get_by_role("heading", name="60 matches")).to_be_visible()
    expect(records(page)).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(records(page)).to_have_text([f"The north hive, day {n}" for n in reversed(range(60))])
    page.get_by_label("Search memory").fill("north wasps")
    expect(page.locator("#shelves")).to_contain_text("Nothing has those words")
    page.get_by_role("button", name="Show the closest").click()
    expect(records(page).first).to_contain_text("north")


def test_a_daemon_that_is_gone_is_reported_and_the_message_is_given_back(page, api):
    with running(model=api.model) as daemon:
        open_app(page, daemon)
    begin(page, "Still there?")
    expect(page.get_by_role("alert")).to_contain_text("pagefault does not answer")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Still there?")
    page.get_by_role("button", name="Dismiss").click()
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("alert")).to_contain_text("pagefault does not answer")
