"""The one loop: generate, and on a fault reload and generate again, or refuse."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal, Protocol, TypeVar

from .handlers import Handler
from .memory import Memory
from .paging.citation import cite
from .prompt import Message, PromptTurn, prompt_format, write_turns
from .protocol import MARKER, REFUSAL, screen
from .text.reasoning import after_unopened_reasoning
from .window import Window

T = TypeVar("T")
FinishReason = Literal["stop", "length", "content_filter", "tool_calls"]


@dataclass(frozen=True)
class ToolCall:
    """A call that a client of the OpenAI API is to make."""

    id: str
    name: str
    arguments: str  # JSON.


@dataclass(frozen=True)
class Finish:
    """How a reply ended. One that broke off raises instead."""

    reason: FinishReason = "stop"
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Reply:
    pieces: Iterable[str]
    fault_probability: float | None = None  # None where the back end cannot tell.
    finish: Callable[[], Finish] = Finish  # Known once the pieces are read.


class Model(Protocol):
    """It may also have a `profile`, which `Kernel.ask` then follows."""

    def reply(self, messages: Sequence[Message]) -> Reply: ...


@dataclass(frozen=True)
class Fault:
    topic: str
    reload: Window = field(default_factory=Window)
    marker: str = MARKER
    result: str = ""  # What a handler brought.
    problem: str = ""  # Or why it brought nothing.

    @property
    def resolved(self) -> bool:
        return bool(self.reload.memories or self.result)


@dataclass(frozen=True)
class Answer:
    text: str
    refused: bool
    faults: list[Fault]
    window: Window  # The first page.
    fault_probability: float | None  # On the first page.
    finish: Finish = Finish()
    sources: Sequence[Memory] = ()  # What the reply was taken from. See `citation.py`.
    turns: Sequence[PromptTurn] = ()  # The resident ones and this, for the next question's `earlier`.

    @property
    def loaded(self) -> list[Memory]:
        """Every memory that the model saw: the first page, the reloads, and then what was resident."""
        own = [*self.window.memories, *(memory for fault in self.faults for memory in fault.reload.memories)]
        resident = {memory.id: memory for turn in self.turns[:-1] for memory in turn.memories}
        ids = {memory.id for memory in own}
        return own + [memory for id, memory in resident.items() if id not in ids]


Event = str | Fault  # A piece of the reply, or a fault with what it brought in.
Reload = Callable[[str, Sequence[Window]], Window]  # From a topic and what is loaded, to new memories.


def run_loop(
    question: str,
    model: Model,
    window: Window,
    reload: Reload,
    *,
    max_reloads: int,
    handlers: Sequence[Handler] = (),
    today: date | None = None,
    on_event: Callable[[Event], None] = lambda event: None,
    brief: bool = False,
    earlier: Sequence[PromptTurn] = (),
) -> Answer:
    """`max_reloads` bounds the reloads, and apart from them the calls to handlers: a sum may need both."""
    by_marker, usages = {h.marker: h for h in handlers}, [h.usage for h in handlers]
    turn = PromptTurn(question, window, today, brief=brief)
    faults: list[Fault] = []
    probabilities = []
    while True:
        pages = [window, *turn.reloads, *(page for past in earlier for page in past.pages)]
        reply = model.reply(write_turns([*earlier, turn], usages))
        probabilities.append(reply.fault_probability)
        text, request = _relay(screen(reply.pieces, list(by_marker)), on_event)
        if request is None and (text or reply.finish().tool_calls):
            text = after_unopened_reasoning(text)
            sources = cite(question, text, pages)
            answer = Answer(text, False, faults, window, probabilities[0], reply.finish(), sources)
            break

        if not turn.last_call:
            marker, topic = request or (MARKER, "")
            fault = Fault(topic or question, marker=marker)
            repeated = any((f.marker, f.topic.casefold()) == (marker, fault.topic.casefold()) for f in faults)
            spent = sum((f.marker == MARKER) == (marker == MARKER) for f in faults)
            if not repeated and spent < max_reloads:
                if marker == MARKER:
                    fault = replace(fault, reload=reload(fault.topic, pages))
                elif marker in by_marker and topic:
                    result, problem = by_marker[marker].handle(topic)
                    fault = replace(fault, result=result, problem=problem)
            faults.append(fault)
            on_event(fault)
        if fault.resolved:
            turn = turn.after(fault.reload, fault.result)
        elif fault.marker == MARKER and not turn.last_call and prompt_format(window.prompt_version).last_call:
            turn = replace(turn, last_call=True)
        else:
            on_event(text := _refusal(fault))
            answer = Answer(text, True, faults, window, probabilities[0])
            break
    return replace(answer, turns=[*earlier, replace(turn, reply=text)])


def _refusal(fault: Fault) -> str:
    return REFUSAL if fault.marker == MARKER else f"I could not work that out. {fault.problem}".strip()


def _relay(stream: Generator[str, None, T], show: Callable[[str], None]) -> tuple[str, T]:
    """Show a screened reply as it streams. Return what was shown, and how it ended."""
    shown = ""
    while True:
        try:
            piece = next(stream)
        except StopIteration as end:
            return shown, end.value
        show(piece)
        shown += piece
