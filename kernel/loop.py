"""The one loop: generate, and on a fault reload and generate again, or refuse."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from .errors import PagefaultError
from .memory import Memory
from .prompt import Message, build_prompt
from .protocol import REFUSAL, screen
from .window import Window


@dataclass(frozen=True)
class Reply:
    pieces: Iterable[str]
    fault_probability: float | None = None  # None where the back end cannot tell.


class Model(Protocol):
    def reply(self, messages: Sequence[Message]) -> Reply: ...


@dataclass(frozen=True)
class Limits:
    """The size of a window. `memories` and `tokens` bound the first page, and each reload adds to them."""

    memories: int = 30
    tokens: int = 3000
    reloads: int = 2
    reload_memories: int = 6
    reload_tokens: int = 400
    max_doubt: float = 1.0  # Above this, the kernel refuses without asking the model. See `doubt.py`.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < (least := int(name == "tokens")):
                raise PagefaultError(f"A window's {name} must be at least {least}, not {value}.")


@dataclass(frozen=True)
class Fault:
    topic: str
    reload: Window = field(default_factory=Window)  # Empty if the fault ended in a refusal.


@dataclass(frozen=True)
class Answer:
    text: str
    refused: bool
    faults: list[Fault]
    window: Window  # The first page.
    fault_probability: float | None  # On the first page.
    doubt: float = 0.0

    @property
    def loaded(self) -> list[Memory]:
        """Every memory that the model saw."""
        return [*self.window.memories, *(memory for fault in self.faults for memory in fault.reload.memories)]


Event = str | Fault  # A piece of the reply, or a fault with what it brought in.
Reload = Callable[[str, Sequence[Window]], Window]  # From a topic and what is loaded, to new memories.


def run_loop(
    question: str,
    model: Model,
    window: Window,
    reload: Reload,
    *,
    max_reloads: int,
    today: date | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
) -> Answer:
    faults: list[Fault] = []
    probabilities = []
    while True:
        reloads = [fault.reload for fault in faults]
        reply = model.reply(build_prompt(window, question, today=today, reloads=reloads))
        probabilities.append(reply.fault_probability)
        text, topic = _relay(reply, on_event)
        if topic is None and text:
            return Answer(text, False, faults, window, probabilities[0])

        topic = topic or question
        repeated = topic.casefold() in (fault.topic.casefold() for fault in faults)
        exhausted = repeated or len(faults) == max_reloads
        faults.append(Fault(topic, Window() if exhausted else reload(topic, [window, *reloads])))
        on_event(faults[-1])
        if not faults[-1].reload.memories:
            on_event(REFUSAL)
            return Answer(REFUSAL, True, faults, window, probabilities[0])


def _relay(reply: Reply, show: Callable[[str], None]) -> tuple[str, str | None]:
    """Show a reply as it streams. Return what was shown, and the topic if it ended in a fault."""
    shown, stream = "", screen(reply.pieces)
    while True:
        try:
            piece = next(stream)
        except StopIteration as end:
            return shown, end.value
        show(piece)
        shown += piece
