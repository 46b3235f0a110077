"""A window with the examples on it, and the rows that it becomes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TypedDict

from ..kernel import Kernel, Limits, Window
from ..kernel.prompt import Message, build_prompt
from ..kernel.window import line
from .conversation import Conversation
from .labels import Example, Labeller
from .names import Names, rename

SYNTHETIC = "synthetic"  # The `conversation` of every generated row.


class Row(TypedDict):
    messages: list[Message]
    kind: str
    conversation: str
    window: str


@dataclass(frozen=True)
class Lesson:
    window: Window
    examples: list[Example]
    names: Names = field(default_factory=dict)  # The window is already under these. The examples are not.

    def rows(self, conversation: str, window: str, today: date | None) -> Iterator[Row]:
        for example in self.examples:
            question = rename(example.question.text, self.names)
            messages = build_prompt(self.window, question, today=today, reloads=example.reloads)
            messages.append(Message(role="assistant", content=rename(example.reply, self.names)))
            yield Row(messages=messages, kind=example.kind, conversation=conversation, window=window)


def own_windows(conversation: Conversation, kernel: Kernel, limits: Limits) -> Iterator[Lesson]:
    """Each question on the window that chat would page for it. Validation uses these."""
    labeller = Labeller(conversation)
    for question in conversation.questions:
        window = kernel.page(question.text, limits.memories, limits.tokens, today=conversation.today)
        example = None if question.disputed else labeller.label(question, window.memories)
        if example and (lesson := without_cut_answers(Lesson(window, [example]))).examples:
            yield lesson


def without_cut_answers(lesson: Lesson) -> Lesson:
    """The pager shows only part of a memory that could never fit, and that part may lack the answer."""

    def is_cut(example: Example) -> bool:
        return any(
            memory.id in example.question.evidence and line(memory) not in window.text
            for window in (lesson.window, *example.reloads)
            for memory in window.memories
        )

    return replace(lesson, examples=[one for one in lesson.examples if one.topic or not is_cut(one)])
