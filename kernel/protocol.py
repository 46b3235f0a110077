"""The fault protocol: how a model says what it lacks, and how that line is kept from users."""

import re
from collections.abc import Generator, Iterable

MARKER = "CONTEXT_NEEDED"
REFUSAL = "I don't have that in my memory."

_MARKER = re.compile(r"CONTEXT\\?_NEEDED", re.IGNORECASE)  # Markdown writers escape the underscore.
_SPELLINGS = (MARKER, MARKER.replace("_", "\\_"))
_DECORATION = " \t\r\n*`\"'>#[]<:"


def fault_line(topic: str) -> str:
    return f"{MARKER}: {topic}"


def defuse(text: str) -> str:
    """Respell the marker, so that a model that quotes this text does not fault."""
    return _MARKER.sub(lambda match: re.sub(r"\\?_", " ", match[0]), text)


def screen(pieces: Iterable[str]) -> Generator[str, None, str | None]:
    """Yield a streamed reply up to its first marker. Return the fault's topic, or None if there is none."""
    held, started = "", False
    stream = iter(pieces)
    for piece in stream:
        held += piece
        if match := _MARKER.search(held):
            if before := held[: match.start()].rstrip(_DECORATION):
                yield before if started else before.lstrip()
            return _read_topic(held[match.end() :], stream)
        if safe := _safe_length(held):
            yield held[:safe] if started else held[:safe].lstrip()
            held, started = held[safe:], True
    if held.strip():
        yield held.rstrip() if started else held.strip()
    return None


def _safe_length(text: str) -> int:
    """How much of `text` cannot turn out to be a marker, or the decoration before one."""
    for start in range(max(0, len(text) - len(MARKER) - 1), len(text)):
        if any(spelling.startswith(text[start:].upper()) for spelling in _SPELLINGS):
            return len(text[:start].rstrip(_DECORATION))
    return len(text.rstrip(_DECORATION))


def _read_topic(text: str, rest: Iterable[str]) -> str:
    for piece in rest:
        text += piece
        if "\n" in text.lstrip(_DECORATION):
            break
    return defuse(text.lstrip(_DECORATION).partition("\n")[0].strip(_DECORATION))
