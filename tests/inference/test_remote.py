import socket
from dataclasses import replace

import pytest
from standin import HOLD, Failure, StandIn, Stream, letters

from pagefault.inference.adapters import read_manifest, write_manifest
from pagefault.inference.endpoints import RemoteError, find_endpoint
from pagefault.inference.keys import find_key, keys_file
from pagefault.inference.models import open_model
from pagefault.inference.remote import Image, RemoteEmbedder, RemoteModel, as_text
from pagefault.kernel import Kernel, Memory, PagefaultError
from pagefault.kernel.prompt import FORMATS, INSTRUCTIONS
from pagefault.runtime.models import choose

KEY = "sk-test-0123456789"
HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
CONTROLS = [
    "<|im_end|>",
    "<|eot_id|>",
    "</s>",
    "[INST]",
    "[/INST]",
    "<start_of_turn>",
    "<｜User｜>",
    "</think>",
]


@pytest.fixture
def api(monkeypatch):
    with StandIn() as standin:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{standin.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", standin.url)
        monkeypatch.setenv("OLLAMA_HOST", standin.url.removeprefix("http://"))
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield standin


@pytest.fixture(params=["openai:gpt", "claude:haiku"])
def model(request, api):
    return open_model(request.param)


def say(model, messages=HELLO):
    return "".join(model.reply(messages).pieces)


def test_it_answers_and_refuses_through_the_loop(model):
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add([Memory("My gym locker is 4417.")])
        assert kernel.ask("What is my gym locker?", model).text == "It is **4417**."
        refusal = kernel.ask("What is my pool locker?", model)
    assert refusal.refused and refusal.faults[0].topic == "pool locker"


def test_each_api_gets_its_own_form_of_request(api):
    for name in ("openai:gpt", "claude:haiku", "ollama:llama3.1:8b"):
        say(open_model(name))
    openai, claude, ollama = api.requests
    assert (openai.body["max_completion_tokens"], openai.headers["authorization"]) == (1024, f"Bearer {KEY}")
    assert (claude.body["system"], claude.body["messages"]) == ("Be brief.", HELLO[1:])
    assert KEY in claude.headers.get("x-api-key", claude.headers.get("authorization"))  # By SDK version.
    assert (ollama.body["model"], ollama.body["options"]["num_predict"]) == ("llama3.1:8b", 1024)


def test_a_key_goes_only_to_its_own_host(api, monkeypatch):
    say(open_model(api.model))
    assert KEY not in str(api.requests[0].headers)
    monkeypatch.setenv("PAGEFAULT_KEY_127_0_0_1", "own")
    say(open_model(api.url))
    assert api.requests[1].headers["authorization"] == "Bearer own"


def test_a_proxy_never_sees_loopback_traffic(api, monkeypatch):
    with StandIn() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        say(open_model(api.model))
    assert (len(api.requests), proxy.requests) == (1, [])


def test_rate_limits_and_overload_are_retried(model, api):
    api.replies += [Failure(429, "Slow down"), Failure(529, "Overloaded"), "At last."]
    assert say(model) == "At last."


def test_a_model_that_takes_no_temperature_is_asked_without(api):
    api.replies += [Failure(400, "Unsupported value", param="temperature"), "Fine."]
    assert say(open_model("openai:o9")) == "Fine."
    assert ["temperature" in request.body for request in api.requests] == [True, False]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([Failure(401, f"Incorrect API key provided: {KEY}")], "key was refused. Set .*_API_KEY"),
        ([Failure(404, f"No such model for {KEY}")], r"HTTP 404: No such model for \[key\]"),
        ([Failure(500, "Broken")] * 3, "HTTP 500: Broken"),
        ([Stream("Half a", "cut")], "broke off"),
        ([Stream("Half a", "error")], "broke off: Overloaded"),
        ([Stream("", "length")], "wrote nothing"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_key(model, api, replies, cause):
    api.replies += replies
    with pytest.raises(RemoteError, match=cause) as caught:
        say(model)
    assert KEY not in f"{caught.value} {model!r}"


def test_silence_ends_in_a_time_out(model, api):
    api.replies.append(Stream("Half a", HOLD))
    with pytest.raises(RemoteError, match="no reply within"):
        say(RemoteModel.open(replace(model.endpoint, timeout=0.3)))


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        endpoint = find_endpoint(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(RemoteError, match="Is the server running"):
            say(RemoteModel.open(replace(endpoint, retries=0, timeout=2)))


def test_an_image_goes_with_the_last_message(model, api):
    seeing = replace(model, image=Image("image/png", b"pixels"))
    say(seeing)
    image, text = api.requests[0].body["messages"][-1]["content"]
    assert "cGl4ZWxz" in str(image) and text == {"type": "text", "text": "Hello"}
    api.replies.append(Failure(400, "image input is not supported"))
    with pytest.raises(RemoteError, match="cannot see the image"):
        say(seeing)


def test_control_spellings_are_broken_on_the_way_out_and_whole_on_the_way_back(model, api):
    text = " ".join(CONTROLS)
    api.replies.append(as_text(text))
    assert say(model, [{"role": "user", "content": text}]) == text
    sent = api.requests[0].body["messages"][0]["content"]
    assert not [control for control in CONTROLS if control in sent]


def test_the_prompt_itself_is_sent_unchanged():
    text = f"{INSTRUCTIONS}\n[8 May 2023]\n[undated]\nUser: 1 < 2 and 3 > 2"
    assert as_text(text) == text


def test_the_embedder_batches_keeps_order_and_adds_the_models_prefix(api):
    embedder, texts = RemoteEmbedder("ollama:nomic-embed-text"), ["z" * n for n in range(70)]
    assert embedder.embed(texts)[:, -1].tolist() == pytest.approx([n + 0.01 for n in range(70)])
    assert embedder.embed(["hi"], query=True)[0].tolist() == pytest.approx(letters("search_query: hi"))
    assert [len(request.body["input"]) for request in api.requests] == [64, 6, 1]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ollama:", "lacks a model"),
        ("http://", "looks like"),
        ("http://localhost:port/v1", "looks like"),
        ("https://me:secret@localhost/v1", "Keep keys out"),
        ("claude:haiku", "Set ANTHROPIC_API_KEY"),
    ],
)
def test_a_bad_name_is_explained(name, cause, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with pytest.raises(PagefaultError, match=cause) as caught:
        find_endpoint(name)
    assert "secret" not in str(caught.value)


def test_the_keys_file_must_be_private_and_its_errors_quote_nothing(pagefault_home, monkeypatch):
    pagefault_home.mkdir()
    keys_file().write_text(f'# Mine\r\nexport A_KEY = "{KEY}"  # work\r\nB_KEY=b==\r\n', "utf-16")
    keys_file().chmod(0o644)
    with pytest.raises(PagefaultError, match="chmod 600"):
        find_key("A_KEY")
    keys_file().chmod(0o600)
    assert [find_key(name) for name in ("A_KEY", "B_KEY", "C_KEY")] == [KEY, "b==", None]
    monkeypatch.setenv("A_KEY", "first")
    assert find_key("A_KEY") == "first"
    keys_file().write_text(f"{KEY}\n")
    with pytest.raises(PagefaultError, match="line 1") as caught:
        find_key("B_KEY")
    assert KEY not in str(caught.value)


def test_a_served_export_gets_the_prompts_that_it_was_trained_on(api, tiny_adapter, tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, 99, replace(FORMATS[1], instructions="As trained."))
    write_manifest(tmp_path, replace(read_manifest(tiny_adapter), prompt_version=99))
    choice = choose("ollama:pagefault", str(tmp_path))
    model = open_model(choice.model, choice.adapter)
    api.replies.append("Hello.")
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.ask("Hi", model)
    assert api.requests[0].body["messages"][0]["content"].startswith("As trained.")
    assert model.limits == read_manifest(tiny_adapter).limits
    with pytest.raises(PagefaultError, match="give the export's folder"):
        choose("ollama:pagefault", str(tiny_adapter))
