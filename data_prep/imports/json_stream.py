"""The records of a JSON file of any size, parsed by ijson."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson

from ...kernel import PagefaultError
from ...kernel.text.encoding import well_formed

MAX_DEPTH = 10_000
LENIENT = json.JSONDecoder(strict=False)  # Allows a raw tab or line break inside a string.

_CHUNK = 1 << 18
_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+"?)', re.DOTALL)
_LOOSE_STRING = re.compile(r"[\x00-\x1f]|\\u[dD]")
_LOOSE_TOKEN = re.compile(r"(NaN|(?<![\d.])-?\d{4300,})|(Infinity)|,(?=[\s\ufeff]*+\])|[^\S \n]|\ufeff")
_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class TooLong(Exception):
    """One record has more characters than the limit."""


def values(text: IO[str], name: str, limit: int) -> Iterator[Any]:
    """The items of top-level arrays, and top-level objects."""
    builder, depth, size = ijson.ObjectBuilder(), 0, 0
    in_array = False
    for event, value in _events(text, name, limit):
        if depth == 0 and (event == "end_array" or (event == "start_array" and not in_array)):
            in_array = not in_array
            continue
        builder.event(event, float(value) if isinstance(value, Decimal) else value)
        depth += _STEPS.get(event, 0)
        size += len(value) if isinstance(value, str) else 1
        if size > limit:
            raise TooLong
        if depth > MAX_DEPTH:
            raise RecursionError
        if depth == 0:
            yield builder.value
            builder.containers.clear()  # They form a cycle, which would keep the record until a collection.
            builder, size = ijson.ObjectBuilder(), 0


def _events(text: IO[str], name: str, limit: int) -> Iterator[tuple[str, Any]]:
    """The parser is fed a line at a time, because its errors name no line."""
    events, number = ijson.sendable_list(), 1
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    blank = True
    try:
        for chunk in _strict(text, limit):
            blank = blank and not chunk.strip()
            for line in chunk.encode().splitlines(keepends=True):
                parser.send(line)
                yield from events
                events.clear()
                number += line.endswith(b"\n")
        if not blank:
            parser.close()
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0].partition(": ")[2].rstrip(".") or "bad syntax"
        raise PagefaultError(f"{name} is cut short or is not JSON: {cause}, line {number}.") from None
    yield from events


def _strict(text: IO[str], limit: int) -> Iterator[str]:
    """The text, less what people and Python write and ijson refuses or garbles.

    That is half an emoji, a raw tab or line break in a string, a comma before `]`, odd spaces
    and Infinity. NaN, and a number too long for Python, become null.
    """
    held = ""
    while chunk := text.read(max(_CHUNK, len(held))):  # Doubling keeps a long string linear in all.
        parts = _STRING.split(held + chunk)
        held = "".join(parts[-2:])  # The last string, and what follows it, may go on.
        if len(held) > limit:
            raise TooLong
        yield _mended(parts[:-2])
    yield _mended(_STRING.split(held))


def _mended(parts: list[str]) -> str:
    parts[::2] = [_LOOSE_TOKEN.sub(_token, each) for each in parts[::2]]
    parts[1::2] = [_respelled(each) if _LOOSE_STRING.search(each) else each for each in parts[1::2]]
    return "".join(parts)


def _token(match: re.Match[str]) -> str:
    return "null" if match[1] else "1e999" if match[2] else " "


def _respelled(string: str) -> str:
    try:
        return json.dumps(well_formed(LENIENT.decode(string)), ensure_ascii=False)
    except ValueError:  # The parser will say where.
        return string
