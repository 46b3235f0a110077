"""The prompt formats, by version. An adapter is trained on one, so a released format never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from textwrap import indent
from typing import TypedDict

from .errors import PagefaultError
from .protocol import defuse, fault_line
from .text.dates import write_day
from .window import Window

INSTRUCTIONS = (
    "You are a helpful assistant with a long-term memory. Answer questions about people and the past "
    f"from the memories only. If they do not hold the answer, reply {fault_line('<topic>')}"
)


@dataclass(frozen=True)
class PromptFormat:
    instructions: str
    brevity: str = ""  # What asks for a benchmark's short answer, in place of a sentence.


FORMATS = {
    1: PromptFormat(INSTRUCTIONS),
    2: PromptFormat(
        f"{INSTRUCTIONS}\nA later memory that changes an earlier one is what holds now.",
        brevity="Answer in a few words.",
    ),
}
LATEST_VERSION = max(FORMATS)


def prompt_format(version: int) -> PromptFormat:
    if version not in FORMATS:
        raise PagefaultError(
            f"There is no prompt version {version} in this pagefault, whose latest is {LATEST_VERSION}."
        )
    return FORMATS[version]


class Message(TypedDict):
    role: str
    content: str


def build_prompt(
    window: Window,
    question: str,
    *,
    today: date | None = None,
    reloads: Sequence[Window] = (),
    usages: Sequence[str] = (),
    results: Sequence[str] = (),
    brief: bool = False,
) -> list[Message]:
    """Order the parts from the most lasting to the least, so that a reload keeps the cached prefix.

    The format is the one that `window` was paged for. `usages` and `results` come from fault handlers.
    """
    wording = prompt_format(window.prompt_version)
    instructions = "\n".join([wording.instructions, *usages])
    messages = [Message(role="system", content=f"{instructions}\n\nMemories:\n{window.text or '(none)'}")]
    for turn in window.recent:
        _append(messages, "assistant" if turn.source_role == "assistant" else "user", defuse(turn.content))
    parts = [f"More memories:\n{reload.text}" for reload in reloads] + list(map(defuse, results))
    if today:
        parts.append(f"Today is {write_day(today)}.")
    if brief and wording.brevity:
        parts.append(wording.brevity)
    if highlight := [window, *reloads][-1].highlight:
        parts.append(indent(highlight, "> "))
    _append(messages, "user", "\n\n".join([*parts, defuse(question)]))
    return messages


def _append(messages: list[Message], role: str, content: str) -> None:
    """Some chat templates refuse turns that do not alternate, starting with the user."""
    last = messages[-1]
    if last["role"] == role:
        last["content"] += f"\n\n{content}"
    elif role == "user" or last["role"] != "system":
        messages.append(Message(role=role, content=content))
