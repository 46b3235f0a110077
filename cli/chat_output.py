"""A turn's events, as the terminal shows them."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

from ..kernel import Memory
from ..kernel.text.dates import write_day
from ..kernel.text.encoding import printable
from ..runtime.events import Done, Event, Faulted, Handled, Paged, Reloaded, Started, Token
from .terminal import note, notes

_QUOTED = 90  # Characters of a source.
_UNFINISHED = {
    "length": "This reply was cut at the token limit.",
    "content_filter": "This reply was stopped by the model's filter.",
}


def show(event: Event) -> None:
    match event:
        case Token(text):
            print(printable(text), end="", flush=True)
        case Faulted(topic, reloaded):
            outcome = f"reloaded {reloaded} more" if reloaded else "nothing more to load"
            note(f"  fault on “{printable(topic)}”: {outcome}")
        case Handled(handler, request):
            note(f"  {handler}: {printable(request)}")
        case Started(ahead=ahead) if ahead:
            note(f"  waiting behind {ahead} more")
        case Done(finish_reason=reason) if reason in _UNFINISHED:
            note(f"\n  {_UNFINISHED[reason]}", "yellow")


def show_sources(memories: Iterable[Memory]) -> None:
    """Under the reply, whose last line is still open."""
    for memory in memories:
        day = write_day(memory.said_at) if memory.said_at else "memory"
        quote = shorten(printable(memory.content[:1000]), _QUOTED, placeholder=" …")
        notes.print(f"\n  from {day}: “{quote}”", style="dim", soft_wrap=True, end="")


def cited(events: list[Event]) -> list[Memory]:
    """The memories that a turn's reply was taken from."""
    windows = [event.window for event in events if isinstance(event, Paged | Reloaded)]
    loaded = {memory.id: memory for window in windows for memory in (*window.memories, *window.recent)}
    return [loaded[id] for event in events if isinstance(event, Done) for id in event.sources if id in loaded]


def explain(events: list[Event]) -> str:
    lines: list[str] = []
    for event in events:
        match event:
            case Paged(window, budget):
                size = f"{len(window.memories)} memories and {len(window.recent)} recent turns"
                lines[:0] = [f"{size}, {window.tokens} of {budget} tokens", window.text]
            case Faulted(topic):
                lines.append(f"Fault on “{topic}”")
            case Handled(handler, request):
                lines.append(f"{handler}: {request}")
            case Reloaded(window):
                lines.append(window.text)
            case Done(fault_probability=probability) if probability is not None:
                lines.append(f"Fault probability on the first page: {probability:.2f}")
    return "\n".join(filter(None, lines))


def introduce(choice: dict[str, Any]) -> str:
    if choice["sends_to"]:
        return (
            f"{choice['model']}: your messages and the memories that they recall go to {choice['sends_to']}."
        )
    if choice["remote"]:
        return str(choice["model"])
    if choice["adapter"]:
        return f"{choice['model']}, with {choice['adapter']}"
    return f"{choice['model']}, untuned: it may guess. `make train` tunes it."
