"""One conversation of a ChatGPT or Claude data export."""

from collections.abc import Iterator
from typing import Any

from ...kernel.store.rows import fold
from .items import NOT_SHOWN, Item, Skip
from .markup import strip_citations
from .threads import Json, Thread, left_out, shown_thread
from .times import DateOrder

_ROLES = dict.fromkeys(("user", "human"), "user")
_ROLES |= dict.fromkeys(("assistant", "ai", "bot", "gpt", "model"), "assistant")
_HIDING = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")


def read_chatgpt(conversation: Json, order: DateOrder | None) -> Iterator[Item]:
    if conversation.get("is_do_not_remember"):
        yield Skip("conversation marked as not to be remembered", by_design=True)
        return
    nodes = conversation.get("mapping") or {}
    messages = {id: node["message"] for id, node in nodes.items() if node and node.get("message")}
    parents = {id: node.get("parent") for id, node in nodes.items() if node}
    leaf = conversation.get("current_node")
    path = shown_thread(parents, leaf, lambda id: messages.get(id, {}).get("create_time"), order)
    thread = [id for id in path if id in messages]
    yield from left_out(len(messages), len(thread))

    session = Thread(
        "chatgpt",
        conversation.get("conversation_id") or conversation.get("id"),
        order,
        conversation.get("create_time"),
    )
    for id in thread:
        message = messages[id]
        role, content = role_of((message.get("author") or {}).get("role")), message.get("content") or {}
        hidden = any(map((message.get("metadata") or {}).get, _HIDING))
        for_tool = message.get("recipient") not in (None, "all") or message.get("channel") == "analysis"
        spoken = content.get("content_type", "text") in ("text", "multimodal_text")
        if not role or hidden or for_tool or not spoken:
            yield NOT_SHOWN
        else:
            text = strip_citations(text_of(content.get("parts")))
            yield session.message(id, role, text, message.get("create_time"))


def read_claude(conversation: Json, order: DateOrder | None) -> Iterator[Item]:
    listed = conversation.get("chat_messages") or []
    messages = {message.get("uuid") or str(place): message for place, message in enumerate(listed)}
    thread = list(messages)
    if any(message.get("parent_message_uuid") in messages for message in listed):
        # A message from before exports had branches names no parent, and follows the one before it.
        before = dict(zip(thread[1:], thread, strict=False))
        parents = {id: each.get("parent_message_uuid") or before.get(id) for id, each in messages.items()}
        leaf = conversation.get("current_leaf_message_uuid")
        thread = shown_thread(parents, leaf, lambda id: messages[id].get("created_at"), order)
    yield from left_out(len(messages), len(thread))

    session = Thread("claude", conversation.get("uuid"), order, conversation.get("created_at"))
    for id in thread:
        message = messages[id]
        if role := role_of(message.get("sender")):
            # The flat `text` can hold the model's thinking, so it serves only where there are no blocks.
            text = text_of(message.get("content") or message.get("text"))
            yield session.message(id, role, text, message.get("created_at"))
        else:
            yield NOT_SHOWN


def keyword(value: object) -> str:
    """A word such as "Human" or " detail." as we spell it."""
    return fold(str(value)).rstrip(".:")


def role_of(name: object) -> str | None:
    return _ROLES.get(keyword(name))


def text_of(content: Any) -> str:
    """The words in a string or in a list of parts, without images, thinking and tool calls."""
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        kind = content.get("type") or content.get("content_type") or "text"
        said = kind in ("text", "input_text", "output_text", "audio_transcription")
        return (
            text_of(content.get("text", content.get("value"))) if said and not content.get("thought") else ""
        )
    return "" if content is None else str(content).strip()
