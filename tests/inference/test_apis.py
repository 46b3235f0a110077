"""Options, tools and endings, in each vendor's words."""

import json
from collections import deque
from dataclasses import replace

import pytest
from inference.test_remote import HELLO, api, say  # noqa: F401  (A fixture.)
from standin import Failure, Stream

from pagefault.inference.endpoints import PromptTooLong, RemoteError
from pagefault.inference.models import open_model
from pagefault.inference.options import Unsupported, check_options
from pagefault.kernel.errors import EmptyReply
from pagefault.kernel.loop import Finish, ToolCall

pytestmark = pytest.mark.usefixtures("api")

VENDORS = ["openai:gpt", "claude:haiku", "ollama:qwen"]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
CALLED = [
    *HELLO,
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "Rain", "tool_call_id": "c"},
]


@pytest.fixture
def server(request):
    return request.getfixturevalue("api")


def finish(name):
    reply = open_model(name).reply(HELLO)
    return "".join(reply.pieces), reply.finish()


def test_options_and_tool_messages_are_passed_on(server):
    options = {"temperature": 0.7, "top_p": 0.5, "stop": ["END"], "tools": [TOOL], "response_format": FORMAT}
    for name in VENDORS:
        say(replace(open_model(name), options=options), CALLED)
    openai, claude, ollama = (request.body for request in server.requests)
    assert openai.items() >= options.items() and openai["messages"] == CALLED

    assert (claude["temperature"], claude["top_p"], claude["stop_sequences"]) == (0.7, 0.5, ["END"])
    assert claude["tools"] == [{"name": "weather", "input_schema": SCHEMA}]
    assert claude["output_config"] == {"format": {"type": "json_schema", "schema": SCHEMA}}
    assert [message["content"] for message in claude["messages"][1:]] == [
        [{"type": "tool_use", "id": "c", "name": "weather", "input": {"city": "Oslo"}}],
        [{"type": "tool_result", "tool_use_id": "c", "content": "Rain"}],
    ]

    assert [ollama["options"][name] for name in ("temperature", "top_p", "stop")] == [0.7, 0.5, ["END"]]
    assert (ollama["tools"], ollama["format"]) == ([TOOL], SCHEMA)
    assert ollama["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"city": "Oslo"}
    assert ollama["messages"][3]["tool_name"] == "weather"


@pytest.mark.parametrize("name", VENDORS)
def test_tool_calls_come_back_whole(server, name):
    server.replies.append(Stream("", calls=[("weather", {"city": city}) for city in ("Oslo", "Bern")]))
    calls = [ToolCall(f"call{n}", "weather", json.dumps({"city": c})) for n, c in enumerate(["Oslo", "Bern"])]
    assert finish(name) == ("", Finish("tool_calls", tuple(calls)))


@pytest.mark.parametrize(
    ("name", "ending", "reason"),
    [
        ("openai:gpt", "length", "length"),
        ("openai:gpt", "content_filter", "content_filter"),
        ("claude:haiku", "stop_sequence", "stop"),
        ("claude:haiku", "max_tokens", "length"),
        ("claude:haiku", "model_context_window_exceeded", "length"),
        ("claude:haiku", "refusal", "content_filter"),
        ("ollama:qwen", "length", "length"),
    ],
)
def test_a_reply_says_how_it_ended(server, name, ending, reason):
    server.replies.append(Stream("Half a", ending))
    assert finish(name) == ("Half a", Finish(reason))


@pytest.mark.parametrize("name", VENDORS)
@pytest.mark.parametrize("ending", ["abort", "cut", "error"])
def test_any_other_ending_is_an_error(server, name, ending):
    server.replies.append(Stream("Half a", ending))
    with pytest.raises(RemoteError, match="broke off"):
        finish(name)


def test_an_empty_refusal_is_not_blamed_on_the_limit(server):
    server.replies.append(Stream("", "refusal"))
    with pytest.raises(EmptyReply, match=r"declined to reply \(refusal\)\.$"):
        finish("claude:haiku")


def test_a_prompt_that_is_too_long_is_told_from_other_failures(server):
    server.replies.append(Failure(400, "prompt is too long: 210000 tokens"))
    with pytest.raises(PromptTooLong):
        finish("claude:haiku")


def test_claude_does_not_think_or_else_gets_room_for_it(server):
    server.replies += [Failure(400, '"thinking.type.disabled" is not supported for this model'), "Fine."]
    assert finish("claude:opus")[0] == "Fine."
    sent = [(request.body.get("thinking"), request.body["max_tokens"]) for request in server.requests]
    assert sent == [({"type": "disabled"}, 1024), (None, 17_024)]


def test_ollama_gets_a_context_that_holds_the_prompt_and_does_not_think(server):
    for text in ("Hello", "word " * 8000, "Hello"):
        say(open_model("ollama:qwen"), [{"role": "user", "content": text}])
    say(open_model("ollama:gpt-oss:20b"))
    bodies = [request.body for request in server.requests]
    assert [body["options"]["num_ctx"] for body in bodies[:3]] == [8192, 16_384, 16_384]
    assert [body["think"] for body in bodies] == [False, False, False, "low"]


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("claude:haiku", "seed", 1),
        ("claude:haiku", "response_format", {"type": "json_object"}),
        ("ollama:qwen", "tool_choice", "required"),
        ("some/local-model", "tools", [TOOL]),
    ],
)
def test_what_a_model_cannot_do_is_refused_by_name(name, option, value):
    with pytest.raises(Unsupported, match=f"{name} does not support `{option}`"):
        check_options(name, {"temperature": 1, option: value})


@pytest.mark.parametrize("name", ["claude:opus", "openai:o9"])
def test_sampling_that_a_model_refuses_is_left_out(server, name):
    server.replies += [Failure(400, "`temperature` is deprecated for this model."), "Fine."]
    assert say(replace(open_model(name), options={"temperature": 0.7, "top_p": 0.9})) == "Fine."
    assert not server.requests[-1].body.keys() & {"temperature", "top_p"}


@pytest.mark.parametrize(
    ("effort", "claude", "ollama"),
    [
        ("none", ["low", None], [False]),
        ("minimal", ["low", None], ["low", True, False]),
        ("medium", ["medium", None], ["medium", True, False]),
        ("xhigh", ["xhigh", "high", None], ["high", True, False]),
        ("max", ["max", "high", None], ["max", "high", True, False]),
    ],
)
def test_an_effort_is_put_in_the_servers_words_and_lowered_until_it_is_taken(server, effort, claude, ollama):
    def bodies(name, complaint):
        server.requests.clear()
        server.replies = deque([Failure(400, complaint)] * 9)
        with pytest.raises(RemoteError, match=complaint):
            say(replace(open_model(name), options={"reasoning_effort": effort}))
        return [request.body for request in server.requests]

    sent = bodies("claude:opus", "This model does not support that effort")
    assert [body.get("output_config", {}).get("effort") for body in sent] == claude
    assert [body["think"] for body in bodies("ollama:qwen", "invalid think value")] == ollama


def test_only_ollama_is_sent_a_chat_that_ends_with_its_own_words(server):
    for name in VENDORS:
        say(open_model(name), [*HELLO, {"role": "assistant", "content": "Good"}])
    assert [request.body["messages"][-1]["role"] for request in server.requests] == [
        "user",
        "user",
        "assistant",
    ]
