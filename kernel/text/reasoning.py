"""Dropping the reasoning that some models write before their reply."""

import re
from collections.abc import Iterable, Iterator

from ..errors import EmptyReply

_FINAL_CHANNEL = "<|channel|>final<|message|>"
# What opens reasoning, and what closes it.
DELIMITERS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": _FINAL_CHANNEL,  # gpt-oss.
    _FINAL_CHANNEL: "",
    "<|start|>assistant": "",
}
# gpt-oss again, once a tokenizer has dropped its control tokens: "analysisWe need…assistantfinalHello."
_BARE_CHANNEL = "analysis"
_UNOPENED = re.compile(r"^</think>[ \t]*\n", re.MULTILINE)


def without_reasoning(pieces: Iterable[str]) -> Iterator[str]:
    """A stream without the reasoning at its start. It yields once a piece, so that its reader can stop it."""
    held, closing, stream = "", "", iter(pieces)
    for piece in stream:
        held, closing = _skip(held + piece, closing)
        if not closing and not _may_open(held):
            break
        yield ""
    if closing:
        raise EmptyReply("The model was still reasoning when its reply ended. Give it more tokens.")
    yield held
    yield from stream


def after_unopened_reasoning(text: str) -> str:
    """Where the prompt itself opened the reasoning, only its end is marked, so a stream cannot tell."""
    before, *after = _UNOPENED.split(text, maxsplit=1)
    return (after[0].strip() or text) if after and "<think>" not in before else text


def _skip(text: str, closing: str) -> tuple[str, str]:
    """What is left of `text`, and the `closing` that is still awaited."""
    while True:
        if closing:
            _, found, rest = text.partition(closing)
            if not found:
                return text[-len(closing) :], closing
            text = rest
        start = text.lstrip()
        if opening := next((each for each in DELIMITERS if start.startswith(each)), None):
            text, closing = start.removeprefix(opening), DELIMITERS[opening]
        elif re.match(f"{_BARE_CHANNEL}[A-Z]", start):
            text, closing = start, "assistantfinal"
        else:
            return start, ""


def _may_open(start: str) -> bool:
    return any(opening.startswith(start) for opening in (*DELIMITERS, _BARE_CHANNEL))
