import openai
import pytest
from standin import Stream

FACT, QUESTION = "My gym locker is 5821.", "What is my gym locker?"
TOOL = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": False}


@pytest.fixture(params=["whole", "streamed"])
def respond(request, client):
    def streamed(**fields):
        with client.responses.stream(**fields) as stream:
            events = list(stream)
        assert [event.sequence_number for event in events] == list(range(len(events)))
        text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
        assert events[-1].response.status == "failed" or text == events[-1].response.output_text
        return events[-1].response

    create = client.responses.create if request.param == "whole" else streamed
    return lambda input, **fields: create(model="pagefault", input=input, **fields)


def test_it_remembers_for_each_user(respond, api):
    respond(FACT, instructions="Be brief.", user="ana")
    assert api.requests[0].body["messages"][0]["content"].endswith("Be brief.")
    parts = [{"role": "user", "content": [{"type": "input_text", "text": QUESTION}]}]
    assert respond(parts, user="ana").output_text == "It is **5821**."
    assert "5821" not in respond(parts, user="bo").output_text


def test_a_tool_is_called_and_the_chat_goes_on_by_id(respond, daemon, api):
    api.replies += [Stream("", "tool_calls", [("weather", {"city": "Oslo"})]), "Take a coat."]
    asked = respond("Is it wet?", tools=[TOOL])
    (call,) = asked.output
    assert (call.name, call.arguments) == ("weather", '{"city": "Oslo"}')
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
    assert respond([result], tools=[TOOL], previous_response_id=asked.id).output_text == "Take a coat."
    assert [each["role"] for each in api.requests[-1].body["messages"][1:]] == ["user", "assistant", "tool"]
    assert daemon.timeline() == ["Is it wet?", "Take a coat."]


def test_an_earlier_response_is_no_way_to_anothers_chat_or_to_what_was_erased(respond, daemon, api):
    told = respond(FACT)
    with pytest.raises(openai.BadRequestError, match="no longer held"):
        respond(QUESTION, previous_response_id=told.id, user="bo")
    asked = respond("Forget my gym locker", previous_response_id=told.id)
    erased = respond("yes", previous_response_id=asked.id)
    for earlier in (told, erased):
        respond(QUESTION, previous_response_id=earlier.id)
        assert "5821" not in str(api.requests[-1].body)


def test_a_schema_is_passed_on(respond, api):
    api.replies.append('{"locker": 1}')
    schema = {"name": "locker", "schema": {"type": "object"}}
    assert respond("Hello", text={"format": {"type": "json_schema", **schema}}).output_text == '{"locker": 1}'
    assert api.requests[0].body["response_format"] == {"type": "json_schema", "json_schema": schema}


def test_a_cut_reply_is_incomplete(respond, api):
    api.replies.append(Stream("First warm the", "length"))
    response = respond("How do I bake it?", max_output_tokens=16)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_stream_that_breaks_off_fails(client, api):
    api.replies.append(Stream("Half a", "cut"))
    *_, last = client.responses.create(model="pagefault", input="Hello", stream=True)
    assert last.type == "response.failed" and "broke off" in last.response.error.message


@pytest.mark.parametrize("fields", [{"background": True}, {"tools": [{"type": "web_search"}]}])
def test_what_it_cannot_do_is_refused_by_name(client, fields):
    with pytest.raises(openai.BadRequestError) as caught:
        client.responses.create(model="pagefault", input="Hello", **fields)
    assert caught.value.param.startswith(*fields)


def test_earlier_items_may_be_sent_as_references(respond, api):
    api.replies += [Stream("Let me look.", "tool_calls", [("weather", {"city": "Oslo"})]), "Take a coat."]
    said, called = respond("Is it wet?", tools=[TOOL]).output
    items = [
        {"role": "user", "content": "Is it wet?"},
        {"type": "item_reference", "id": said.id},
        {"id": called.id},
        {"type": "function_call_output", "call_id": called.call_id, "output": "Rain"},
    ]
    assert respond(items, tools=[TOOL]).output_text == "Take a coat."
    _, _, reply, result = api.requests[-1].body["messages"]
    assert (reply["content"], reply["tool_calls"][0]["id"]) == ("Let me look.", result["tool_call_id"])
    respond(items, tools=[TOOL], user="bo")  # To him they are unknown, as to anyone after a restart.
    assert [each["role"] for each in api.requests[-1].body["messages"]] == ["system", "user"]


def test_only_the_allowed_tools_reach_the_model(respond, api):
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "clock"}]}
    respond("Hello", tools=[TOOL, TOOL | {"name": "clock"}], tool_choice=choice)
    assert [each["function"]["name"] for each in api.requests[0].body["tools"]] == ["clock"]


@pytest.mark.parametrize("mode", ["paused", "incognito"])
def test_what_was_said_in_private_ends_with_its_mode(respond, daemon, api, mode):
    daemon.set(privacy=mode)
    api.replies.append("So it is 5821.")
    told = respond(FACT)
    assert respond(QUESTION, previous_response_id=told.id).output_text == "It is **5821**."
    for later in ("persistent", mode):
        daemon.set(privacy=later)
        respond("Go on", previous_response_id=told.id)
        respond(
            [{"role": "user", "content": "Hi"}, {"id": told.output[0].id}, {"role": "user", "content": "So?"}]
        )
        assert "5821" not in str([request.body for request in api.requests[-2:]])
