"""The tokens of each turn that a row teaches: the prompt as generation would see it, and the reply."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..inference.chat_format import THINK, THINK_END, ChatFormat
from ..kernel import PagefaultError
from ..kernel.prompt import Message
from .rows import Row

_EMPTY_THINKING = rf"{THINK}\s*(?:{THINK_END}\s*)?"
_LANDMARK = 16  # Characters at a prompt's end, by which it is found again in the whole chat.


@dataclass(frozen=True)
class Exchange:
    prompt: list[int]
    reply: list[int]
    last_turn: int = 0  # Where the prompt's last message starts.
    unscored: list[int] = field(default_factory=list)  # Places in `reply` that hold what others said.


def encode_turns(row: Row, chat: ChatFormat, path: Path) -> list[Exchange]:
    try:
        if not row.messages:
            first, *rest = chat.encode_document(row.record["text"])
            return [Exchange([first], rest)]
        if row.record.get("tools") or not all(map(_is_plain, row.messages)):
            return [_templated(row, place, chat) for place in row.learned]
        return [_plain(row, place, chat) for place in row.learned]
    except PagefaultError as error:
        raise PagefaultError(f"{path}, line {row.line}: {error}") from error


def join_turns(turns: list[Exchange]) -> list[Exchange]:
    """One sequence for a whole chat. A template that rewrites earlier turns keeps them apart."""
    joined = turns[:1]
    for turn in turns[1:]:
        last = joined[-1]
        if turn.prompt[: len(seen := last.prompt + last.reply)] != seen:
            joined.append(turn)
            continue
        between = turn.prompt[len(seen) :]
        unscored = [*last.unscored, *range(len(last.reply), len(last.reply) + len(between))]
        joined[-1] = Exchange(last.prompt, last.reply + between + turn.reply, last.last_turn, unscored)
    return joined


def _is_plain(message: Message) -> bool:
    return message.keys() == {"role", "content"} and message["role"] in ("system", "user", "assistant")


def _plain(row: Row, place: int, chat: ChatFormat) -> Exchange:
    prompt, reply = row.messages[:place], row.messages[place]["content"]
    return Exchange(chat.encode_prompt(prompt), chat.encode_reply(reply), chat.last_turn_start(prompt))


def _templated(row: Row, place: int, chat: ChatFormat) -> Exchange:
    """A turn of a chat with tools or reasoning, which only the model's own template can write out."""
    *history, message = messages = [dict(each) for each in row.messages[: place + 1]]
    reasoning = [each.pop("reasoning_content", None) for each in messages][-1]
    tools = row.record.get("tools")
    prompt = chat.render(history, tools, prompt=True, thinking=bool(reasoning))
    reply = _after(re.sub(rf"{_EMPTY_THINKING}\Z", "", prompt), chat.render(messages, tools, prompt=False))
    reply = re.sub(rf"\A\s*{_EMPTY_THINKING}", "", reply)
    calls: Any = message.get("tool_calls", ())
    if not all(chat.escape(str(call["function"]["name"])) in reply for call in calls):
        raise PagefaultError("The model's chat template does not write tool calls.")
    if reasoning:
        prompt = re.sub(rf"{THINK}\s*{THINK_END}\s*\Z", "", prompt)
        opening = "" if prompt.rstrip().endswith(THINK) else f"{THINK}\n"
        reply = f"{opening}{chat.escape(reasoning)}\n{THINK_END}\n\n{reply}"
    tokens = chat.encode_rendered(reply)
    end = next((n for n, token in enumerate(tokens) if token in chat.stop_tokens), None)
    return Exchange(
        chat.encode_rendered(prompt), [*tokens, chat.end_of_turn] if end is None else tokens[: end + 1]
    )


def _after(prompt: str, whole: str) -> str:
    if whole.startswith(prompt):
        return whole.removeprefix(prompt)
    if prompt[-_LANDMARK:] not in whole:
        raise PagefaultError("The model's chat template writes this reply otherwise than it prompts for it.")
    return whole.rpartition(prompt[-_LANDMARK:])[2]
