"""A summary of messages or details. Each of its sentences must quote one of them."""

import re
from collections.abc import Sequence

from ..loop import Model
from ..memory import SUMMARY, Memory
from ..store.derived import formed
from ..text.words import stems
from .asking import ask_for_lines, find_quote, opening, prompt

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")

_INSTRUCTIONS = """\
Summarize the notes that matter most, in at most four lines. Each line is about one note:
words copied exactly from the note | what the writer said or asked there"""
_EXAMPLES = (
    (
        "- hi, signed up for a fencing class!\n- thanks\n- its €12 a lesson, is that a lot?\n"
        "- now write me a limerick about my aunt's goat",
        "signed up for a fencing class | Signed up for fencing\n"
        "its €12 a lesson | Asked if €12 a lesson is much\n"
        "write me a limerick | Asked for a limerick about an aunt's goat",
    ),
    (
        "- if I won the lottery I'd buy a windmill\n- ok\n- pretend I'm a pirate\n- my knee is better",
        "if I won the lottery | Imagined winning the lottery\npretend I'm a pirate | Played a pirate\n"
        "my knee is better | Said that their knee is better",
    ),
)


def summarize(model: Model, notes: Sequence[Memory], subtype: str) -> Memory | None:
    """A sentence is left out unless one note has its quote, one of its words and all of its numbers."""
    texts = [opening(each.content) for each in notes]
    listed = (
        f"- {opening(note.speaker) + ': ' if note.speaker else ''}{text}"
        for note, text in zip(notes, texts, strict=True)
    )
    quotes: dict[str, str] = {}
    messages = prompt(_INSTRUCTIONS, _EXAMPLES, "\n".join(listed))
    for words, sentence in ask_for_lines(model, messages, fields=2):
        for text in texts:
            if (quote := find_quote(words, text)) and _rests_on(sentence, text):
                quotes[f"{sentence.rstrip('.!?')}."] = quote.words
    if not quotes:
        return None
    # The model saw every note, so the summary must go with any of them.
    return formed(
        " ".join(quotes), notes, type=SUMMARY, subtype=subtype, source_text=" … ".join(quotes.values())
    )


def _rests_on(sentence: str, note: str) -> bool:
    return bool(stems(sentence) & stems(note)) and {*_NUMBER.findall(sentence)} <= {*_NUMBER.findall(note)}
