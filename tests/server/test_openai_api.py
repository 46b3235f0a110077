import openai
import pytest
from daemons import PNG, until
from standin import HOLD, Failure, Stream

from pagefault.server.resent import is_chore

FACT, QUESTION = "My gym locker is 5821.", "What is my gym locker?"
TITLE = "Provide a concise, 5-word-or-less title for the conversation, using title case."


@pytest.fixture
def client(daemon):
    with openai.OpenAI(base_url=f"{daemon.url}/v1", api_key="none", max_retries=0) as official:
        yield official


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
    assert [message["content"] for message in sent[:-1]] == talk[-6:-2]


def test_a_regenerated_reply_replaces_the_old_one(client, daemon, api):
    api.replies += ["Hi", "Hi again", "Pelicans", "Herons"]
    for talk in (["Hello"], ["Hello", "Hi again", "Name some birds"]):
        chat(client, *talk)
        chat(client, *talk)
    assert daemon.timeline() == ["Hello", "Hi again", "Name some birds", "Herons"]
    assert "Pelicans" not in str(api.requests[-1].body)


def test_a_title_request_sees_no_memory_and_leaves_none(client, daemon, api):
    daemon.do("/memory/put", content="The title of my conversation piece is secret.", pinned=True)
    api.replies.append("Gym lockers")
    assert chat(client, FACT, "Noted.", TITLE) == "Gym lockers"
    assert "secret" not in str(api.requests[0].body)
    assert daemon.timeline() == []


@pytest.mark.parametrize(
    ("system", "text", "chore"),
    [
        ("", "### Task:\nGenerate 1-3 broad tags categorizing the main themes", True),
        ("", "Based on the chat history, give this conversation a title.", True),
        ("", "Summarize this conversation in 10 words or less.", True),
        ("", "Suggest 3 follow-up questions for the above conversation", True),
        ("Generate a short title summarizing this question.", FACT, True),
        ("", "Suggest a title for my novel about bees.", False),
        ("", "My job title is surveyor, as I said in our conversation.", False),
        ("You write well. Address people by their title.", FACT, False),
    ],
)
def test_a_clients_own_requests_are_told_from_a_persons(system, text, chore):
    assert is_chore(system, text) is chore


def test_readonly_recalls_without_writing(client, daemon):
    chat(client, QUESTION)
    daemon.do("/memory/put", content=FACT)
    before = daemon.read("/memory/audit")
    assert chat(client, QUESTION, model="pagefault-readonly") == "It is **5821**."
    assert daemon.read("/memory/audit") == before


def test_content_parts_can_carry_an_image(client, daemon):
    for _ in ("asked", "regenerated"):
        chat(client, [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": PNG}}])
    question, _ = daemon.read("/timeline")["messages"]
    assert daemon.get(f"/media/{question['metadata']['image']}").status_code == 200


def test_failures_are_the_packages_own_errors(client, api):
    with pytest.raises(openai.NotFoundError, match="pagefault-readonly"):
        chat(client, "Hello", model="gpt")
    with pytest.raises(openai.BadRequestError, match="last message"):
        chat(client, "Hello", "Hi")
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
