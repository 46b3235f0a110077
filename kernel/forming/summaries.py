"""A summary of messages or details. Each of its sentences must quote one of them."""

import re
from collections.abc import Sequence

from ..loop import Model
from ..memory import SUMMARY, Memory
from ..store.derived import formed
from .asking import ask_for_lines, find_quote, opening, prompt

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")

_INSTRUCTIONS = """\
Summarize what the notes are about, in one to three lines:
a short sentence | a few words copied from the note that it rests on
Keep names and numbers. Add nothing."""
_EXAMPLES = (
    (
        "- hi, signed up for a fencing class!\n- thanks\n- its €12 a lesson, is that a lot?\n"
        "- now write me a limerick about my aunt's goat",
        "Signed up for fencing | signed up for a fencing class\n"
        "Asked if €12 a lesson is much | €12 a lesson\n"
        "Asked for a limerick about an aunt's goat | write me a limerick",
    ),
)


def summarize(model: Model, notes: Sequence[Memory], subtype: str) -> Memory | None:
    """A sentence is left out unless one note has its quote and all of its numbers."""
    texts = [opening(each.content) for each in notes]
    listed = (
        f"- {opening(note.speaker) + ': ' if note.speaker else ''}{text}"
        for note, text in zip(notes, texts, strict=True)
    )
    quotes: dict[str, str] = {}
    for sentence, words in ask_for_lines(
        model, prompt(_INSTRUCTIONS, _EXAMPLES, "\n".join(listed)), fields=2
    ):
        for text in texts:
            if (quote := find_quote(words, text)) and {*_NUMBER.findall(sentence)} <= {
                *_NUMBER.findall(text)
            }:
                quotes[f"{sentence}."] = quote[0]
    if not quotes:
        return None
    # The model saw every note, so the summary must go with any of them.
    return formed(
        " ".join(quotes), notes, type=SUMMARY, subtype=subtype, source_text=" … ".join(quotes.values())
    )
