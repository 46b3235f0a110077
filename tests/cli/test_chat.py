"""`chat`, `ask` and `serve`, alone and together."""

import json
import socket
from dataclasses import asdict

import pytest
from daemons import on_disk, spawned, until
from standin import Failure, StandIn, Stream
from typer.testing import CliRunner

from pagefault.cli import chat
from pagefault.cli.app import app
from pagefault.kernel import PagefaultError
from pagefault.kernel.files import write_json
from pagefault.kernel.store import Store
from pagefault.server.client import Daemon, address_file, find_daemon

FACT, QUESTION = "My gym locker is 5821.", "What is my gym locker?"


@pytest.fixture
def api():
    with StandIn() as standin:
        yield standin


def run(*arguments, lines=()):
    given = "".join(f"{line}\n" for line in lines)
    return CliRunner().invoke(app, [*arguments, "--embedder", "none"], input=given, catch_exceptions=False)


def stored(home, scope="user:default", **filters):
    with Store(home / "memory.db", scope) as store:
        return [memory.content for memory in store.memories(**filters)]


def test_chat_remembers_and_ask_stores_nothing(api, pagefault_home):
    run("chat", "--model", api.model, "--no-form", lines=[FACT])
    answer = json.loads(run("ask", QUESTION, "--model", api.model, "--json").stdout)
    assert (answer["text"], answer["refused"]) == ("It is **5821**.", False)
    assert stored(pagefault_home) == [FACT, "Noted."]


def test_chat_outlives_a_failed_turn_explains_itself_and_prints_no_escape_codes(api):
    api.replies += [Failure(404, "Gone"), "CONTEXT_NEEDED: locker", "\x1b[2JHello"]
    done = run(
        "chat", "--model", api.model, "--no-form", lines=[FACT, "Pool?", "/why", "Hi", "/quit", "Unread"]
    )
    assert all(text in done.stderr for text in ("Gone", "fault on “locker”", "Fault on “locker”"))
    assert all(each["content"] in done.stderr for each in api.requests[1].body["messages"])
    assert "of at most 30 memories" in done.stderr and "No fault threshold" in done.stderr
    assert "Hello" in done.stdout and "\x1b" not in done.stdout and "CONTEXT" not in done.stdout
    assert len(api.requests) == 3


def test_chat_shows_an_answers_source_and_takes_a_correction(api, pagefault_home):
    api.replies += ["Noted.", "It is 5821."]
    lines = ["/right", FACT, "What is my gym locker?", "/wrong", "/wrong  7730"]
    done = run("chat", "--model", api.model, "--no-form", lines=lines)
    for said in ("no stored reply", f"“{FACT}”", "Say what the right answer is", "Kept as a memory"):
        assert said in done.stderr
    assert "What is my gym locker? The right answer is: 7730" in stored(pagefault_home, type="message")


def test_chat_forms_memories_while_it_waits_for_the_next_line(api, pagefault_home, monkeypatch):
    def lines():
        yield "I live in Porto."
        yield until(lambda: stored(pagefault_home, type="identity")) and "/quit"

    api.replies += ["Hello!", "identity | home | Porto"]
    monkeypatch.setattr(chat, "_read_line", lines().__next__)
    run("chat", "--model", api.model)
    assert stored(pagefault_home, type="identity") == ["My home: Porto"]


def test_chat_can_be_paused_and_names_a_bad_option(api):
    run("chat", "--model", api.model, "--privacy", "paused", lines=[FACT])
    assert b"is 5821" not in on_disk()
    with pytest.raises(PagefaultError, match=r"privacy: .*incognito"):
        run("chat", "--privacy", "secret")


def test_chat_saves_its_cache_and_ask_does_not(tiny_model, pagefault_home):
    options = ("--model", tiny_model, "--max-tokens", "2")
    run("ask", QUESTION, *options)
    assert not (pagefault_home / "memory.db.kv").exists()
    run("chat", *options, "--no-form", lines=[FACT])
    assert len(list((pagefault_home / "memory.db.kv").iterdir())) == 1


def test_chat_and_ask_use_the_daemon_which_saves_its_cache_on_sigterm(
    api, tiny_model, pagefault_home, monkeypatch
):
    monkeypatch.setenv("PAGEFAULT_TOKEN", "0123456789abcdef")
    with spawned("--model", api.model) as (process, daemon):
        assert daemon.url in run("chat", "--scope", "user:b", "--no-form", lines=[FACT]).stderr
        assert run("ask", QUESTION, "--scope", "user:b").stdout == "It is **5821**.\n"
        assert stored(pagefault_home, "user:b") == [FACT, "Noted."]
        elsewhere = run("ask", QUESTION, "--model", api.model, "--db", str(pagefault_home / "other.db"))
        assert "another store" in elsewhere.stderr

        run("chat", "--model", tiny_model, "--max-tokens", "2", "--no-form", lines=["Hello"])
        assert find_daemon().status()["loaded"]["model"] == tiny_model
        assert address_file().stat().st_mode & 0o077 == 0
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert len(list((pagefault_home / "memory.db.kv").iterdir())) == 1
    assert not address_file().exists()


def test_a_dead_daemons_address_is_not_trusted(api, pagefault_home):
    write_json(address_file(), asdict(Daemon("127.0.0.1", api.server.server_port, str(pagefault_home))))
    (pagefault_home / "daemon.lock").touch()
    assert find_daemon() is None


def test_serve_names_what_is_in_its_way(pagefault_home):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(PagefaultError, match="another --port"),
    ):
        run("serve", "--port", str(taken.getsockname()[1]))
    write_json(pagefault_home / "settings.json", {"privacy": "of course"})
    with pytest.raises(PagefaultError, match=r"settings\.json: privacy"):
        run("serve", "--port", "0")


def test_chat_forgets_on_a_yes_and_ask_says_that_it_cannot(api, pagefault_home):
    options, request = ("--model", api.model), "Forget my gym locker"
    run("chat", *options, "--no-form", lines=[FACT])
    assert "nothing is erased" in run("ask", request, *options).stderr
    run("chat", *options, "--no-form", lines=["yes", request])
    assert FACT in stored(pagefault_home)
    done = run("chat", *options, "--no-form", lines=["/forget my gym locker", "/why", "yes"])
    assert FACT in done.stdout and "Erased for good" in done.stdout
    assert b"is 5821" not in on_disk()


def test_a_cut_reply_is_pointed_out(api):
    api.replies.append(Stream("Never take it with", "length"))
    assert "cut at the token limit" in run("ask", "How do I take it?", "--model", api.model).stderr
