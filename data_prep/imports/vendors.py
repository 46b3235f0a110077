"""One conversation of a ChatGPT or Claude data export."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from ...kernel import Memory, PagefaultError
from ...kernel.store.rows import fold
from .items import Item, Skip, made_up_id
from .times import AmbiguousDate, DateOrder, parse_time

Json = Mapping[str, Any]

_ABANDONED = Skip("message on an abandoned branch")
NO_TEXT = Skip("message without text")
NOT_SHOWN = Skip("system, tool, hidden or reasoning message")

_ROLES = dict.fromkeys(("user", "human"), "user")
_ROLES |= dict.fromkeys(("assistant", "ai", "bot", "gpt", "model"), "assistant")

# ChatGPT wraps citations, and names that it links, in private-use characters.
_NAME = re.compile('\ue200(?:entity\ue202\\["[^"]*",\\s*"([^"]*)"|(?:entity|url)\ue202([^\ue200-\ue202[]+))')
_CITATION = re.compile(" ?(?:\ue200[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】)|[\ue200-\ue206]")
_MARKED = re.compile("\ue200[^\ue200\ue201]*\ue201")


def read_chatgpt(conversation: Json, order: DateOrder | None) -> Iterator[Item]:
    if conversation.get("is_do_not_remember"):
        yield Skip("conversation marked as not to be remembered")
        return
    nodes = conversation.get("mapping") or {}
    messages = {id: node["message"] for id, node in nodes.items() if node and node.get("message")}
    leaf = conversation.get("current_node")
    parents = {id: node.get("parent") for id, node in nodes.items() if node}
    if leaf not in parents:
        ends = parents.keys() - set(parents.values()) or parents.keys()
        times = {
            id: parse_time(messages.get(id, {}).get("create_time"), order) for id in parents if id in ends
        }
        leaf = _latest(times)
    thread = [id for id in _thread(parents, leaf) if id in messages]
    yield from [_ABANDONED] * (len(messages) - len(thread))

    session = _Session("chatgpt", conversation.get("conversation_id") or conversation.get("id"), order)
    session.advance(conversation.get("create_time"))
    for id in thread:
        message = messages[id]
        role, content = role_of((message.get("author") or {}).get("role")), message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        for_tool = message.get("recipient") not in (None, "all") or message.get("channel") == "analysis"
        spoken = content.get("content_type", "text") in ("text", "multimodal_text")
        if not role or hidden or for_tool or not spoken:
            yield NOT_SHOWN
        else:
            text = strip_citations(text_of(content.get("parts")))
            yield session.message(id, role, text, message.get("create_time"))
    if not messages:
        yield Skip("conversation without messages")


def read_claude(conversation: Json, order: DateOrder | None) -> Iterator[Item]:
    listed = conversation.get("chat_messages") or []
    messages = {message.get("uuid") or str(place): message for place, message in enumerate(listed)}
    thread = list(messages)
    if any(message.get("parent_message_uuid") in messages for message in listed):
        # A message from before exports had branches names no parent, and follows the one before it.
        before = dict(zip(thread[1:], thread, strict=False))
        parents = {id: each.get("parent_message_uuid") or before.get(id) for id, each in messages.items()}
        leaf = conversation.get("current_leaf_message_uuid")
        if leaf not in messages:
            ends = parents.keys() - set(parents.values()) or parents.keys()
            leaf = _latest(
                {id: parse_time(messages[id].get("created_at"), order) for id in thread if id in ends}
            )
        thread = _thread(parents, leaf)
    yield from [_ABANDONED] * (len(messages) - len(thread))

    session = _Session("claude", conversation.get("uuid"), order)
    session.advance(conversation.get("created_at"))
    for id in thread:
        message = messages[id]
        if role := role_of(message.get("sender")):
            # The flat `text` can hold the model's thinking, so it serves only where there are no blocks.
            text = text_of(message.get("content") or message.get("text"))
            yield session.message(id, role, text, message.get("created_at"))
        else:
            yield NOT_SHOWN
    if not messages:
        yield Skip("conversation without messages")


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
        return text_of(content.get("text")) if said else ""
    return "" if content is None else str(content).strip()


def strip_citations(text: str) -> str:
    def name(marked: re.Match[str]) -> str:
        named = _NAME.match(marked[0])
        return named[1] or named[2] or "" if named else marked[0]

    return _CITATION.sub("", _MARKED.sub(name, text)).strip()


def _latest(times: Mapping[str, datetime | None]) -> str | None:
    """The newest, and of equals the last."""
    return max(reversed(list(times)), key=lambda id: t.timestamp() if (t := times[id]) else 0, default=None)


def _thread(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root down to `leaf`."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


class _Session:
    """Makes one conversation's memories. A message without a time takes that of the one before."""

    def __init__(self, source: str, id: object, order: DateOrder | None) -> None:
        self.source, self.order = source, order
        self.id = f"{source}:{id}" if id else made_up_id()
        self.time: datetime | None = None

    def advance(self, time: object) -> None:
        if parsed := parse_time(time, self.order):
            # Exports are in UTC, but "yesterday" was said on the user's own calendar.
            self.time = parsed.astimezone() if parsed.tzinfo else parsed

    def message(self, id: str, role: str, text: str, time: object) -> Item:
        if not text:
            return NO_TEXT
        try:
            self.advance(time)
            return Memory(
                text,
                id=f"{self.id}:{id}",
                session_id=self.id,
                source=self.source,
                source_role=role,
                source_timestamp=self.time,
            )
        except AmbiguousDate:
            raise
        except PagefaultError as error:
            return Skip("message that cannot be stored", str(error))
