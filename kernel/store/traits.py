"""What the ranker knows about a memory whatever the question. It is worked out once, when stored."""

import re
import struct
from collections.abc import Sequence
from enum import IntEnum

from ..memory import MESSAGE, SUMMARY, Memory
from ..text.dates import told_of
from ..text.utterances import announces_change, is_inquiry, is_request, only_asks, rebuts
from ..text.words import content_words, split_identifiers, vocabulary, words
from .derived import FORMED, sources
from .rows import digest

FEEDBACK = "feedback"  # The `source` of the right answer that a user gave to a wrong reply.

# A record's fields, with codes that `struct` and NumPy both read.
LAYOUT = {
    "seq": "q",
    "session": "q",  # A hash, like the next two.
    "speaker": "q",
    "copy": "q",  # Equal for memories that would be written out alike.
    "about": "q",  # The seqs of what it was formed from, or else of what it puts right. 0 for none.
    "about_too": "q",
    "at": "d",
    "day": "i",  # An ordinal in the speaker's own zone, or 0.
    "first_day": "i",  # The span of the dates that it mentions, or 0.
    "last_day": "i",
    "length": "H",  # In words.
    "distinct": "H",  # Content words.
    "flags": "H",
    "first_person": "B",
    "second_person": "B",
    "names": "B",
    "past": "B",
}
_RECORD = struct.Struct("<" + "".join(LAYOUT.values()))


class Flag(IntEnum):
    ASSISTANT = 1
    ALONE = 2  # Not a turn of any conversation.
    ASKS = 4
    ONLY_ASKS = 8
    TIME = 16
    NUMBER = 32
    ATTACHMENT = 64
    QUOTE = 128
    DRIVEN = 256
    INQUIRY = 512  # A bare question of fact, with or without its question mark.
    CHANGE = 1024
    REBUTTAL = 2048
    OWN_REPLY = 4096  # Written from a window of this store.
    REQUEST = 8192
    SUMMARY = 16384
    FORMED = 32768  # It only leads to its sources.


_FIRST_PERSON = vocabulary("i me my mine myself we us our ours")
_SECOND_PERSON = vocabulary("you your yours yourself")
_TIME = vocabulary("""
    yesterday today tonight tomorrow ago last next recently lately since week weeks weekend month months year
    years monday tuesday wednesday thursday friday saturday sunday
""")
_NUMBERS = vocabulary("two three four five six seven eight nine ten twice second third dozen hundred")
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]")
_PAST = re.compile(r"(?:[a-z]{2}[a-df-z]ed|\b(?:was|were|had|did|went|got|took|made|saw|met|bought))\b")


def describe(seq: int, memory: Memory, every: list[str], about: Sequence[int]) -> bytes:
    """The record of a memory whose words are `every`."""
    text, said = memory.content.strip(), memory.said_at
    period = told_of(text, said.date()) if said else None
    first, last = (period.first.toordinal(), period.last.toordinal()) if period else (0, 0)
    session, corrects = (
        session_key(memory),
        memory.source == FEEDBACK,
    )  # That repeats a question, and asks none.
    flags = {
        Flag.ASSISTANT: memory.source_role == "assistant",
        Flag.ALONE: session is None,
        Flag.ASKS: ("?" in text or "？" in text) and not corrects,
        Flag.ONLY_ASKS: only_asks(text),
        Flag.TIME: bool(period) or not _TIME.isdisjoint(every),
        Flag.NUMBER: bool(_DIGIT.search(text)) or not _NUMBERS.isdisjoint(every),
        Flag.ATTACHMENT: text.endswith("]"),
        Flag.QUOTE: '"' in text or "“" in text,
        Flag.DRIVEN: memory.driven,
        Flag.INQUIRY: is_inquiry(text) and not corrects,
        Flag.CHANGE: announces_change(text) or corrects,
        Flag.REBUTTAL: rebuts(text),
        Flag.OWN_REPLY: "loaded" in memory.metadata,
        Flag.REQUEST: memory.source_role != "assistant" and is_request(text),
        Flag.SUMMARY: memory.type == SUMMARY,
        Flag.FORMED: is_formed(memory) and bool(about),
    }
    counts = (
        sum(word in _FIRST_PERSON for word in every),
        sum(word in _SECOND_PERSON for word in every),
        len(_NAME.findall(text)),
        len(_PAST.findall(text)),
    )
    return _RECORD.pack(
        seq,
        seq if session is None else digest(session),
        speaker_key(memory),
        digest(f"{memory.speaker} {memory.source_role} {memory.subject} {first} {text}"),
        *(*about, 0, 0)[:2],
        memory.when.timestamp(),
        said.toordinal() if said else 0,
        first,
        last,
        min(len(every), 0xFFFF),
        min(len(content_words(every)), 0xFFFF),
        sum(flag for flag, holds in flags.items() if holds),
        *(min(count, 0xFF) for count in counts),
    )


def is_formed(memory: Memory) -> bool:
    """Whether a model wrote it from the user's words. Once the user edits it, it has no sources."""
    return memory.source == FORMED and bool(sources(memory))


def about(memory: Memory) -> list[str]:
    """The ids of what a formed memory rests on, or of what a correction puts right."""
    ids = (
        sources(memory)
        if is_formed(memory)
        else memory.source == FEEDBACK and memory.metadata.get("corrects")
    )
    return [id for id in ids if isinstance(id, str)] if isinstance(ids, list) else []


def searchable(memory: Memory) -> str:
    """A driver's memory is also found by its subject, and by the words within its identifiers."""
    return split_identifiers(f"{memory.subject or ''}\n{memory.content}") if memory.driven else memory.content


def session_key(memory: Memory) -> str | None:
    """Turns that came without a session are grouped by their day."""
    if memory.type != MESSAGE and not memory.driven:
        return None
    if memory.session_id is not None:
        return memory.session_id.encode().hex()  # The hash ignores case, and ids do not.
    return f"day {memory.when.date()}" if memory.speaker or memory.source_role else None


def speaker_key(memory: Memory) -> int:
    """A question can name someone by the first word of their name."""
    subject = None if memory.source == FORMED else memory.subject  # A formed fact's is a topic.
    name = content_words(words(memory.speaker or subject or ""))
    return digest(name[0]) if name and not memory.driven else 0
