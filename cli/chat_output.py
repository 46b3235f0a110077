"""A turn's events, as the terminal shows them."""

from typing import TYPE_CHECKING, Any

from .memory_output import printable
from .terminal import note

if TYPE_CHECKING:
    from ..server.turns import Event


def show(event: "Event") -> None:
    if event["type"] == "token":
        print(printable(event["text"]), end="", flush=True)
    elif event["type"] == "fault":
        outcome = f"reloaded {event['reloaded']} more" if event["reloaded"] else "nothing more to load"
        note(f"  fault on “{printable(event['topic'])}”: {outcome}")
    elif event["type"] == "handled":
        note(f"  {event['handler']}: {printable(event['request'])}")
    elif event["type"] == "start" and event["ahead"]:
        note(f"  waiting behind {event['ahead']} more")


def explain(events: list["Event"]) -> str:
    lines: list[str] = []
    for event in events:
        if event["type"] == "window":
            size = f"{len(event['memories'])} memories and {len(event['recent'])} recent turns"
            lines[:0] = [f"{size}, {event['tokens']} of {event['budget']} tokens", event["text"]]
        elif event["type"] == "fault":
            lines.append(f"Fault on “{event['topic']}”")
        elif event["type"] == "handled":
            lines.append(f"{event['handler']}: {event['request']}")
        elif event["type"] == "reload":
            lines.append(event["text"])
        elif event["type"] == "done" and event["refused"] and not event["faults"]:
            lines.append(f"The best matches were said by someone else: doubt {event['doubt']:.2f}")
        elif event["type"] == "done" and event["fault_probability"] is not None:
            lines.append(f"Fault probability on the first page: {event['fault_probability']:.2f}")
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
