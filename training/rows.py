"""The one reader of examples: JSON Lines with a chat, a prompt and its completion, or a text on each line."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ..kernel import PagefaultError
from ..kernel.files import parse_json, read_text
from ..kernel.prompt import Message

_ROLES = ("system", "user", "assistant", "tool", "ipython")
_TOOL_KEYS = ("name", "tool_call_id")
_REASONING = re.compile(r"\A<think>(.*?)</think>\s*", re.DOTALL)


@dataclass(frozen=True)
class Row:
    messages: list[Message]  # The last is a reply to learn. Empty for a plain text.
    window: str | int  # Rows that share it share a prefix. A row without one has its line's number.
    record: dict[str, Any]  # As the file has it.
    learned: tuple[int, ...] = (-1,)  # The messages to train on.
    line: int = 0

    @property
    def kind(self) -> str:
        return str(self.record.get("kind", "answer"))


def read_rows(path: Path) -> list[Row]:
    return parse_rows(read_lines(path), path)


def read_lines(path: Path) -> list[str]:
    """Not `splitlines`, which also splits at characters that JSON leaves unescaped."""
    if not (text := read_text(path)).strip():
        raise PagefaultError(f"{path} holds no examples.")
    lines = re.split("\r\n?|\n", text)
    if "\n" in text.strip():
        with suppress(ValueError, RecursionError):
            json.loads(text)
            raise PagefaultError(f"{path} is one JSON document. It should have one example on each line.")
    return lines


def parse_rows(lines: Sequence[str], path: Path) -> list[Row]:
    """Less the rows with nothing to learn."""
    rows = [_parse_row(line, number, path) for number, line in enumerate(lines, 1) if line.strip()]
    if not (rows := [row for row in rows if row.learned]):
        raise PagefaultError(
            f"{path} has nothing to learn: every reply has weight 0, or every text is blank."
        )
    return rows


def by_window(rows: Iterable[Row]) -> list[list[Row]]:
    groups: dict[str | int, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.window, []).append(row)
    return list(groups.values())


def read_messages(row: Any, where: str) -> list[Message]:
    """Each has a role and its text. Tool calls and `reasoning_content` stay beside them."""
    turns = _turns(row, where)
    messages = [_message(turn, f"{where}, message {number}") for number, turn in enumerate(turns, 1)]
    if not any(message["role"] == "assistant" for message in messages[1:]):
        raise PagefaultError(f"{where} needs `messages` with a reply of the assistant's after the first.")
    return messages


def _parse_row(line: str, number: int, path: Path) -> Row:
    record = parse_json(line, where := f"{path}, line {number}")
    if _has(record, "tools"):
        record = _with_tools_read(record, where)
    if _has(record, "text") and not _has(record, "messages") and not _has(record, "completion"):
        if not isinstance(record["text"], str):
            raise PagefaultError(f"{where}: `text` is not a string.")
        return Row([], number, record, (-1,) if record["text"].strip() else (), number)

    messages, turns = read_messages(record, where), _turns(record, where)
    replies = [n for n, message in enumerate(messages) if n and message["role"] == "assistant"]
    if "window" in record:  # One of `prepare`'s, whose earlier turns are only context.
        replies = replies[-1:]
    learned = tuple(n for n in replies if turns[n].get("weight") != 0)
    for n in learned:
        if not messages[n]["content"] and "tool_calls" not in messages[n]:
            raise PagefaultError(f"{where}, message {n + 1}: the assistant's reply is empty.")
    window = number if record.get("window") is None else str(record["window"])
    return Row(messages[: max(learned, default=0) + 1], window, record, learned, number)


def _unpadded(value: Any) -> Any:
    """Without its null fields. A table gives each object the fields of all others in its column, as null."""
    if isinstance(value, dict):
        return {key: _unpadded(each) for key, each in value.items() if each is not None}
    return [_unpadded(each) for each in value] if isinstance(value, list) else value


def _with_tools_read(record: dict[str, Any], where: str) -> Any:
    if isinstance(tools := record["tools"], str):  # As data sets hold them, to escape the padding.
        tools = parse_json(tools.strip() or "[]", f"{where}: `tools`")
    for tool in tools if isinstance(tools, list) else ():
        match tool.get("function", tool) if isinstance(tool, dict) else None:
            # No schema has a null for a parameter, so this row was saved from a table.
            case {"parameters": {"properties": dict(parameters)}} if None in parameters.values():
                return _unpadded(record | {"tools": tools})
    return record | {"tools": tools}


def _has(record: Any, key: str) -> bool:
    """A table's export fills the columns that a row lacks with null."""
    return isinstance(record, dict) and record.get(key) is not None


def _turns(record: Any, where: str) -> list[Any]:
    if _has(record, "messages"):
        if not isinstance(record["messages"], list):
            raise PagefaultError(f"{where}: `messages` is not a list.")
        return record["messages"]
    if _has(record, "prompt") and _has(record, "completion"):
        context = [turn | {"weight": 0} for turn in _as_turns(record["prompt"], "user")]
        return context + _as_turns(record["completion"], "assistant")
    has = f" It has {', '.join(record)}." if isinstance(record, dict) and record else ""
    raise PagefaultError(f"{where} needs `messages`, or `prompt` and `completion`, or `text`.{has}")


def _as_turns(value: Any, role: str) -> list[dict[str, Any]]:
    """A prompt or a completion is text, or else messages, as TRL writes them."""
    turns = value if isinstance(value, list) else [value]
    if any(_has(turn, "role") for turn in turns):
        return [turn if isinstance(turn, dict) else {} for turn in turns]
    return [{"role": role, "content": value}]


def _message(turn: Any, where: str) -> Message:
    if not _has(turn, "role"):
        raise PagefaultError(f"{where} has no `role`.")
    role = str(turn["role"]).strip().lower()
    if (role := "system" if role == "developer" else role) not in _ROLES:
        raise PagefaultError(
            f"{where}: the role is {turn['role']!r}, and not system, user, assistant or tool."
        )
    if turn.get("weight") not in (None, 0, 1):
        raise PagefaultError(f"{where}: `weight` must be 0 or 1, not {turn['weight']!r}.")
    if not _has(turn, "content") and not turn.get("tool_calls"):
        raise PagefaultError(f"{where} has no `content`.")
    message: dict[str, Any] = {"role": role, "content": _text(turn.get("content"), where)}
    if role in ("tool", "ipython"):
        message |= {key: turn[key] for key in _TOOL_KEYS if _has(turn, key)}
    if role == "assistant":
        reasoning = _text(turn.get("reasoning_content"), where)
        if inline := _REASONING.match(message["content"]):
            reasoning, message["content"] = inline[1].strip(), message["content"][inline.end() :]
        if reasoning:
            message["reasoning_content"] = reasoning
        if turn.get("tool_calls"):
            message["tool_calls"] = _tool_calls(turn["tool_calls"], where)
    return cast(Message, message)


def _text(content: Any, where: str) -> str:
    if content is None or isinstance(content, str):
        return (content or "").strip()
    if not isinstance(content, list):
        raise PagefaultError(f"{where}: `content` is neither a string nor a list of parts.")
    for part in content:
        if not _has(part, "text") or not isinstance(part["text"], str):
            kind = f" ({part['type']})" if _has(part, "type") else ""
            raise PagefaultError(f"{where} has a part that is not text{kind}. Only text can be trained on.")
    return "".join(part["text"] for part in content).strip()  # Joined as mlx-lm's server joins them.


def _tool_calls(calls: Any, where: str) -> list[dict[str, Any]]:
    """Templates want the arguments as an object, and OpenAI's format has them as a string of JSON."""
    read = []
    for call in calls if isinstance(calls, list) else [calls]:
        if not _has(call, "function") or not _has(function := call["function"], "name"):
            raise PagefaultError(f"{where}: a tool call needs a `function` with a `name`.")
        arguments = function.get("arguments") or {}
        if isinstance(arguments, str):
            arguments = parse_json(arguments, f"{where}: a tool call's `arguments`")
        read.append(call | {"function": function | {"arguments": arguments}})
    return read
