"""The fault protocol: how a model says what it lacks, and how that line is kept from users."""

import re
from collections.abc import Generator, Iterable, Sequence

from .text.reasoning import without_reasoning

MARKER = "CONTEXT_NEEDED"
# Each is held back even while its handler is off, because a model may have been trained to write it.
MARKERS = (MARKER, "CALC_NEEDED", "WEB_NEEDED", "TOOL_NEEDED")
REFUSAL = "I don't have that in my memory."

_DECORATION = " \t\r\n*`\"'>#[]<:"
_LONGEST_HELD = 200  # Or a long run of decoration would be searched again with each piece.


def fault_line(topic: str, marker: str = MARKER) -> str:
    return f"{marker}: {topic}"


def defuse(text: str) -> str:
    """Respell every marker, so that a model that quotes this text does not fault."""
    return _ANY_MARKER.sub(lambda match: re.sub(r"\\?_", " ", match[0]), text)


def screen(
    pieces: Iterable[str], markers: Sequence[str] = ()
) -> Generator[str, None, tuple[str, str] | None]:
    """Yield a streamed reply, without its reasoning, up to its first marker. Return that and its topic."""
    spellings = _spellings([*MARKERS, *markers])
    pattern = re.compile(_either(spellings), re.IGNORECASE | re.ASCII)
    held, started = "", False
    stream = without_reasoning(pieces)
    for piece in stream:
        held += piece
        if match := pattern.search(held):
            if before := held[: match.start()].rstrip(_DECORATION):
                yield before if started else before.lstrip()
            return match[0].upper().replace("\\", ""), _read_topic(held[match.end() :], stream)
        if safe := max(_safe_length(held, spellings), len(held) - _LONGEST_HELD):
            if text := held[:safe] if started else held[:safe].lstrip():
                yield text
            held, started = held[safe:], started or bool(text)
    if held.strip():
        yield held.rstrip() if started else held.strip()
    return None


def _spellings(markers: Iterable[str]) -> list[str]:
    """Markdown writers escape the underscore."""
    return [spelling for marker in markers for spelling in (marker, marker.replace("_", "\\_"))]


def _either(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts))


# The second half is for the markers of an application's own handlers.
_ANY_MARKER = re.compile(rf"(?i:{_either(_spellings(MARKERS))})|(?<=[A-Z])_NEEDED(?=:)")


def _safe_length(text: str, spellings: Sequence[str]) -> int:
    """How much of `text` cannot turn out to be a marker, or the decoration before one."""
    for start in range(max(0, len(text) - max(map(len, spellings))), len(text)):
        if any(spelling.startswith(text[start:].upper()) for spelling in spellings):
            return len(text[:start].rstrip(_DECORATION))
    return len(text.rstrip(_DECORATION))


def _read_topic(text: str, rest: Iterable[str]) -> str:
    for piece in rest:
        text += piece
        if "\n" in text.lstrip(_DECORATION):
            break
    return defuse(text.lstrip(_DECORATION).partition("\n")[0].strip(_DECORATION))
