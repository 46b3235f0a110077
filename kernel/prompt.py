"""The prompt formats, by version. An adapter is trained on one, so a released format never changes."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain, groupby
from operator import itemgetter
from textwrap import indent
from typing import Any, Self, TypedDict

from .errors import PagefaultError
from .memory import Memory
from .protocol import defuse, fault_line
from .text.dates import day_name
from .window import Window

INSTRUCTIONS = (
    "You are a helpful assistant with a long-term memory. Answer questions about people and the past "
    f"from the memories only. If they do not hold the answer, reply {fault_line('<topic>')}"
)


@dataclass(frozen=True)
class PromptFormat:
    instructions: str
    brevity: str = ""  # What asks for a benchmark's short answer, in place of a sentence.
    weekdays: bool = False  # Whether a day's header, and today's date, name the day of the week.
    calculator: bool = False  # Whether a tuned model has learned to use it.
    last_call: str = ""  # Said when a fault finds nothing, so that a needless one still ends in an answer.


_CHANGES = f"{INSTRUCTIONS}\nA later memory that changes an earlier one is what holds now."
_BREVITY = "Answer in a few words."
_LAST_CALL = "No more memories were found. Answer only if you need none."
FORMATS = {
    1: PromptFormat(INSTRUCTIONS),
    2: PromptFormat(_CHANGES, _BREVITY),
    3: PromptFormat(_CHANGES, _BREVITY, weekdays=True, calculator=True, last_call=_LAST_CALL),
}
DEFAULT_VERSION = 2  # For a model that no preset or adapter speaks for, such as a remote one.


def prompt_format(version: int) -> PromptFormat:
    if version not in FORMATS:
        raise PagefaultError(
            f"There is no prompt version {version} in this pagefault, whose latest is {max(FORMATS)}."
        )
    return FORMATS[version]


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True)
class PromptTurn:
    """A question with all that was loaded for it. Once it has its reply, it can stay resident."""

    question: str
    window: Window
    today: date | None = None
    reloads: Sequence[Window] = ()
    results: Sequence[str] = ()  # From fault handlers.
    brief: bool = False
    last_call: bool = False
    reply: str = ""

    @property
    def pages(self) -> list[Window]:
        return [self.window, *self.reloads]

    @property
    def memories(self) -> list[Memory]:
        return [memory for page in self.pages for memory in (*page.memories, *page.recent)]

    def after(self, reload: Window, result: str) -> Self:
        """With what a fault brought in."""
        if reload.memories:
            return replace(self, reloads=[*self.reloads, reload])
        return replace(self, results=[*self.results, result])


def build_prompt(
    window: Window,
    question: str,
    *,
    usages: Sequence[str] = (),
    earlier: Sequence[PromptTurn] = (),
    **parts: Any,
) -> list[Message]:
    """After the `earlier` turns of its chat. `parts` are the other fields of a `PromptTurn`."""
    return write_turns([*earlier, PromptTurn(question, window, **parts)], usages)


def write_turns(turns: Sequence[PromptTurn], usages: Sequence[str] = ()) -> list[Message]:
    """A reload or a new turn only appends, so the cached prefix holds. It adds the lines not yet shown.

    The format is the one that the first window was paged for. `usages` come from fault handlers.
    """
    first = turns[0].window
    wording = prompt_format(first.prompt_version)
    instructions = "\n".join([wording.instructions, *usages])
    messages = [Message(role="system", content=f"{instructions}\n\nMemories:\n{first.text or '(none)'}")]
    for said in first.recent:
        _append(messages, "assistant" if said.source_role == "assistant" else "user", defuse(said.content))
    shown, today = set(_entries(first.text)), None
    for turn in turns:
        pages = [_unshown(turn.window.text, shown), *(reload.text for reload in turn.reloads)]
        shown.update(entry for page in pages for entry in _entries(page))
        parts = [f"More memories:\n{page}" for page in pages if page] + list(map(defuse, turn.results))
        if turn.today and turn.today != today:
            today = turn.today
            parts.append(f"Today is {day_name(today, wording.weekdays)}.")
        if turn.brief and wording.brevity:
            parts.append(wording.brevity)
        if turn.last_call:
            parts.append(wording.last_call)
        if highlight := turn.pages[-1].highlight:
            parts.append(indent(highlight, "> "))
        _append(messages, "user", "\n\n".join([*parts, defuse(turn.question)]))
        if turn.reply:
            _append(messages, "assistant", defuse(turn.reply))
    return messages


def _entries(page: str) -> Iterator[tuple[str, str]]:
    """Each line of a page under its header. An indented line belongs to the one before it."""
    header = ""
    for line in filter(None, re.split(r"\n(?! )", page)):
        if line.startswith("["):
            header = line
        else:
            yield header, line


def _unshown(page: str, shown: Container[tuple[str, str]]) -> str:
    new = (entry for entry in _entries(page) if entry not in shown)
    days = ([header, *(line for _, line in entries)] for header, entries in groupby(new, itemgetter(0)))
    return "\n".join(filter(None, chain.from_iterable(days)))


def _append(messages: list[Message], role: str, content: str) -> None:
    """Some chat templates refuse turns that do not alternate, starting with the user."""
    last = messages[-1]
    if last["role"] == role:
        last["content"] += f"\n\n{content}"
    elif role == "user" or last["role"] != "system":
        messages.append(Message(role=role, content=content))
