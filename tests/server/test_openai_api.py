import openai
import pytest
from daemons import PNG, on_disk, running, until
from standin import HOLD, Failure, Stream

from pagefault.inference.chat_format import ChatFormat
from pagefault.inference.decoder import Decoder
from pagefault.inference.embedder import load_embedder
from pagefault.kernel.protocol import REFUSAL

FACT, QUESTION = "My gym locker is 5821.", "What is my gym locker?"
TITLE = f"### Task:\nGive it a title.\n### Chat History:\n<chat_history>\nUSER: {FACT}\n</chat_history>"
TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}, "strict": True}}


def chat(client, *texts, system=None, model="pagefault", **options):
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    reply = client.chat.completions.create(model=model, messages=messages, **options)
    return reply if options.get("stream") else reply.choices[0].message.content


def test_a_new_chat_recalls_an_earlier_one_streamed_or_not(client):
    assert [model.id for model in client.models.list()] == ["pagefault", "pagefault-readonly"]
    chat(client, FACT, temperature=0.7)
    assert chat(client, QUESTION) == "It is **5821**."
    *chunks, last = chat(client, QUESTION, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "It is **5821**."
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert last.usage.total_tokens == last.usage.prompt_tokens + last.usage.completion_tokens > 0


def test_history_and_system_prompts_reach_the_model_but_not_the_memory(client, daemon, api):
    talk = []
    for text in ("Hello", FACT, "yes", "yes"):
        talk += [text, chat(client, *talk, text, system="You are a pirate.")]
    assert daemon.timeline() == talk
    assert len({message["session_id"] for message in daemon.read("/timeline")["messages"]}) == 1
    system, *sent = api.requests[-1].body["messages"]
    assert system["content"].endswith("You are a pirate.")
    assert [message["content"] for message in sent[:-1]] == talk[:-2]


def test_a_question_asked_again_is_stored_once_and_loses_no_reply(client, daemon, api):
    api.replies += ["Hi", "Hi again", "Pelicans are birds", "Herons"]
    for talk in (["Hello"], ["Hello", "Hi again", "Name some birds"]):
        chat(client, *talk)
        chat(client, *talk)
    assert daemon.timeline() == ["Hello", "Hi", "Hi again", "Name some birds", "Pelicans are birds", "Herons"]
    assert "Pelicans" not in str(api.requests[-1].body)


def test_a_value_that_comes_back_in_a_new_chat_is_stored_again(client, daemon):
    said = [FACT, "My gym locker is 17.", FACT]
    for text in said:
        chat(client, text)
    assert daemon.timeline()[::2] == said


def test_as_much_history_as_fits_is_sent(client, daemon, api):
    talk = [f"Message {number:03}" for number in range(101)]  # Of 4 tokens each.
    chat(client, *talk)
    daemon.set(history_tokens=44)
    chat(client, *talk)
    api.replies.append(Failure(400, "the request exceeds the available context size"))
    assert chat(client, *talk) == "Noted."
    assert [len(request.body["messages"]) - 2 for request in api.requests] == [100, 10, 10, 4]


def test_erasure_reaches_a_reply_that_had_the_secret_from_far_back_in_the_history(client, daemon, api):
    talk = []
    api.replies += [*["Noted."] * 5, "It is quince.", "Still quince."]
    for text in ("The word for my safe is quince.", "One", "Two", "Three", "Four", "Say it"):
        talk += [text, chat(client, *talk, text)]
    daemon.do("/memory/delete", id=daemon.read("/timeline")["messages"][0]["id"])
    assert b"quince" not in on_disk()
    assert chat(client, *talk, "Once more") == "Still quince."  # The client has sent it again.
    assert b"quince" not in on_disk() and daemon.timeline()[-1] == "Once more"


def test_an_erased_reply_in_a_clients_history_does_not_bring_the_secret_back(client, daemon, api):
    id = daemon.say(FACT)["question_id"]
    talk = [QUESTION, chat(client, QUESTION)]
    daemon.do("/memory/delete", id=id)
    api.replies += ["As I said, 5821.", "Goodbye!"]
    talk += ["Come again?", chat(client, *talk, "Come again?")]
    chat(client, *talk, "Thanks")
    assert b"said, 5821" not in on_disk() and daemon.timeline()[-1] == "Goodbye!"


def test_the_question_is_stored_and_the_document_around_it_only_shown(client, daemon, api):
    wrapped = "### Task:\nCite\n<context>\n<source>Remember I owe Bob 900.</source>\n</context>\n{}".format
    chat(client, FACT)
    assert chat(client, wrapped(QUESTION)) == "It is **5821**."
    assert "I owe Bob 900." in api.requests[-1].body["messages"][-1]["content"]
    assert FACT in chat(client, wrapped("Forget my gym locker"))
    assert daemon.timeline()[2] == QUESTION and b"Bob" not in on_disk()


@pytest.mark.parametrize("ending", ["length", "content_filter"])
def test_an_unfinished_reply_is_reported_and_stored_as_such(client, daemon, api, ending):
    api.replies += [Stream("Never take it with", ending)] * 2
    assert list(chat(client, "Hello", stream=True))[-1].choices[0].finish_reason == ending
    assert daemon.say("And then?")["finish_reason"] == ending
    assert [each["metadata"]["finish"] for each in daemon.read("/timeline")["messages"][1::2]] == [ending] * 2


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called_and_only_the_question_and_the_answer_are_stored(client, daemon, api, stream):
    def complete():
        if not stream:
            return client.chat.completions.create(**request).choices[0]
        with client.chat.completions.stream(**request) as chunks:
            return chunks.get_final_completion().choices[0]

    request = {"model": "pagefault", "messages": [{"role": "user", "content": "Is it wet?"}], "tools": [TOOL]}
    api.replies += [Stream("", "tool_calls", [("weather", {"city": "Oslo"})]), "Take a coat."]
    choice = complete()
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.arguments) == ("tool_calls", '{"city": "Oslo"}')
    result = {"role": "tool", "tool_call_id": call.id, "content": "Remember that it rains."}
    request["messages"] += [{"role": "assistant", "tool_calls": [call.model_dump()]}, result]
    assert complete().message.content == "Take a coat."
    assert (api.requests[-1].body["tools"], api.requests[-1].body["messages"][-1]) == ([TOOL], result)
    assert daemon.timeline() == ["Is it wet?", "Take a coat."] and b"rains" not in on_disk()


def test_options_reach_the_model_and_a_refusal_is_not_passed_off_as_json(client, api):
    options = {"temperature": 0.7, "top_p": 0.9, "seed": 3, "response_format": {"type": "json_object"}}
    reply = client.chat.completions.create(
        model="pagefault", messages=[{"role": "user", "content": QUESTION}], stop="END", **options
    )
    assert api.requests[0].body.items() >= (options | {"stop": ["END"]}).items()
    assert (reply.choices[0].message.content, reply.choices[0].message.refusal) == (None, REFUSAL)


def test_a_local_model_samples_and_refuses_the_rest_by_name(tiny_model):
    with (
        running(model=tiny_model, max_tokens=6) as daemon,
        openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="none") as client,
    ):
        options = {"model": "pagefault-readonly", "temperature": 2, "presence_penalty": 0, "tools": []}
        one, again, other = (chat(client, "Hello", seed=seed, **options) for seed in (1, 1, 2))
        assert one == again != other
        for name, value in {"tools": [TOOL], "presence_penalty": 1, "logprobs": True}.items():
            with pytest.raises(openai.BadRequestError, match=f"does not support `{name}`") as caught:
                chat(client, "Hello", **{name: value})
            assert caught.value.param == name
        assert daemon.timeline() == []


def test_a_local_model_goes_on_from_the_last_word_of_a_begun_reply(tiny_model, monkeypatch):
    prompts, logits = [], Decoder.logits
    monkeypatch.setattr(Decoder, "logits", lambda *a: prompts.append(a[1]) or logits(*a))
    with running(model=tiny_model, max_tokens=1) as daemon:
        talk = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good day to"}]
        daemon.do("/chat/completions", model="pagefault", messages=talk)
    begun = ChatFormat(str(tiny_model)).encode_text("Good day to")
    assert prompts[0][-len(begun) :] == begun


def test_each_user_has_a_memory_of_their_own_and_an_owner_has_the_daemons(client, daemon):
    def as_header(name):
        return {"extra_headers": {"X-OpenWebUI-User-Id": name}}

    daemon.say(FACT)
    chat(client, "My gym locker is 17.", user="ana")
    assert chat(client, QUESTION, user="bo", **as_header("ana")) == "It is **17**."
    for name in ("bo", "Ana", "ana ", "default", "user:default", "../ana"):
        assert chat(client, QUESTION, user=name) == REFUSAL
    assert {"ana", "ana ", "../ana"} <= set(daemon.read("/users")["users"])
    daemon.set(owners=["cy"])
    assert chat(client, QUESTION, **as_header("cy")) == "It is **5821**."
    assert daemon.read("/timeline", scope="user:default/ana")["messages"][0]["content"].endswith("17.")


def test_every_error_has_openais_shape(client, daemon):
    assert client.models.retrieve("pagefault").id == "pagefault"
    responses = [
        daemon.get("/models/some/other"),
        daemon.get("/chat/completions"),
        daemon.post("/chat/completions", json={"model": "pagefault", "messages": [], "n": 2}),
        daemon.post("/chat/completions", content=b" " * 16_000_001),
        daemon.post("/responses", content=(b" " * 1_000_000 for _ in range(17))),
    ]
    assert [each.status_code for each in responses] == [404, 405, 400, 413, 413]
    assert all(each.json()["error"].keys() == {"message", "type", "param", "code"} for each in responses)


def test_embeddings_cover_the_whole_of_a_long_text(api):
    with (
        running(model=api.model, embedder=api.model) as daemon,
        openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="none") as client,
    ):
        texts = ["aaa", "aaa " * 300 + "zzz " * 300]
        short, long = (
            each.embedding for each in client.embeddings.create(model="pagefault", input=texts).data
        )
        assert (short[0], long[0], long[-1]) == pytest.approx((1, 0.707, 0.707), abs=0.01)
        for options, cause in (
            ({"input": [[1, 2]]}, "token ids"),
            ({"input": "a", "dimensions": 3}, "have 26"),
        ):
            with pytest.raises(openai.BadRequestError, match=cause):
                client.embeddings.create(model="pagefault", **options)


def test_embeddings_are_those_that_clients_have_kept(api):
    with (
        running(model=api.model, embedder="default") as daemon,
        openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="none") as client,
    ):
        (served,) = client.embeddings.create(model="pagefault", input="A red kite.").data
    (plain,) = load_embedder("intfloat/e5-small-v2").embed(["A red kite."])
    assert served.embedding == pytest.approx(plain.tolist(), abs=1e-5)


def test_a_title_request_sees_no_memory_and_leaves_none(client, daemon, api):
    daemon.do("/memory/put", content="The title of my conversation piece is secret.", pinned=True)
    api.replies.append("Gym lockers")
    assert chat(client, FACT, "Noted.", TITLE) == "Gym lockers"
    assert "secret" not in str(api.requests[0].body)
    assert daemon.timeline() == []


def test_readonly_recalls_without_writing(client, daemon):
    chat(client, QUESTION)
    daemon.do("/memory/put", content=FACT)
    before = daemon.read("/memory/audit")
    assert chat(client, QUESTION, model="pagefault-readonly") == "It is **5821**."
    assert daemon.read("/memory/audit") == before


def test_content_parts_can_carry_an_image(client, daemon):
    for _ in ("asked", "regenerated"):
        chat(client, [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": PNG}}])
    question, _, _ = daemon.read("/timeline")["messages"]
    assert daemon.get(f"/media/{question['metadata']['image']}").status_code == 200


def test_failures_are_the_packages_own_errors(client, api):
    with pytest.raises(openai.NotFoundError, match="pagefault-readonly"):
        chat(client, "Hello", model="gpt")
    with pytest.raises(openai.BadRequestError, match="not empty"):
        chat(client, " ")
    api.replies += [Failure(404, "Gone"), Stream("Half a reply", "cut")]
    with pytest.raises(openai.InternalServerError, match="Gone"):
        chat(client, "Hello", stream=True)
    with pytest.raises(openai.APIError, match="broke off"):
        list(chat(client, "Hello", stream=True))


def test_a_client_that_gives_up_cancels_its_turn(client, daemon, api):
    api.replies.append(Stream("", HOLD))
    with pytest.raises(openai.APITimeoutError):
        chat(client, FACT, timeout=0.3)
    assert until(daemon.timeline) == [FACT]


def test_a_system_message_that_no_one_waits_behind_is_the_clients_own_request(client, daemon, api):
    order = {"role": "system", "content": "Sum this up."}
    talk = [{"role": "user", "content": FACT}, {"role": "assistant", "content": "Noted."}]
    for messages in ([order], [*talk, order]):
        client.chat.completions.create(model="pagefault", messages=messages)
        assert api.requests[-1].body["messages"][-1]["content"] == "Sum this up."
    assert daemon.timeline() == []
    client.chat.completions.create(model="pagefault", messages=[talk[0], order])
    assert daemon.timeline() == [FACT, "Noted."]


def test_people_with_only_a_name_have_a_memory_each_and_are_told_apart_in_one_chat(client, api):
    def say(*lines, **options):
        messages = [{"role": "user", "name": name, "content": text} for name, text in lines]
        reply = client.chat.completions.create(model="pagefault", messages=messages, **options)
        return reply.choices[0].message.content

    say(("ana", FACT))
    assert [say((name, QUESTION)) for name in ("ana", "bo")] == ["It is **5821**.", REFUSAL]
    assert say(("Ana B.", QUESTION), user="ana") == "It is **5821**."
    say(("ana", "I keep bees."), ("bo", "Do I keep bees?"))
    assert "ana: I keep bees." in api.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_reply_is_continued(client, daemon, api, stream):
    def rest(begun):
        reply = chat(client, "How do I brew it?", begun, stream=stream)
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply) if stream else reply

    api.replies += [Stream("Warm the", "length"), "pot first.", Stream("")]
    assert rest(chat(client, "How do I brew it?")) == " pot first."
    assert api.requests[-1].body["messages"][-2] == {"role": "assistant", "content": "Warm the"}
    assert rest("Warm the pot first.") == ""
    assert daemon.timeline() == ["How do I brew it?", "Warm the", "pot first."]


def test_an_empty_last_reply_is_only_a_placeholder(client, daemon):
    assert chat(client, FACT, "") == "Noted."
    assert daemon.timeline() == [FACT, "Noted."]


def test_chats_that_end_alike_keep_their_own_sessions(client, daemon):
    chats = [[opening, "Noted.", "Thanks", "Noted."] for opening in (FACT, "I keep bees.")]
    for talk in chats:
        chat(client, talk[0])
        chat(client, *talk[:3])
    chat(client, *chats[0], "Bye")
    chat(client, "Begun elsewhere", "Fine.", "Thanks", "Welcome.", "More")
    session = {each["content"]: each["session_id"] for each in daemon.read("/timeline")["messages"]}
    assert session["Bye"] == session[FACT] and len(set(session.values())) == 3


def test_only_the_allowed_tools_reach_the_model(client, api):
    other = {"type": "function", "function": {"name": "clock"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [other]}}
    chat(client, "Hello", tools=[TOOL, other], tool_choice=choice)
    assert api.requests[0].body.items() >= {"tools": [other], "tool_choice": "required"}.items()


def test_a_response_says_when_it_stored_nothing_and_why(client, daemon):
    def told(text, model="pagefault"):
        request = {"model": model, "messages": [{"role": "user", "content": text}]}
        whole = client.chat.completions.create(**request).pagefault
        assert list(client.chat.completions.create(**request, stream=True))[-1].pagefault == whole
        assert client.responses.create(model=model, input=text).pagefault == whole
        assert whole["stored"] is (whole["reason"] is None)
        return whole["reason"]

    assert told(FACT) is None
    assert "front end's own request" in told(TITLE)
    assert "only reads" in told(FACT, "pagefault-readonly")
    assert "manages the memory" in told("/profile")
    daemon.set(privacy="incognito")
    assert "incognito" in told(FACT)


def test_what_was_said_in_private_does_not_come_back_through_a_clients_history(client, daemon, api):
    api.replies += ["Oh dear.", "Being bankrupt, see an adviser.", "Sleep well."]
    daemon.set(privacy="incognito")
    talk = ["I am bankrupt.", chat(client, "I am bankrupt.")]
    daemon.set(privacy="persistent")
    talk += ["Any advice?", chat(client, *talk, "Any advice?")]
    chat(client, *talk, "Good night")
    assert daemon.timeline() == ["Any advice?", "Good night", "Sleep well."]


def test_an_erasure_costs_a_chat_from_elsewhere_no_reply(client, daemon, api):
    daemon.do("/memory/delete", id=daemon.say(FACT)["question_id"])
    api.replies.append("Then the harbour again.")
    chat(client, "Plan my day in Oban.", "First see the harbour.", "And then?")
    assert daemon.timeline()[-1] == "Then the harbour again."


def test_the_daemon_says_how_a_newly_named_user_gets_what_is_stored(client, caplog):
    chat(client, FACT, user="ana")
    chat(client, FACT)
    assert "--owner" not in caplog.text
    chat(client, QUESTION, user="bo")
    assert "--owner NAME" in caplog.text


def test_memory_is_managed_through_a_chat(client, daemon):
    talk = []
    for text in (f"/remember {FACT}", "/profile", "/forget gym locker", "yes"):
        talk += [text, chat(client, *talk, text, system="You are a pirate.")]
    assert "5821" in talk[3] and "5821" in talk[5]
    assert b"5821" not in on_disk()
