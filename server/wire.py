"""The runtime's events as the API's JSON, and back."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..kernel import Memory, Window
from ..runtime import events
from .errors import HttpError, status_of

_TYPES: dict[str, type[events.Event]] = {
    "start": events.Started,
    "loading": events.Loading,
    "token": events.Token,
    "fault": events.Faulted,
    "reload": events.Reloaded,
    "confirm": events.ConfirmCall,
    "handled": events.Handled,
    "memory": events.Managed,
    "window": events.Paged,
    "done": events.Done,
    "cancelled": events.Cancelled,
    "error": events.Failed,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def encode(event: events.Event) -> dict[str, Any]:
    """Its "type" is also the name of the server-sent event."""
    match event:
        case events.Reloaded(window):
            fields = encode_window(window)
        case events.Paged(window, budget):
            fields = encode_window(window) | {"budget": budget}
        case events.Failed(message, error):
            fields = {"message": message, "status": status_of(error)}
        case _:
            fields = asdict(event)
    return {"type": _NAMES[type(event)], **fields}


def decode(record: dict[str, Any]) -> events.Event:
    fields = dict(record)
    match name := fields.pop("type"):
        case "reload" | "window":
            memories, recent = (list(map(Memory.from_dict, fields.pop(k))) for k in ("memories", "recent"))
            fields["window"] = Window(memories, fields.pop("text"), fields.pop("tokens"), recent)
        case "done":
            fields["usage"] = events.Usage(**fields["usage"])
            fields["timings"] = events.Timings(**fields["timings"])
        case "error":
            fields["error"] = HttpError(fields.pop("status"), fields["message"])
    return _TYPES[name](**fields)


def encode_window(window: Window) -> dict[str, Any]:
    return {
        "memories": records(window.memories),
        "recent": records(window.recent),
        "text": window.text,
        "tokens": window.tokens,
    }


def records(memories: Sequence[Memory]) -> list[dict[str, Any]]:
    return [memory.to_dict() for memory in memories]
