"""Asking a model for lines of fields, and finding the words that a line rests on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import EmptyReply
from ..loop import Model
from ..prompt import Message
from ..protocol import defuse, screen
from ..text.sentences import sentences
from ..text.words import stems

MAX_INPUT = 4000  # Characters of messages in one prompt.
_MAX_LINES = 6
_MAX_LINE = 240
_CLAUSE_BREAK = re.compile(r"[,;:] +|[，；]")


class Quote(NamedTuple):
    words: str
    clause: str  # The one around them.


def prompt(instructions: str, examples: Sequence[tuple[str, str]], text: str) -> list[Message]:
    """All but `text` is the same each time, so a local model reads it once."""
    messages = [Message(role="system", content=instructions)]
    for asked, answered in examples:
        messages += [Message(role="user", content=asked), Message(role="assistant", content=answered)]
    return [*messages, Message(role="user", content=defuse(text))]


def opening(text: str, size: int = MAX_INPUT) -> str:
    """On one line, so that no text can pass for a line of the prompt. A cut leaves no half of a number."""
    text = " ".join(text.split())
    return text if len(text) <= size else text[: size + 1].rpartition(" ")[0] or text[:size]


def ask_for_lines(model: Model, messages: Sequence[Message], fields: int) -> list[list[str]]:
    """The reply's whole lines that have so many fields. One that runs on is cut off."""
    text, is_whole = "", False
    try:
        reply = model.reply(messages)
        for piece in screen(reply.pieces):
            text += piece
            if text.count("\n") >= _MAX_LINES or len(text.rpartition("\n")[2]) > _MAX_LINE:
                break
        else:
            is_whole = reply.finish().reason == "stop"
    except EmptyReply:  # Such as a content filter's. It would never go otherwise.
        return []
    lines = text.split("\n")[: _MAX_LINES if is_whole else min(_MAX_LINES, text.count("\n"))]
    rows = (
        [
            field.strip().removesuffix(".").strip(' *`"“”')
            for field in line.strip(" -•|").split("|", fields - 1)
        ]
        for line in dict.fromkeys(lines)
        if len(line) <= _MAX_LINE
    )
    return [row for row in rows if len(row) == fields and all(map(str.strip, row))]


def says_yes(model: Model, messages: Sequence[Message]) -> bool:
    """Anything else counts as a no. Only the first word is waited for."""
    text = ""
    try:
        for piece in screen(model.reply(messages).pieces):
            text = (text + piece.lower()).lstrip(' *"')
            if text not in ("", "y", "ye"):
                return text.startswith("yes")
    except EmptyReply:
        pass
    return False


def find_quote(words: str, text: str, echoed: str = "") -> Quote | None:
    """`words` as their writer typed them in `text`.

    If the model reworded them, the sentence with all the telling ones is quoted whole, so no "not" is lost.
    Those that it took from `echoed` do not count.
    """
    spelling = "['’]?".join(map(re.escape, re.sub("['’]", "", words) or words))
    pattern = re.compile(rf"(?<![a-z0-9])(?<!\d[.,:]){spelling}(?![a-z0-9])(?!(?<=\d)[.,:]\d)", re.IGNORECASE)
    said, telling = [each.strip() for each in sentences(text)], stems(words) - stems(echoed)
    for sentence in said:
        if found := pattern.search(sentence):
            before = _CLAUSE_BREAK.split(sentence[: found.start()])[-1]
            after = _CLAUSE_BREAK.split(sentence[found.end() :])[0].rstrip(".!")
            clause = before + found[0] + after
            return Quote(found[0], clause if len(clause) <= _MAX_LINE else found[0])
    for sentence in (*said, text):
        if telling and telling <= stems(sentence) and len(sentence) <= _MAX_LINE:
            return Quote(sentence.rstrip(".!"), sentence.rstrip(".!"))
    return None
