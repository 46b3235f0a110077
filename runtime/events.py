"""What a turn reports as it goes: `Started` first, and one `Ending` last."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import TypedDict  # Pydantic takes no other before Python 3.12.

from ..kernel import Fault, Window
from ..kernel.loop import Event as LoopEvent
from ..kernel.loop import FinishReason, ToolCall
from ..kernel.prompt import Message
from ..kernel.protocol import MARKER

if TYPE_CHECKING:  # The CLI imports this module at start-up, and the settings bring pydantic.
    from .settings import Privacy


@dataclass(frozen=True)
class Started:
    id: str
    ahead: int  # Turns that run before this one.
    privacy: "Privacy"


@dataclass(frozen=True)
class Loading:
    model: str


@dataclass(frozen=True)
class Token:
    text: str


@dataclass(frozen=True)
class Faulted:
    """Tokens before it are not part of the answer."""

    topic: str
    reloaded: int


@dataclass(frozen=True)
class Reloaded:
    window: Window


@dataclass(frozen=True)
class ConfirmCall:
    """A tool call waits for the user. `Engine.confirm` gives the answer."""

    call: str
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Handled:
    """A fault went to a handler."""

    handler: str
    request: str
    problem: str


OfferAction = Literal["erase", "erase-all", "pin"]


class OfferEntry(TypedDict):
    label: str  # "1", or "1a" for what leans on that.
    under: str | None
    proposed: bool  # A plain yes takes it.
    id: str
    kind: str
    day: str
    text: str  # An excerpt.
    more: int  # How many further memories it stands for.


class Offer(TypedDict):
    """A list that waits for the user's consent."""

    id: str
    action: OfferAction
    title: str
    entries: list[OfferEntry]


@dataclass(frozen=True)
class Managed:
    """What came of a request to manage memory. After `asked`, the next message may be the answer."""

    outcome: Literal["asked", "erased", "pinned", "unpinned", "shown", "unchanged"]
    text: str = ""  # The notice, in Markdown.
    ids: list[str] = field(default_factory=list)  # What was erased, pinned or unpinned.
    offer: Offer | None = None


@dataclass(frozen=True)
class Paged:
    """The first page, reported after the reply."""

    window: Window
    budget: int


@dataclass(frozen=True)
class Usage:
    """In tokens. For a remote model these are estimates."""

    prompt: int = 0
    reply: int = 0
    cut: bool = False


@dataclass(frozen=True)
class Timings:
    """In seconds. `model` and `kernel` add up to `total`."""

    waiting: float = 0.0
    first_token: float = 0.0
    model: float = 0.0
    kernel: float = 0.0
    total: float = 0.0
    tokens_computed: int | None = None  # By a local model.


@dataclass(frozen=True)
class Done:
    text: str
    refused: bool = False
    faults: list[str] = field(default_factory=list)  # Their topics.
    fault_probability: float | None = None
    loaded: list[str] = field(default_factory=list)  # The ids of the memories that the model saw.
    stored: bool = False
    question_id: str | None = None
    reply_id: str | None = None
    usage: Usage = Usage()
    timings: Timings = Timings()
    finish_reason: FinishReason = "stop"
    tool_calls: list[ToolCall] = field(default_factory=list)  # For a client of the OpenAI API to make.
    sources: list[str] = field(default_factory=list)  # Those of `loaded` that the reply was taken from.
    not_stored: str | None = None  # Why, if it was not.
    prompts: list[list[Message]] = field(default_factory=list)  # What the model was given, at each attempt.
    limits: dict[str, int] = field(default_factory=dict)  # The model's own `Limits`.
    threshold: float | None = None  # The fault probability from which it faults, with the turn's caution.


@dataclass(frozen=True)
class Cancelled:
    pass


@dataclass(frozen=True)
class Failed:
    message: str
    error: Exception


Ending = Done | Cancelled | Failed
Event = Started | Loading | Token | Faulted | Reloaded | ConfirmCall | Handled | Managed | Paged | Ending


def relay_to(emit: Callable[[Event], None]) -> Callable[[LoopEvent], None]:
    """Pass on the loop's events as a turn's."""

    def relay(event: LoopEvent) -> None:
        if not isinstance(event, Fault):
            emit(Token(event))
        elif event.marker != MARKER:
            emit(Handled(event.marker.removesuffix("_NEEDED").lower(), event.topic, event.problem))
        else:
            emit(Faulted(event.topic, len(event.reload.memories)))
            if event.reload.memories:
                emit(Reloaded(event.reload))

    return relay
