"""Telling a record's format by its content, and reading the formats that are not a vendor's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...kernel import Memory, PagefaultError
from ...kernel.memory import DETAIL, FIELDS, IDENTITY, KINDS, MESSAGE, STATUSES, SUMMARY
from ...kernel.store.audit import Entry
from ...kernel.store.derived import MARKS
from ...kernel.store.export import HEADER, VERSION
from ...kernel.store.media import Attachment
from ..locomo import parse_conversation
from .files import Parsed
from .front_ends import is_librechat, is_open_webui, read_librechat, read_open_webui
from .items import CHAT_LINES, NOTES, Item, Mark, Skip, made_up_id
from .logs import has_role, read_chat, tidy, writer_of
from .notes import NoteFile, read_note
from .threads import Json
from .times import AmbiguousDate, DateOrder, parse_time
from .vendors import keyword, read_chatgpt, read_claude

KNOWN_FORMATS = (
    "The known formats are the JSON exports of ChatGPT, Claude, LibreChat, Open WebUI and pagefault; "
    "JSON or JSON Lines of messages or memories, each with a `content`; LoCoMo; "
    "WhatsApp's chats; and notes in .md or .txt files."
)

_KEYWORDS = {*KINDS, *STATUSES, IDENTITY, SUMMARY, DETAIL, MESSAGE}
_UNSET_IF_BLANK = ("id", "type", "kind", "status", "supersedes", "confidence", "pinned", "metadata")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def format_of(record: Any) -> str | None:
    if isinstance(record, NoteFile):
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
    if "content" in keys and (_is_exported(record) or not has_role(record)):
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


def interpret(record: Parsed, order: DateOrder | None) -> tuple[str | None, list[Item]]:
    """The record's format, and what it holds."""
    value = tidy(record.value)
    try:
        return format_of(value), read(value, order)
    except PagefaultError as error:
        raise PagefaultError(f"{record.place}: {error}") from error


def _is_exported(record: Json) -> bool:
    """As `Memory.to_dict` writes it, so that its type is its own and its time is in the speaker's zone."""
    return record.keys() >= {"source_role", "source_timestamp", "supersedes", "status"}


def _read_memory(record: Json, order: DateOrder | None) -> Iterator[Item]:
    known = {name: value for name, value in record.items() if name in FIELDS and value is not None}
    known = {name: value for name, value in known.items() if value != "" or name not in _UNSET_IF_BLANK}
    if own := {name: value for name, value in record.items() if name not in FIELDS}:
        known["metadata"] = own | known.get("metadata", {})
        known.setdefault("speaker", writer_of(record))
    for name, value in known.items():
        if name in ("timestamp", "source_timestamp", "expires_at"):
            known[name] = parse_time(value, order, keep_utc=_is_exported(record))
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


def _read_locomo(record: Json, order: DateOrder | None) -> Iterator[Item]:
    conversation = parse_conversation({**record, "qa": []}, "LoCoMo")
    for memory in conversation.memories:  # Every conversation has a "D1:1" and a "session_1".
        prefix = conversation.id
        yield replace(memory, id=f"{prefix}:{memory.id}", session_id=f"{prefix}:{memory.session_id}")


def _read_export(record: Json, order: DateOrder | None) -> Iterator[Item]:
    """The records of our own export that are not memories."""
    if "audit" in record:
        entry = Entry(**record["audit"])
        is_text = all(isinstance(each, str | None) for each in vars(entry).values())
        if not (entry.action and entry.time and is_text):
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
    CHAT_LINES: read_chat,
}
