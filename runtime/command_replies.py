"""The notices that code shows beside a reply. They are Markdown that also reads well as plain text."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..kernel import Memory
from ..kernel.forming.tasks import CHAT
from ..kernel.memory import MESSAGE, SUMMARY
from ..kernel.protocol import defuse
from ..kernel.store import Store, derived, finding
from ..kernel.text.words import telling_words
from .events import Offer, OfferEntry
from .forgetting import ListEntry

# A client of the OpenAI API sends a notice back in its history, where it is known by this.
LEAD = "**Memory:** "

HELP = (
    "`/forget WHAT` lists what would go, and asks. WHAT can be `this chat`, `everything`, or left out for "
    "your last message. `/remember FACT` loads a fact with every question, and `/unpin WHAT` stops that. "
    "`/profile` shows what is stored about you."
)
_ASKING = "Nothing is erased until you say so."
WOULD_GO = f"{_ASKING} This would go:"
CLOSEST = f"{_ASKING} I am not sure what you mean. These come closest:"
ONLY_REQUEST = f"{_ASKING} I found nothing else stored about that, so only this would go:"
PIN_THIS = "Pin this, so that it is loaded with every question?"
ERASED = "Erased for good:"
KEPT = "Nothing was erased."
UNCLEAR = "That answer does not fit the list. "
WHICH_QUESTION = "That may have been for the question in my reply, so please answer once more. "
LAPSED = "That list is no longer open, so nothing was changed just now. `/forget WHAT` makes a new one."
NOT_FOUND = "Nothing was erased, because I found nothing stored about that. `/forget WORDS` tries others."
DROPPED = "That was never stored. I have dropped the unstored messages that I held to follow this chat."
READ_ONLY = "This model is read-only, so nothing was changed. Switch to `pagefault` and ask again."
INCOGNITO = "In incognito mode I cannot see or change the memory. Leave it and ask again."
PAUSED = "Nothing is written in paused mode, so this will not be remembered, and no pin was changed."
PINNED = "Pinned: it is loaded with every question. `/unpin` undoes that."
NOT_PINNED = "Nothing was pinned."
NOTHING_TO_PIN = "Nothing was pinned. Say what to keep: `/remember FACT`."
NOTHING_TO_UNPIN = "I found no pinned memory about that, so nothing was changed."

_EXCERPT = 160
_PROFILE_ROWS = 20
_NOTICE = re.compile(rf"(?:\A|\n\n){re.escape(LEAD)}")
_OFFER = re.compile(r"\(List ([0-9a-f]{8})\)\s*\Z")


def split_notice(text: str) -> tuple[str, str]:
    """The model's reply, and our notice under it."""
    reply, *notice = _NOTICE.split(text, maxsplit=1)
    return reply, "".join(notice)


def offer_in(text: str) -> str | None:
    return named[1] if (named := _OFFER.search(split_notice(text)[1])) else None


def before_users(name: str) -> str:
    return (
        "Each user of a front end has a memory of their own, and yours is new. What was said to version "
        "0.1.0 is in the daemon's own. If that is yours, start the daemon with "
        f"{_code(f'pagefault serve --owner {name}')}."
    )


def crowded(left_out: int) -> str:
    return f"This model's window has no room for {left_out} of the pins. To make some, use `/unpin`."


def unpinned(memories: Sequence[Memory]) -> str:
    return "\n".join(["Unpinned, and still stored:", "", *(f"- {_quote(each)}" for each in memories)])


def erases_all(count: int) -> str:
    return f"{_ASKING} This would erase everything, for good: {_memories(count)} and any personal adapter."


def line(entry: ListEntry, memory: Memory) -> OfferEntry:
    return OfferEntry(
        label=entry.label,
        under=None if entry.label.isdecimal() else entry.label[:-1],
        proposed=entry.proposed,
        id=memory.id,
        kind=_kind(memory),
        day=_day(memory),
        text=_excerpt(f"{memory.speaker}: {memory.content}" if memory.speaker else memory.content),
        more=len(entry.seqs) - 1,
    )


def offer_text(offer: Offer) -> str:
    entries, lines = offer["entries"], [offer["title"], ""]
    proposing = proposes = any(entry["proposed"] for entry in entries)
    for entry in entries:
        if proposing and not (proposing := entry["proposed"]):
            lines.append("\nThese stay, unless you give their numbers:\n")
        marker = f"    - {entry['label']}." if entry["under"] else f"{entry['label']}."
        more = f", and {entry['more']:,} more" if entry["more"] else ""
        lines.append(f"{marker} {entry['kind']}, {entry['day']}: `{entry['text']}`{more}")
    if offer["action"] == "erase-all":
        ask = "Answer “yes, everything” or “no”."
    elif not proposes:
        ask = "Answer with the numbers to erase, or “no”."
    elif len(entries) == 1:
        ask = "Answer “yes” or “no”."
    else:
        ask = f"Erase for good? Answer “yes”, “no”, the numbers to erase, or “all but {entries[1]['label']}”."
    return "\n".join(lines).rstrip() + f"\n\n{ask} (List {offer['id']})"


def erased(count: int, kept: Sequence[str], backups: Sequence[Path], adapters: Sequence[int] = ()) -> str:
    parts = [f"{ERASED} {_memories(count)}."]
    if kept:
        parts.append(f"Still stored from the list: {', '.join(kept)}.")
    if backups:
        parts.append(f"These backups may hold a copy: {', '.join(_code(each.name) for each in backups)}.")
    if adapters:
        parts.append(
            f"Personal adapter {' and '.join(map(str, adapters))} was trained on it. "
            "You can drop that on the Training page, or with `pagefault adapters mine`."
        )
    return " ".join(parts)


def profile(store: Store) -> str:
    """What is always loaded, the newest facts, and the newest statements that no fact cites."""
    pinned = list(store.pinned().values())
    facts = finding.newest_facts(store, _PROFILE_ROWS)
    cited = {id for each in (*pinned, *facts) for id in derived.sources(each)}
    statements = finding.newest_statements(store, 5 * _PROFILE_ROWS)
    said = [each for each in statements if each.id not in cited and len(telling_words(each.content)) > 1]
    sections = {
        "Always loaded": pinned,
        "Facts, newest first": facts,
        "In your own words, newest first": said[:_PROFILE_ROWS],
    }
    parts = [
        "\n".join([f"{title}:", "", *(f"- {_quote(each)} ({_source(store, each)})" for each in memories)])
        for title, memories in sections.items()
        if memories
    ]
    total = finding.total(store)
    if not parts:
        parts = ["I have no facts about you yet."]
    return "\n\n".join([*parts, f"Stored in all: {_memories(total)}."] if total else parts)


def _kind(memory: Memory) -> str:
    if memory.status == "superseded":
        return "An earlier version"
    if memory.type != MESSAGE:
        return "A summary" if memory.type == SUMMARY else "A pinned fact" if memory.pinned else "A fact"
    return "My reply" if memory.source_role == "assistant" else "A message" if memory.speaker else "You said"


def _source(store: Store, memory: Memory) -> str:
    if source := next(filter(None, map(store.get, derived.sources(memory)[-1:])), None):
        return f"from {_quote(source)}, {_day(source)}"
    how = "said" if memory.type == MESSAGE else "added"
    through = "" if memory.source in (None, CHAT) else f" through {_code(memory.source)}"
    return f"{how} on {_day(memory)}{through}"


def _day(memory: Memory) -> str:
    day = memory.said_at or memory.when
    return f"{day.day} {day:%b %Y}"


def _quote(memory: Memory) -> str:
    return _code(f"{memory.speaker}: {memory.content}" if memory.speaker else memory.content)


def _excerpt(text: str) -> str:
    """On one line, and fit for a code span."""
    line = " ".join(text[: 4 * _EXCERPT].replace("`", "'").split())
    return defuse(line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…")


def _code(text: str | None) -> str:
    """So that stored text cannot become a link, an image or an item."""
    return f"`{_excerpt(text or '')}`"


def _memories(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"
