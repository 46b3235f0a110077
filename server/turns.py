"""A turn as it is asked for, and the events that tell how it goes."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any
from uuid import uuid4

from pydantic import Field

from ..kernel import Fault, Memory, PagefaultError, Window
from ..kernel.loop import Event as LoopEvent
from ..kernel.prompt import Message
from ..kernel.protocol import MARKER
from .settings import Caution, HandlerName, MaxTokens, Name, Privacy, Strict

MAX_CHARACTERS = 100_000
CONFIRM_SECONDS = 120
ENDINGS = ("done", "cancelled", "error")  # A turn's last event is one of these.

Event = dict[str, Any]  # Its "type" is the name of the server-sent event.
Text = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS, pattern=r"[^\s\x1c-\x1f]")]


class TurnRequest(Strict):
    text: Text
    image: str | None = Field(
        default=None, min_length=1, description="A base64 data: URL of a PNG, JPEG, GIF or WebP."
    )
    session: Name | None = Field(default=None, description="Null: the talk of the last half hour.")
    privacy: Privacy = Field(
        default="persistent", description="It counts only if stricter than the daemon's mode."
    )
    form: bool = Field(default=True, description="False: this turn does not set off forming.")
    model: Name | None = Field(default=None, description="For this turn only, like the four below.")
    adapter: Name | None = None
    caution: Caution = 0.0
    max_tokens: MaxTokens | None = None
    handlers: list[HandlerName] | None = Field(default=None, max_length=3)
    confirms: bool = Field(default=False, description="The client answers `confirm` events.")


class Refused(PagefaultError):
    """A request that is turned away with an HTTP status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class ClientChat:
    """What a client of the OpenAI API sends along with its question."""

    instructions: str
    history: Sequence[Message]
    chore: bool  # The client's own request, such as for a title. It has nothing to do with memory.


@dataclass
class Job:
    request: TurnRequest
    scope: str
    emit: Callable[[Event], None]
    client: ClientChat | None = None
    id: str = field(default_factory=lambda: str(uuid4()))
    privacy: Privacy = "persistent"  # The strictest mode that held at any time since it was asked for.
    cancelled: threading.Event = field(default_factory=threading.Event)
    asked_at: float = field(default_factory=time.perf_counter)
    awaiting: tuple[str, "Future[bool]"] | None = None  # The call that the user is being asked about.

    def confirm(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Ask the user. Silence, a stop, or a client that cannot ask all mean no."""
        if not self.request.confirms:
            return False
        call, answer = self.awaiting = str(uuid4()), Future[bool]()
        self.emit({"type": "confirm", "call": call, "tool": tool, "arguments": arguments})
        deadline = time.monotonic() + CONFIRM_SECONDS
        while not (answer.done() or self.cancelled.wait(0.05) or time.monotonic() > deadline):
            pass
        self.awaiting = None
        return answer.done() and answer.result() and not self.cancelled.is_set()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled


def relay_to(emit: Callable[[Event], None]) -> Callable[[LoopEvent], None]:
    """Pass on the loop's events as a turn's."""

    def relay(event: LoopEvent) -> None:
        if not isinstance(event, Fault):
            emit({"type": "token", "text": event})
            return
        if event.marker != MARKER:
            handler = event.marker.removesuffix("_NEEDED").lower()
            emit({"type": "handled", "handler": handler, "request": event.topic, "problem": event.problem})
            return
        emit({"type": "fault", "topic": event.topic, "reloaded": len(event.reload.memories)})
        if event.reload.memories:
            emit({"type": "reload", **describe(event.reload)})

    return relay


def describe(window: Window) -> dict[str, Any]:
    return {
        "memories": records(window.memories),
        "recent": records(window.recent),
        "text": window.text,
        "tokens": window.tokens,
    }


def records(memories: Sequence[Memory]) -> list[dict[str, Any]]:
    return [memory.to_dict() for memory in memories]
