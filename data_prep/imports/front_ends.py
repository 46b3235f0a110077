"""One conversation of a LibreChat or Open WebUI export."""

import re
from collections.abc import Iterator
from typing import Any

from .items import NOT_SHOWN, Item, Skip
from .markup import strip_citations
from .threads import Json, Thread, left_out, shown_thread
from .times import DateOrder
from .vendors import role_of, text_of

_FAILED = Skip("error message", by_design=True)
_ESCAPED_MARKER = re.compile(r"\\u(e20[0-4])")  # Models write LibreChat's citation markers out in full.


def is_librechat(record: Json) -> bool:
    messages = record.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else None
    return "messagestree" in record or (isinstance(first, dict) and "isCreatedByUser" in first)


def is_open_webui(record: Json) -> bool:
    """Older exports have the chat itself, and newer ones wrap it."""
    chat = record.get("chat", record)
    return isinstance(chat, dict) and isinstance(chat.get("history"), dict) and "messages" in chat["history"]


def owner_of(record: Json) -> str | None:
    """Whose Open WebUI chat this is. An administrator can export everyone's at once."""
    user = str(record.get("user_id") or "")
    return user if user and not user.startswith("shared-") else None


def read_librechat(conversation: Json, order: DateOrder | None) -> Iterator[Item]:
    messages: dict[str, Json] = {}
    parents: dict[str, str | None] = {}
    for message in _flattened(conversation.get("messagestree") or conversation.get("messages") or []):
        id = message.get("messageId") or str(len(messages))
        parents[id] = message.get("parentMessageId") or next(reversed(messages), None)
        messages[id] = message
    session = Thread("librechat", conversation.get("conversationid"), order)
    thread = shown_thread(parents, None, lambda id: messages[id].get("createdAt"), order)
    yield from left_out(len(messages), len(thread))
    for id in thread:
        message = messages[id]
        role = "user" if message.get("isCreatedByUser") else "assistant"
        text = text_of(message.get("content")) or text_of(message.get("text"))
        if role == "assistant":
            text = strip_citations(_ESCAPED_MARKER.sub(lambda code: chr(int(code[1], 16)), text))
        yield _FAILED if message.get("error") else session.message(id, role, text, message.get("createdAt"))


def read_open_webui(record: Json, order: DateOrder | None) -> Iterator[Item]:
    history = record.get("chat", record)["history"]
    messages = {id: message for id, message in (history["messages"] or {}).items() if message}
    parents = {id: message.get("parentId") for id, message in messages.items()}
    session = Thread(
        "open-webui", record.get("id"), order, record.get("created_at") or record.get("timestamp")
    )
    thread = shown_thread(parents, history.get("currentId"), lambda id: messages[id].get("timestamp"), order)
    yield from left_out(len(messages), len(thread))
    for id in thread:
        message = messages[id]
        # Newer versions keep a reply as the output items of OpenAI's Responses API.
        output = [
            item.get("content") for item in message.get("output") or () if item.get("type") == "message"
        ]
        text = text_of(output) or text_of(message.get("content"))
        role = role_of(message.get("role"))
        yield session.message(id, role, text, message.get("timestamp")) if role else NOT_SHOWN


def _flattened(messages: list[Any]) -> Iterator[Json]:
    """Parents first. A recursive export nests as deep as the chat is long, so this must not recurse."""
    stack = messages[::-1]
    while stack:
        if message := stack.pop():
            yield message
            stack += reversed(message.get("children") or ())
