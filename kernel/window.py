"""What is loaded for one question, and how memories are written out for the model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .memory import Memory
from .protocol import defuse

CountTokens = Callable[[str], int]


@dataclass(frozen=True)
class Window:
    memories: list[Memory] = field(default_factory=list)  # Pinned and paged, oldest first.
    text: str = ""  # The block that the model sees.
    tokens: int = 0  # Of `text` and `recent` together.
    recent: list[Memory] = field(default_factory=list)  # Shown as chat turns, after `text`.


def estimate_tokens(text: str) -> int:
    """A cautious count, for when the model's own tokenizer is not at hand."""
    return -(-len(text.encode()) // 3)


def render(memories: Iterable[Memory]) -> str:
    """One line a memory, under the day on which it was said."""
    lines, day = [], None
    for memory in memories:
        if memory.said_at and memory.said_at.date() != day:
            day = memory.said_at.date()
            lines.append(f"[{day.day} {day:%B %Y}]")
        who = memory.speaker or (memory.source_role or "note").capitalize()
        lines.append(defuse(" ".join(f"{who}: {memory.content}".split())))
    return "\n".join(lines)
