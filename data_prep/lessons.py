"""Examples that share the start of their prompt, and the rows that they become."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NotRequired, TypedDict

from ..kernel import Memory, Window
from ..kernel.prompt import Message, PromptTurn, write_turns
from ..kernel.protocol import MARKER, defuse, fault_line
from .conversation import Question
from .labels import Label
from .words import tidy_answer


class PreparedRow(TypedDict):
    messages: list[Message]  # With no reply at the end, the target is the base model's own.
    kind: str
    conversation: str
    window: str
    # Where the base model's own reply may replace the written one: how to grade it, and an easier prompt.
    question: NotRequired[dict[str, Any]]
    evidence: NotRequired[list[Message]]


@dataclass(frozen=True)
class Example:
    question: Question
    label: Label
    window: Window
    reloads: tuple[Window, ...] = ()
    results: tuple[str, ...] = ()  # What handlers have brought.
    last_call: bool = False
    marker: str = MARKER
    evidence: Window | None = None  # With nothing else in it.

    def reply(self, *, brief: bool = False) -> str:
        """Empty for a message that needs no memory."""
        if self.label.topic:
            return fault_line(defuse(self.label.topic), self.marker)
        return written_answer(self.question, brief=brief)


@dataclass(frozen=True)
class Lesson:
    """Its examples are different ways for one chat to go on."""

    examples: list[Example]
    today: date | None
    earlier: Sequence[PromptTurn] = ()
    usages: tuple[str, ...] = ()  # Of the handlers that are on.
    brief: bool = False  # Whether short answers are asked for.

    def rows(self, conversation: str, window: str) -> Iterator[PreparedRow]:
        for each in self.examples:
            turn = PromptTurn(
                each.question.text,
                each.window,
                self.today,
                each.reloads,
                each.results,
                self.brief,
                each.last_call,
            )
            messages = write_turns([*self.earlier, turn], self.usages)
            if reply := each.reply(brief=self.brief):
                messages.append(Message(role="assistant", content=reply))
            row = PreparedRow(
                messages=messages, kind=each.label.kind, conversation=conversation, window=window
            )
            if each.evidence and not each.label.topic and not self.brief:
                alone = replace(turn, window=each.evidence, reloads=(), last_call=False)
                asked = self.earlier if each.question.follows else ()
                row["question"] = each.question.to_dict()
                row["evidence"] = write_turns([*(replace(one, window=each.evidence) for one in asked), alone])
            yield row


def written_answer(question: Question, *, brief: bool) -> str:
    answer = question.answer or ""
    # After a semicolon, an open-domain answer goes on to explain itself, and that part is never scored.
    short = tidy_answer(answer.partition(";")[0] if question.category == "open-domain" else answer) or answer
    return defuse(short if brief else question.reply or short)


def whole_memories(window: Window) -> list[Memory]:
    """Less those of which only a part is shown. A cut leaves its ellipsis."""
    return [
        memory
        for memory in window.memories
        if window.lines.get(memory.id, ("", ""))[1].count("…") <= memory.content.count("…")
    ]
