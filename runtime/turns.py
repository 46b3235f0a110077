"""A turn as it is asked for, and as it waits or runs."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any
from uuid import uuid4

from pydantic import Field

from ..kernel.prompt import Message
from .errors import Interrupted
from .events import ConfirmCall, Event
from .settings import Caution, HandlerName, MaxTokens, Name, Privacy, Strict

MAX_CHARACTERS = 100_000
CONFIRM_SECONDS = 120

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
    offer: str | None = Field(
        default=None,
        max_length=64,
        description="For a client that draws lists itself: the id of the one that it shows, or empty.",
    )


@dataclass
class BegunReply:
    """The assistant's message at the end of a client's chat, which the model goes on with."""

    text: str
    gap: str | None = None  # The white space that the model wrote first, which the loop trims. None: no word.


@dataclass(frozen=True)
class ClientChat:
    """What a client of the OpenAI API sends along with its question."""

    instructions: str
    history: Sequence[Message]
    background_task: bool  # The client's own request, such as for a title. It involves no memory.
    wrapped: str = ""  # The whole message, if the question is only part of it.
    tool_messages: Sequence[Message] = ()  # Calls and their results since the question.
    options: Mapping[str, Any] = field(default_factory=dict)  # See `inference/options.py`.
    typed: bool = True  # The question is surely a person's own, and new, so it may manage memory.
    begun: BegunReply | None = None
    private: frozenset[int] = frozenset()  # The digests of messages that were kept out of the store.

    @property
    def resumed(self) -> bool:
        """Whether the model has started on this question before."""
        return bool(self.tool_messages or self.begun)

    @property
    def needs(self) -> Mapping[str, Any]:
        """What the model must support."""
        return {"tools": [], **self.options} if self.tool_messages else self.options

    @property
    def adds_text(self) -> bool:
        """Whether the prompt holds more of it than the question."""
        return bool(self.instructions or self.history or self.wrapped or self.resumed)


@dataclass
class QueuedTurn:
    request: TurnRequest
    scope: str
    emit: Callable[[Event], None]
    client: ClientChat | None = None
    id: str = field(default_factory=lambda: str(uuid4()))
    privacy: Privacy = "persistent"  # The strictest mode that held at any time since it was asked for.
    cancelled: threading.Event = field(default_factory=threading.Event)
    asked_at: float = field(default_factory=time.perf_counter)
    awaiting: tuple[str, "Future[bool]"] | None = None  # The call that the user is being asked about.
    give_way: Callable[[], None] = lambda: None  # Runs a waiting turn, while this one's server is silent.
    received: Callable[[], None] = lambda: None  # Call it when the message is stored, or is known not to be.

    def confirm(self, tool: str, arguments: dict[str, Any]) -> bool:
        """Ask the user. Silence, a stop, or a client that cannot ask all mean no."""
        if not self.request.confirms:
            return False
        call, answer = self.awaiting = str(uuid4()), Future[bool]()
        self.emit(ConfirmCall(call, tool, arguments))
        deadline = time.monotonic() + CONFIRM_SECONDS
        while not (answer.done() or self.cancelled.wait(0.05) or time.monotonic() > deadline):
            pass
        self.awaiting = None
        return answer.done() and answer.result() and not self.cancelled.is_set()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Interrupted
