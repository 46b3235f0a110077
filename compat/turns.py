"""Turns as the release told of them: each event is a dict."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ..kernel.loop import Event as LoopEvent
from ..runtime import events, turns
from ..server.wire import encode
from .widening import alias, old_keywords

ENDINGS = ("done", "cancelled", "error")
Event = dict[str, Any]


class ClientChat(turns.ClientChat):
    __init__ = old_keywords(chore="background_task")(turns.ClientChat.__init__)
    chore = alias("background_task")


@dataclass
class Job(turns.Job):
    def __post_init__(self) -> None:
        self.emit = _encoding(self.emit)


def relay_to(emit: Callable[[Event], None]) -> Callable[[LoopEvent], None]:
    return events.relay_to(_encoding(emit))


def as_dicts(stream: Generator[events.Event, None, None]) -> Generator[Event, None, None]:
    with closing(stream):  # Which cancels the turn.
        yield from map(encode, stream)


def _encoding(emit: Callable[[Any], None]) -> Callable[[events.Event | Event], None]:
    return lambda event: emit(event if isinstance(event, dict) else encode(event))
