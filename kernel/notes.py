"""Asking a model for facts and summaries, and believing only what the text bears out."""

from collections.abc import Sequence
from dataclasses import dataclass

from .prompt import Message
from .protocol import defuse
from .store.words import stems

# A person has one of each at a time, and they are always loaded.
IDENTITY_ATTRIBUTES = ("name", "home", "job", "employer", "age", "birthday", "pronouns", "native language")

_MAX_FACTS = 6
_MAX_FIELD = 120
_MAX_SUMMARY = 600
_GROUNDED = 0.6  # The share of a summary's telling words that must come from its sources.

_FACT_INSTRUCTIONS = (
    "List the lasting facts that the writer of a message states about their own life, one a line, as "
    "topic | attribute | value. Copy each value from the message. Where they fit, use the attributes "
    f"{', '.join(IDENTITY_ATTRIBUTES)}. If there is no such fact, write: none"
)
_FACT_EXAMPLES = (
    ("Hi, I'm Odile and I live in Tartu.", "identity | name | Odile\nidentity | home | Tartu"),
    ("How do tides work?", "none"),
    ("My ferret is called Biscotti.", "pets | ferret's name | Biscotti"),
    ("I work as a locksmith these days.", "identity | job | locksmith"),
    ("Thanks, that helps!", "none"),
    ("I changed the shed padlock code to 80316.", "house | shed padlock code | 80316"),
    ("I found out that I'm allergic to sesame.", "health | allergy | sesame"),
)
_SUMMARY_INSTRUCTIONS = "Summarize the notes in one or two sentences. Keep names and numbers. Add nothing."
_SUMMARY_EXAMPLES = (
    (
        "Odile: I signed up for a fencing class!\nOdile: It's on Thursdays, with my cousin Ansel.",
        "Odile signed up for a fencing class on Thursdays with her cousin Ansel.",
    ),
)


@dataclass(frozen=True)
class Fact:
    topic: str
    attribute: str
    value: str


def facts_prompt(text: str) -> list[Message]:
    return _prompt(_FACT_INSTRUCTIONS, _FACT_EXAMPLES, text)


def summary_prompt(text: str) -> list[Message]:
    return _prompt(_SUMMARY_INSTRUCTIONS, _SUMMARY_EXAMPLES, text)


def parse_facts(reply: str, text: str) -> list[Fact]:
    """The well-formed lines of `reply` whose value really is in `text`."""
    facts, said = [], stems(text)
    for line in reply.splitlines():
        fields = [field.strip(' \t*`"-•.') for field in line.split("|")]
        if len(fields) != 3 or not all(0 < len(field) <= _MAX_FIELD for field in fields):
            continue
        topic, attribute, value = fields
        if stems(value) and stems(value) <= said:
            facts.append(Fact(topic.casefold(), attribute.casefold(), value))
    return list(dict.fromkeys(facts))[:_MAX_FACTS]


def parse_summary(reply: str, text: str) -> str | None:
    """The reply's first paragraph, unless it rambles, strays from `text` or makes up a number."""
    summary = " ".join(reply.strip().partition("\n\n")[0].split())
    words = stems(summary)
    foreign = words - stems(text)
    strays = len(foreign) > (1 - _GROUNDED) * len(words) or not all(word.isalpha() for word in foreign)
    return None if not words or strays or len(summary) > _MAX_SUMMARY else summary


def _prompt(instructions: str, examples: Sequence[tuple[str, str]], text: str) -> list[Message]:
    messages = [Message(role="system", content=instructions)]
    for asked, answered in examples:
        messages += [Message(role="user", content=asked), Message(role="assistant", content=answered)]
    return [*messages, Message(role="user", content=defuse(text))]
