import pytest

from pagefault.runtime.background import is_background_task

FACT = "My gym locker is 5821."
CHAT = f"User: {FACT}\nAssistant: Noted."


@pytest.mark.parametrize(
    ("system", "text", "expected"),
    [
        ("", "### Task:\nGenerate 1-3 broad tags categorizing the main themes", True),
        ("", "Based on the chat history, give this conversation a title.", True),
        ("", "Summarize this conversation in 10 words or less.", True),
        ("", "Suggest 3 follow-up questions for the above conversation", True),
        ("Generate a short title summarizing this question.", FACT, True),
        ("Answer with a heading for this conversation: a title of three words.", CHAT, True),
        ("You label support chats. Output topics as a JSON list.", CHAT, True),
        ("Reply with a title for the following conversation.", FACT, True),
        ("Turn the user's message into a four-word title.", FACT, True),
        ("Available Tools: []\nChoose the right one.", "Query: hello", True),
        ("", f"### Task:\nDescribe a picture.\n<chat_history>\n{CHAT}\n</chat_history>", True),
        ("", "Given the following conversation, rephrase the last line as a standalone question.", True),
        ("", "### Task:\nFix my bicycle's brakes.", False),
        ("You write titles and outlines for blog posts.", FACT, False),
        ("You are kind. When asked, suggest a title for the conversation.", FACT, False),
        ("End each reply so: suggest follow-up questions for the conversation.", FACT, False),
        ("You are a friendly coach.", CHAT, False),
        ("", "Suggest a title for my novel about bees.", False),
        ("", "My job title is surveyor, as I said in our conversation.", False),
        ("You write well. Address people by their title.", FACT, False),
    ],
)
def test_a_clients_own_requests_are_told_from_a_persons(system, text, expected):
    assert is_background_task(system, text) is expected
