"""What is loaded for one question, and how memories are written out for the model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date

from .memory import IDENTITY, Memory
from .protocol import defuse
from .text.dates import annotate, day_name

CountTokens = Callable[[str], int]

_UNDATED = "[undated]"
_NOT_IN_NAMES = str.maketrans("[]:", "   ")  # With these, a name could pass for a header or end early.


@dataclass(frozen=True)
class Window:
    memories: list[Memory] = field(default_factory=list)  # Pinned and paged, oldest first.
    text: str = ""  # The block that the model sees.
    tokens: int = 0  # Of `text` and `recent` together.
    recent: list[Memory] = field(default_factory=list)  # Shown as chat turns, after `text`.
    prompt_version: int = 1  # The format that it was paged for.
    updates: list[tuple[str, str]] = field(default_factory=list)  # Ids shown as earlier and later.
    lines: dict[str, tuple[str, str]] = field(default_factory=dict)  # By id: its header and line in `text`.
    highlight: str = ""  # What is repeated beside the question. See `highlight.py`.


def estimate_tokens(text: str) -> int:
    """A cautious count, for when the model's own tokenizer is not at hand."""
    return -(-len(text.encode()) // 3)


def render(memories: Iterable[Memory]) -> str:
    """Identity and pinned memories first. Then one line a memory, under the day on which it was said."""
    return lay_out((memory, line(memory)) for memory in memories)


def lay_out(entries: Iterable[tuple[Memory, str]], head: Callable[[Memory], str] | None = None) -> str:
    lines, above = [], _UNDATED
    for memory, text in sorted(entries, key=lambda entry: not is_resident(entry[0])):
        if (day := (head or header)(memory)) != above:
            lines.append(above := day)
        lines.append(text)
    return "\n".join(lines)


def is_resident(memory: Memory) -> bool:
    """Whether it is loaded whatever the question."""
    return (memory.pinned or memory.type == IDENTITY) and memory.status == "active"


def header(memory: Memory, weekday: bool = False) -> str:
    return f"[{day_name(said, weekday)}]" if (said := memory.said_at) else _UNDATED


def line(memory: Memory, dating: Callable[[str, date], str] = annotate) -> str:
    """`Speaker: text`, on one line, so that no memory can forge another or a header."""
    if memory.driven:
        return _verbatim(memory)
    name = memory.speaker or (memory.source_role or "").capitalize()
    who = " ".join(name.translate(_NOT_IN_NAMES).split()) or "Note"
    if memory.status == "superseded":
        who += " (outdated)"
    text = " ".join(memory.content.split())
    return defuse(f"{who}: {dating(text, memory.said_at.date()) if memory.said_at else text}")


def marked(text: str, mark: str) -> str:
    """A line with a word after its speaker: `User (later): text`."""
    return text.replace(": ", f" ({mark}): ", 1)


def _verbatim(memory: Memory) -> str:
    """Under its subject, with every line indented, which keeps it from forging anything too."""
    title = " ".join((memory.subject or "").translate(_NOT_IN_NAMES).split()) or "Note"
    return defuse("\n  ".join([f"{title}:", *memory.content.splitlines()]))
