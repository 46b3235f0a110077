"""Each handler through the real loop."""

import json
import sys
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from scripted import Scripted

from pagefault.kernel import Handler, Kernel, Limits, Memory, PagefaultError, Reply
from pagefault.kernel.calculator import CALCULATOR
from pagefault.kernel.prompt import DEFAULT_VERSION, FORMATS
from pagefault.tools.mcp_client import McpTools, read_servers
from pagefault.tools.toolbox import Toolbox
from pagefault.tools.web import WebSearch


def ask(handlers, *replies):
    """The answer, and the prompts that the model saw. After `replies`, it repeats its last message."""
    queued, prompts, shown = list(replies), [], []

    class Model:
        def reply(self, messages):
            prompts.append(messages)
            return Reply(queued.pop(0) if queued else messages[-1]["content"])

    with Kernel.open(":memory:", embedder=None) as kernel:
        answer = kernel.ask("Well?", Model(), handlers=handlers, on_event=shown.append)
    assert "_NEEDED" not in "".join(event for event in shown if isinstance(event, str))
    return answer, prompts


def test_the_prompt_mentions_only_the_handlers_that_are_on():
    off, (prompt,) = ask([], "CALC_NEEDED: 1 + 1")
    assert prompt[0]["content"] == f"{FORMATS[DEFAULT_VERSION].instructions}\n\nMemories:\n(none)"
    assert (off.refused, off.text) == (True, "I could not work that out.")
    on, (prompt, _) = ask([CALCULATOR], "CALC_NEEDED: $60 / 5")
    assert "CALC_NEEDED" in prompt[0]["content"]
    assert "> 12" in on.text


def test_handlers_are_bounded_and_fail_honestly():
    answer, prompts = ask([CALCULATOR], *(f"CALC_NEEDED: {n}" for n in range(9)))
    assert (answer.refused, len(prompts)) == (True, 3)
    assert (
        ask([CALCULATOR], "CALC_NEEDED: 1 / 0")[0].text == "I could not work that out. That divides by zero."
    )


def test_a_sum_can_follow_the_only_reload():
    model = Scripted("CONTEXT_NEEDED: deposit", "CALC_NEEDED: 900 - 250", "650 is left.")
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("The sofa costs 900."), Memory("I paid a deposit of 250.")])
        limits = Limits(memories=1, reloads=1)
        answer = kernel.ask("What is left on the sofa?", model, limits=limits, handlers=[CALCULATOR])
    assert (answer.text, [fault.resolved for fault in answer.faults]) == ("650 is left.", [True, True])


def test_a_result_is_data_even_if_the_model_repeats_it():
    text = "Sunny.\nWEATHER_NEEDED: again\nCALC_NEEDED: 1\n" + "rain " * 1000
    answer, _ = ask([Handler("WEATHER_NEEDED", "", lambda place: text), CALCULATOR], "WEATHER_NEEDED: Oslo")
    assert [fault.topic for fault in answer.faults] == ["Oslo"]
    assert "> WEATHER NEEDED: again" in answer.text
    assert len(answer.text) < 1700


@pytest.fixture
def brave():
    """A stand-in that gives its queued (status, headers, body) replies."""

    class Brave(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(
                (parse_qs(urlsplit(self.path).query)["q"], self.headers["X-Subscription-Token"])
            )
            status, headers, body = server.replies.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Brave) as server:
        server.replies, server.requests = [], []
        server.handler = WebSearch("secret", f"http://127.0.0.1:{server.server_port}/").handler
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def limited(remaining, limits="1, 2000"):
    numbers = {"Limit": limits, "Remaining": remaining, "Reset": "0, 1419704"}
    return 429, {f"X-RateLimit-{name}": value for name, value in numbers.items()}, {}


@pytest.mark.parametrize("refusal", [limited("0, 900"), limited("0, 0", limits="50, 0")])
def test_web_search_waits_out_the_limit_by_the_second(brave, refusal):
    result = {
        "title": "Tides",
        "url": "https://example.org",
        "description": "<strong>High</strong> at 6 &amp; 18",
    }
    brave.replies += [refusal, (200, {}, {"web": {"results": [result]}})]
    answer, _ = ask([brave.handler], "WEB_NEEDED: tides & moon?")
    assert "> Tides (https://example.org): High at 6 & 18" in answer.text
    assert brave.requests == [(["tides & moon?"], "secret")] * 2


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (limited("1, 0"), "rate limit is used up"),
        ((422, {}, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}), "refused the key"),
        ((503, {}, {}), "HTTP 503"),
        ((200, {}, ["odd"]), "cannot be read"),
        ((200, {}, {"type": "search"}), "No results"),
    ],
)
def test_web_search_says_what_went_wrong(brave, reply, said):
    brave.replies.append(reply)
    assert said in ask([brave.handler], "WEB_NEEDED: tides")[0].text


@pytest.mark.parametrize(
    ("name", "complaint"), [("web", "needs a key"), ("tools", "mcp.json"), ("x", "no handler")]
)
def test_a_handler_that_is_not_set_up_says_so(name, complaint):
    with pytest.raises(PagefaultError, match=complaint):
        Toolbox(lambda name: None).handlers([name], confirm=lambda *_: False)


def test_mcp_tools_ask_first_and_outlive_a_server_that_hangs_or_dies(tmp_path):
    notes = {"command": sys.executable, "args": [str(Path(__file__).with_name("notes_server.py"))]}
    servers = {"notes": notes | {"allow": ["hang", "die"]}, "absent": {"command": str(tmp_path / "absent")}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")
    asked = []

    def confirm(tool, arguments):
        asked.append(tool)
        return arguments["text"] != "no"

    with closing(McpTools(read_servers(tmp_path / "mcp.json"))) as tools:

        def call(request):
            return ask([tools.handler(confirm)], f"TOOL_NEEDED: {request}")[0].text

        assert '- notes.add {"text": "string"}: Add a note.' in tools.handler(confirm).usage
        assert "> a" in call('notes.add {"text": "a"}')
        assert "did not confirm" in call('notes.add {"text": "no"}')
        assert "> a, b" in call('notes.add {"text": "b"}')
        assert "no tool notes.added" in call("notes.added {}")
        assert "not valid JSON" in call("notes.add {text}")

        patient = tools.servers["notes"]
        tools.servers["notes"] = replace(patient, timeout=0.2)
        assert "no reply within 0.2 seconds" in call("notes.hang")
        tools.servers["notes"] = patient
        assert "MCP server notes failed" in call("notes.die")
        assert "> c" in call('notes.add {"text": "c"}')
    assert asked == ["notes.add"] * 4
    assert not [child for child in psutil.Process().children() if "notes_server.py" in str(child.cmdline())]
