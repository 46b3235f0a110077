"""Telling a record's format by its content, and reading the formats that are not a vendor's."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from typing import Any

from ...kernel import Memory, PagefaultError
from ...kernel.memory import DETAIL, FIELDS, IDENTITY, KINDS, MESSAGE, STATUSES, SUMMARY
from ...kernel.store.audit import Entry
from ...kernel.store.derived import MARKS
from ...kernel.store.export import HEADER, VERSION
from ...kernel.store.media import Attachment
from ..locomo import parse_conversation
from .files import Record
from .front_ends import is_librechat, is_open_webui, read_librechat, read_open_webui
from .items import NO_TEXT, NOT_SHOWN, NOTES, Item, Mark, Skip, made_up_id
from .markup import strip_reasoning
from .notes import Note, read_note
from .threads import Json
from .times import AmbiguousDate, DateOrder, parse_time
from .vendors import keyword, read_chatgpt, read_claude, role_of, text_of

KNOWN_FORMATS = (
    "The known formats are the JSON exports of ChatGPT, Claude, LibreChat, Open WebUI and pagefault; "
    "JSON or JSON Lines of messages or memories, each with a `content`; LoCoMo; "
    "and notes in .md or .txt files."
)
VENDORS = frozenset({"chatgpt", "claude", "librechat", "open-webui"})
CHAT_LINES = "chat-log"

_KEYWORDS = {*KINDS, *STATUSES, IDENTITY, SUMMARY, DETAIL, MESSAGE}
_SAID_AT = ("source_timestamp", "timestamp", "created_at", "create_time", "time", "date")
_UNSET_IF_BLANK = ("id", "type", "kind", "status", "supersedes", "confidence", "pinned", "metadata")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def tidy(value: Any) -> Any:
    """A record with its keys as we spell them: "Session ID" is `session_id`."""
    if not isinstance(value, dict):
        return value
    return {"_".join(key.lower().replace("-", " ").split()): each for key, each in value.items()}


def format_of(record: Any) -> str | None:
    if isinstance(record, Note):
        return NOTES
    keys = record.keys() if isinstance(record, dict) else set()
    if HEADER in keys and record[HEADER] != VERSION:
        raise PagefaultError(
            f"this export has format version {record[HEADER]}. Upgrade pagefault to read it."
        )
    if keys & {"mapping", "current_node"}:
        return "chatgpt"
    if "chat_messages" in keys:
        return "claude"
    if keys and is_librechat(record):
        return "librechat"
    if keys and is_open_webui(record):
        return "open-webui"
    if {"sample_id", "conversation"} <= keys:
        return "locomo"
    if HEADER in keys or keys in ({"audit"}, {"mark", "id"}, {"image", "id", "type", "base64"}):
        return "export"
    if "content" in keys and not keys & {"role", "sender"}:
        return "memories"
    return CHAT_LINES if keys & {"messages", "text", "content"} else None


def read(record: Any, order: DateOrder | None) -> list[Item]:
    """What a record holds. An odd one comes back as a `Skip`, so that it does not stop the rest."""
    if isinstance(record, ValueError):
        return [Skip("line that is not JSON", str(record))]
    if not (name := format_of(record)):
        return [Skip("record without messages or content")]
    try:
        return list(_READERS[name](record, order))
    except AmbiguousDate:
        raise
    except PagefaultError as error:
        return [Skip("record that cannot be stored", str(error))]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        return [Skip("record of an unexpected shape", f"{type(error).__name__}: {error}")]


def interpret(record: Record, order: DateOrder | None) -> tuple[str | None, list[Item]]:
    """The record's format, and what it holds."""
    value = tidy(record.value)
    try:
        return format_of(value), read(value, order)
    except PagefaultError as error:
        raise PagefaultError(f"{record.place}: {error}") from error


def _read_memory(record: Json, order: DateOrder | None) -> Iterator[Item]:
    known = {name: value for name, value in record.items() if name in FIELDS and value is not None}
    known = {name: value for name, value in known.items() if value != "" or name not in _UNSET_IF_BLANK}
    if own := {name: value for name, value in record.items() if name not in FIELDS}:
        known["metadata"] = own | known.get("metadata", {})
    for name, value in known.items():
        if name in ("timestamp", "source_timestamp", "expires_at"):
            known[name] = parse_time(value, order)
        elif name in ("type", "kind", "status") and keyword(value) in _KEYWORDS:
            known[name] = keyword(value)
        elif name == "pinned":
            known[name] = _BOOLEANS.get(keyword(value), value)
        elif name == "confidence" and isinstance(value, str):
            known[name] = float(value)
        elif name != "confidence" and type(value) in (int, float):
            known[name] = str(value)
    yield Memory.from_dict(
        {"id": made_up_id()} | {name: each for name, each in known.items() if each is not None}
    )


def _read_chat(record: Json, order: DateOrder | None) -> Iterator[Item]:
    """One message, or a whole conversation under `messages`."""
    session = _label(record, "session_id", "conversation_id", "session")
    if "messages" not in record:
        yield _chat_message(record, session, None, order)
        return
    session = session or _label(record, "id", "uuid") or made_up_id()
    for message in record["messages"]:
        yield _chat_message(tidy(message), session, _label(record, *_SAID_AT), order)


def _chat_message(message: Json, session: str | None, started: str | None, order: DateOrder | None) -> Item:
    role = _label(message, "role", "source_role", "sender") or "user"
    if keyword(role) in ("system", "developer", "tool", "function"):
        return NOT_SHOWN
    text = text_of(message.get("content", message.get("text")))
    if not (text := strip_reasoning(text) if role_of(role) == "assistant" else text):
        return NO_TEXT
    return Memory(
        text,
        id=_label(message, "id") or made_up_id(),
        speaker=_label(message, "speaker", "name", "author") or (None if role_of(role) else role),
        session_id=session,
        source=CHAT_LINES,
        source_role=role_of(role) or "user",
        source_timestamp=parse_time(_label(message, *_SAID_AT) or started, order),
    )


def _label(record: Json, *names: str) -> str | None:
    """The first of these fields that holds a word or a number."""
    labels = (
        str(value).strip() for name in names if isinstance(value := record.get(name), str | int | float)
    )
    return next(filter(None, labels), None)


def _read_locomo(record: Json, order: DateOrder | None) -> Iterator[Item]:
    conversation = parse_conversation({**record, "qa": []}, "LoCoMo")
    for memory in conversation.memories:  # Every conversation has a "D1:1" and a "session_1".
        prefix = conversation.id
        yield replace(memory, id=f"{prefix}:{memory.id}", session_id=f"{prefix}:{memory.session_id}")


def _read_export(record: Json, order: DateOrder | None) -> Iterator[Item]:
    """The records of our own export that are not memories."""
    if "audit" in record:
        entry = Entry(**record["audit"])
        if not (entry.action and entry.time and all(isinstance(each, str | None) for each in astuple(entry))):
            raise PagefaultError("An audit entry holds only text, and needs an action and a time.")
        yield entry
    elif "image" in record:
        yield Attachment.from_dict(dict(record))
    elif record.get("mark") in MARKS:
        yield Mark(str(record["id"]), record["mark"])


_READERS: dict[str, Callable[[Any, DateOrder | None], Iterator[Item]]] = {
    "chatgpt": read_chatgpt,
    "claude": read_claude,
    "librechat": read_librechat,
    "open-webui": read_open_webui,
    NOTES: read_note,
    "locomo": _read_locomo,
    "export": _read_export,
    "memories": _read_memory,
    CHAT_LINES: _read_chat,
}
