"""A window with the examples on it, and the rows that it becomes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TypedDict

from ..kernel import Handler, Kernel, Limits, Memory, PagefaultError, Window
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
    usages: tuple[str, ...] = ()  # Of the handlers that are on.
    brief: bool = False  # Whether short answers are asked for.

    def rows(self, conversation: str, window: str, today: date | None) -> Iterator[Row]:
        for example in self.examples:
            question = rename(example.question.text, self.names)
            messages = build_prompt(
                replace(self.window, highlight=example.highlight),
                question,
                today=today,
                reloads=example.reloads,
                usages=self.usages,
                results=example.results,
                brief=self.brief,
            )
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


def whole_window(conversation: Conversation, kernel: Kernel, limits: Limits) -> Lesson:
    """Every question on one window, for a chat too short to need paging. The user's turns go first."""
    ranked = sorted(conversation.memories, key=lambda memory: memory.source_role != "user")
    window, labeller = kernel.pack(ranked, limits.memories, limits.tokens), Labeller(conversation)
    examples = (labeller.label(question, window.memories) for question in conversation.questions)
    return without_cut_answers(Lesson(window, [example for example in examples if example]))


def with_highlights(lesson: Lesson, kernel: Kernel, today: date | None) -> Lesson:
    """Each example as chat would put it, with the best memory for its own question."""

    def highlighted(example: Example) -> Example:
        window, *reloads = (
            each if each.highlight else kernel.highlight(each, example.question.text, today=today)
            for each in (lesson.window, *example.reloads)
        )
        return replace(example, highlight=window.highlight, reloads=tuple(reloads))

    return replace(lesson, examples=list(map(highlighted, lesson.examples)))


def with_calculator(lesson: Lesson, calculator: Handler) -> Lesson:
    """The same lesson with the calculator on. A sum then takes two rounds: the call, and the answer."""
    examples = []
    for example in lesson.examples:
        if example.topic or not (calculation := example.question.calculation):
            examples.append(example)
            continue
        result, problem = calculator.handle(calculation)
        if problem:
            raise PagefaultError(f"The calculator cannot do {calculation!r}: {problem}")
        examples.append(replace(example, kind="calc_call", topic=calculation, marker=calculator.marker))
        examples.append(replace(example, kind="calc_answer", results=(result,)))
    return replace(lesson, examples=examples, usages=(calculator.usage,))


def without_cut_answers(lesson: Lesson) -> Lesson:
    """The pager shows only part of a memory that could never fit, and that part may lack the answer."""

    def is_cut(example: Example) -> bool:
        return any(
            memory.id in example.question.evidence and not _is_whole(memory, window)
            for window in (lesson.window, *example.reloads)
            for memory in window.memories
        )

    return replace(lesson, examples=[one for one in lesson.examples if one.topic or not is_cut(one)])


def _is_whole(memory: Memory, window: Window) -> bool:
    if memory.id in window.lines:  # Marks and distances lengthen a line, and a cut leaves its ellipsis.
        return window.lines[memory.id][1].count("…") <= memory.content.count("…")
    return line(memory) in window.text
