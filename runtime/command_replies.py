"""What the assistant says when it manages memory. It is Markdown that also reads well as plain text."""

from collections.abc import Sequence

from ..kernel import Memory
from ..kernel.forming.tasks import CHAT
from ..kernel.memory import MESSAGE, SUMMARY
from ..kernel.protocol import defuse
from ..kernel.store import Store, derived
from ..kernel.store.rows import CURRENT, VISIBLE
from .forgetting import Item, Proposal

# A client of the OpenAI API sends these back in its history, where they are known by their first words.
ASKING = "Nothing is erased until you say so."
ERASED = "Erased for good:"
UNCLEAR = "Nothing is erased yet. Answer “yes”, “no”, or the numbers to erase, such as “1 and 3”."
NEEDS_NUMBERS = "Nothing is erased yet. Answer with the numbers to erase, such as “1”, or “no”."
NEEDS_EVERYTHING = "Nothing is erased yet. Answer “yes, everything” to erase it all, or “no”."
ASKING_AGAIN = (UNCLEAR, NEEDS_NUMBERS, NEEDS_EVERYTHING)

KEPT = "Nothing was erased."
LAPSED = "That question is no longer open, so nothing was erased just now. Ask me again what to forget."
NOT_FOUND = "I found nothing stored about that, so nothing was erased."
DROPPED = (
    "That was never stored. I have dropped the unstored messages that I was holding to follow this chat."
)
READ_ONLY = "This model is read-only, so nothing was changed. Switch to `pagefault` and ask again."
INCOGNITO = "In incognito mode I cannot see or change the memory. Leave it and ask again."
PINNED = "Pinned. I'll remember that."
NOTHING_TO_PIN = "Nothing was pinned. Tell me what to keep: “remember that …”."
NOTHING_TO_UNPIN = "I found no pinned memory about that, so nothing was changed."
NOT_UNPINNED = "Nothing is written in paused mode, so nothing was unpinned."
UNPINNED = "Unpinned, and still stored:"
UNSTORED = (ASKING, ERASED, *ASKING_AGAIN, LAPSED, NOT_FOUND, DROPPED, UNPINNED, NOTHING_TO_UNPIN)

_EXCERPT = 160
_DEPENDENTS = 5
_PROFILE_ROWS = 20


def not_pinned(privacy: str) -> str:
    return f"Nothing is stored in {privacy} mode, so that was not pinned and will not be remembered."


def crowded(pinned: int, window: int) -> str:
    return (
        f"There are now {pinned} memories to load with every question, and this model's window holds "
        f"{window}. "
        "They crowd out others, and the oldest may not fit. To make room, say “unpin …” and name one."
    )


def unpinned(memories: Sequence[Memory]) -> str:
    return "\n".join([UNPINNED, "", *(f"- {_quote(each)}" for each in memories)])


def preview(proposal: Proposal) -> str:
    lines = [ASKING]
    shown: set[int] = set()
    proposed = [item for item in proposal.items if item.proposed]
    for number, item in enumerate(proposal.items, 1):
        if number == 1 and proposed:
            lines[0] += " This would go:\n"
        elif number == 1:
            lines[0] += " I am not sure what you mean. These come closest:\n"
        elif number == len(proposed) + 1:
            lines.append("\nThese may be related, and stay unless you give their numbers:\n")
        lines += _entry(number, item, shown)
    if proposal.unlisted:
        lines.append(f"\n{proposal.unlisted} more match, and stay. Ask again afterwards to see them.")
    if not proposed:
        return "\n".join([*lines, "\nAnswer with the numbers to erase, or “no”."])
    numbers = ", or the numbers to erase" if len(proposal.items) > 1 else ""
    return "\n".join([*lines, f"\nErase for good? Answer “yes” or “no”{numbers}."])


def preview_everything(count: int, scope: str) -> str:
    return (
        f"{ASKING} This would erase everything in {_code(scope)}: {_memories(count)}, with no way back.\n\n"
        "Answer “yes, everything” or “no”."
    )


def erased(count: int, kept: Sequence[int] = ()) -> str:
    rest = f" Still stored from the list: {', '.join(map(str, kept))}." if kept else ""
    return f"{ERASED} {_memories(count)}.{rest}"


def still_trained(adapters: Sequence[int]) -> str:
    return (
        f"Personal adapter {' and '.join(map(str, adapters))} was trained on what is now erased. "
        "You can drop it on the Training page, or with `pagefault adapters mine`."
    )


def profile(store: Store) -> str:
    """What is always loaded, the newest facts, and the newest statements that no fact cites."""
    pinned = list(store.pinned().values())
    own = f"{CURRENT} AND NOT pinned AND type NOT GLOB 'driver:*'"
    facts = store.select(
        f"{own} AND type NOT IN ('{MESSAGE}', '{SUMMARY}', 'identity')", "seq DESC", _PROFILE_ROWS
    )
    cited = {id for each in (*pinned, *facts) for id in derived.sources(each)}
    tells = " OR ".join(
        f"' ' || content LIKE '% {word}%'" for word in ("I ", "I''", "I’", "my ", "we ", "our ", "is ")
    )
    statements = f"{own} AND type = '{MESSAGE}' AND source_role IS NOT 'assistant' AND content NOT LIKE '%?'"
    said = [
        each
        for each in store.select(f"{statements} AND ({tells})", "at DESC", _PROFILE_ROWS)
        if each.id not in cited
    ]
    sections = {
        "Always loaded": pinned,
        "Facts, newest first": facts,
        "In your own words, newest first": said,
    }
    parts = [
        "\n".join([f"{title}:", "", *(f"- {_quote(each)} ({_source(store, each)})" for each in memories)])
        for title, memories in sections.items()
        if memories
    ]
    (total,) = store.execute(f"SELECT count(*) FROM memories WHERE {VISIBLE} AND {CURRENT}").fetchone()
    if not parts:
        parts = ["I have no facts about you yet."]
    return "\n\n".join([*parts, f"Stored in all: {_memories(total)}."] if total else parts)


def _entry(number: int, item: Item, shown: set[int]) -> list[str]:
    marker = f"{number}. "
    new = [each for seq, each in item.dependents.items() if seq not in shown]
    shown.update(item.dependents)
    under = [f"{_kind(each)}: {_quote(each)}" for each in new[:_DEPENDENTS]]
    if len(new) > _DEPENDENTS:
        under.append(f"{len(new) - _DEPENDENTS} more that repeat it")
    head = f"{marker}{_kind(item.memory)}, {_day(item.memory)}: {_quote(item.memory)}"
    return [head, *(f"{' ' * len(marker)}- {line}" for line in under)]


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


def _code(text: str | None) -> str:
    """As a code span on one line, so that stored text cannot become a link, an image or an item."""
    line = " ".join((text or "")[: 4 * _EXCERPT].replace("`", "'").split())
    return f"`{defuse(line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + '…')}`"


def _memories(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"
