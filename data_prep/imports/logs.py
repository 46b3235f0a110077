"""Chat logs of no particular app. A message is stored only if it is clear who wrote it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ...kernel import Memory, PagefaultError
from .items import CHAT_LINES, NO_TEXT, NOT_SHOWN, Item, Skip, made_up_id
from .markup import strip_reasoning
from .threads import Json
from .times import AmbiguousDate, DateOrder, parse_time
from .vendors import keyword, role_of, text_of

_ROLE = ("role", "source_role")
_NAME = ("speaker", "name", "author")
# Where messengers name the writer. The words of a forwarded message are not the sender's.
_WRITER = ("forwarded_from", "sender", "from", "user_profile", "user_name", "username", "user")
_IN_PROFILE = ("role", "real_name", "nickname", "display_name", "name", "username")
_TEXT = ("content", "text", "parts", "value")
_SESSION = ("session_id", "conversation_id", "session")
_SAID_AT = ("source_timestamp", "timestamp", "created_at", "create_time", "time", "date", "ts")
_UNDERSTOOD = {"id", *_ROLE, *_NAME, *_TEXT, *_SESSION, *_SAID_AT}
_MACHINERY = ("system", "developer", "tool", "function", "ipython")
_NOTICES = ("info", "warning", "error", "service")  # As a message's `type`.
_ASSISTANTS = ("gemini", "chatgpt", "claude", "copilot")  # As a role. As a sender, Claude may be a friend.

_CLOCK_SKEW = timedelta(seconds=2)  # Less than it takes to read a reply and answer it.
# WhatsApp's "18/05/2023, 13:56 - Anna: Hi" on Android, and "[18/05/2023, 13:56:07] Anna: Hi" on iOS.
_STAMPED = re.compile(
    r"^\u200e?\[?(\d{1,4}[./-]\d\d?[./-]\d{1,4}),? (\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[ap]\.?\s?m\.?)?)"
    r"(?:\] | - )(?:([^:\n]{1,60}): )?",
    re.MULTILINE | re.IGNORECASE,
)


def tidy(value: Any) -> Any:
    """A record with its keys as we spell them: "Session ID" is `session_id`."""
    if not isinstance(value, dict):
        return value
    return {"_".join(key.lower().replace("-", " ").split()): each for key, each in value.items()}


def has_role(record: Json) -> bool:
    return bool(record.keys() & {"role", "sender"} or _role(record.get("type")))


def writer_of(record: Json) -> str | None:
    return _label(record, "speaker", "author", *_WRITER)


def read_chat(record: Json, order: DateOrder | None) -> Iterator[Item]:
    """One message, or a whole conversation under `messages`."""
    session = _label(record, *_SESSION)
    if "messages" not in record:
        yield _message(record, session, None, order)
        return
    session, started = session or _label(record, "id", "uuid") or made_up_id(), _label(record, *_SAID_AT)
    items = [_message(tidy(message), session, started, order) for message in record["messages"]]
    times = [each.when for each in items if isinstance(each, Memory) and each.said_at]
    newest_first = times and times[0] - times[-1] > _CLOCK_SKEW and times == sorted(times, reverse=True)
    yield from reversed(items) if newest_first else items


def after(earlier: Memory | None, message: Memory) -> Memory:
    """Windows go by time, so a message that has none, or was stamped a moment early, takes the last one's."""
    if not earlier or not earlier.said_at or earlier.session_id != message.session_id:
        return message
    is_reply = message.source_role == "assistant"
    if not message.said_at or (is_reply and timedelta() < earlier.when - message.when <= _CLOCK_SKEW):
        return replace(message, source_timestamp=earlier.said_at)
    return message


def as_transcript(text: str) -> Json | None:
    """A WhatsApp chat, which comes as a .txt file and is no note of the user's, as a conversation."""
    start, *parts = _STAMPED.split(text)
    names = parts[2::4]
    if start.strip() or not any(names):
        return None
    messages = [
        {"speaker": name, "text": words.replace("\u200e", ""), "time": f"{day} {_clock(time)}"}
        | ({} if name else {"role": "system"})
        for day, time, name, words in zip(parts[::4], parts[1::4], names, parts[3::4], strict=True)
    ]
    return {"messages": messages}


def _clock(time: str) -> str:
    return re.sub(r"[.\s]", "", re.sub(r"(?<=\d)\.(?=\d)", ":", time))


def _message(message: Json, session: str | None, started: str | None, order: DateOrder | None) -> Item:
    stated, name, writer = _label(message, *_ROLE), _label(message, *_NAME), _label(message, *_WRITER)
    role = _role(stated) if stated else role_of(writer) or role_of(name) or _role(message.get("type"))
    speaker = name or (None if role else stated or writer)
    kinds = {keyword(stated or writer or name), keyword(None if stated else message.get("type"))}
    if kinds & set(_MACHINERY) or (not role and keyword(message.get("type")) in _NOTICES):
        return NOT_SHOWN
    fields = ", ".join(message)
    if not message.keys() & {*_TEXT, "tool_calls"}:
        return Skip("message with no `content` or `text`", f"it has {fields:.200}")
    text = _text(message)
    if not (text := strip_reasoning(text) if role == "assistant" else text):
        return NO_TEXT
    if not (role or speaker or message.keys() <= _UNDERSTOOD):  # Any other field may name someone else.
        return Skip("message with no `role` or `speaker` to say who wrote it", f"it has {fields:.200}")
    try:
        return Memory(
            text,
            id=_label(message, "id") or made_up_id(),
            speaker=speaker,
            session_id=session,
            source=CHAT_LINES,
            source_role=role or "user",
            source_timestamp=parse_time(_label(message, *_SAID_AT) or started, order),
        )
    except AmbiguousDate:
        raise
    except PagefaultError as error:
        return Skip("message that cannot be stored", str(error))


def _role(word: object) -> str | None:
    return "assistant" if keyword(word) in _ASSISTANTS else role_of(word)


def _text(message: Json) -> str:
    key = next((key for key in _TEXT if message.get(key)), "")
    if key == "text" and isinstance(runs := message[key], list):  # Telegram cuts one text at each link.
        return "".join(run if isinstance(run, str) else str(run.get("text", "")) for run in runs).strip()
    return text_of(message.get(key))


def _label(record: Json, *names: str) -> str | None:
    """The first of these fields that holds a word, a number, or a profile with a name."""
    values: Sequence[Any] = [record.get(name) for name in names]
    labels = (
        _label(value, *_IN_PROFILE) if isinstance(value, dict) else str(value).strip()
        for value in values
        if isinstance(value, str | int | float | dict)
    )
    return next(filter(None, labels), None)
