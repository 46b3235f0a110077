"""A turn's events, as the terminal shows them."""

from collections.abc import Iterable
from itertools import zip_longest
from textwrap import shorten
from typing import Any

from ..kernel import Limits, Memory
from ..kernel.profile import NEVER_FAULT
from ..kernel.text.dates import write_day
from ..kernel.text.encoding import printable
from ..runtime.events import Done, Event, Faulted, Handled, Managed, Paged, Reloaded, Started, Token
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


def show_notices(events: list[Event]) -> str:
    """Under the reply, if there is one. Return the id of the list that they end with, if any."""
    notices = [event for event in events if isinstance(event, Managed)]
    above = "\n\n" if any(isinstance(event, Token) for event in events) else ""
    if notices:
        print(above + "\n\n".join(printable(each.text) for each in notices), end="", flush=True)
    return notices[-1].offer["id"] if notices and notices[-1].offer else ""


def explain(events: list[Event]) -> str:
    """Each prompt as the model got it, and what came of it."""
    if not events or not isinstance(done := events[-1], Done):
        return ""
    limits = Limits(**done.limits)  # type: ignore[arg-type]
    window = next(event.window for event in events if isinstance(event, Paged))
    lines = [
        f"First page: {len(window.memories)} of at most {limits.memories} memories, {len(window.recent)} "
        f"recent turns, {window.tokens} of at most {limits.tokens} tokens.",
        f"Reloads: at most {limits.reloads}, each of {limits.reload_memories} memories in "
        f"{limits.reload_tokens} tokens. Highlight: {'on' if limits.highlight else 'off'}.",
        *([f"Earlier turns stay loaded, up to {limits.chat_tokens} tokens."] if limits.chat_tokens else []),
        describe_threshold(done.threshold, done.fault_probability),
    ]
    faults = [event for event in events if isinstance(event, Faulted | Handled)]
    for number, (prompt, fault) in enumerate(zip_longest(done.prompts, faults), 1):
        lines += ["", f"===== Prompt {number} ====="]
        lines += [f"--- {message['role']} ---\n{message['content']}" for message in prompt or ()]
        if isinstance(fault, Faulted):
            lines.append(f"===== Fault on “{fault.topic}”: {fault.reloaded} more loaded =====")
        elif fault:
            lines.append(f"===== {fault.handler}: {fault.request} =====")
    return "\n".join(lines)


def describe_threshold(threshold: float | None, probability: float | None = None) -> str:
    chance = "" if probability is None else f" On the first page it was {probability:.3g}."
    if threshold is None:
        return f"No fault threshold: the model faults when it writes so.{chance}"
    if threshold == NEVER_FAULT:
        return f"The threshold is set so that the model never faults.{chance}"
    return f"The model faults from a probability of {threshold:.3g}.{chance}"


def introduce(choice: dict[str, Any]) -> str:
    if choice["sends_to"]:
        return (
            f"{choice['model']}: your messages and the memories that they recall go to {choice['sends_to']}."
        )
    if choice["remote"]:
        return str(choice["model"])
    if choice["adapter"]:
        return f"{choice['model']}, with {choice['adapter']}"
    return f"{choice['model']}, untuned: it may guess. `pagefault tune` tunes it."
