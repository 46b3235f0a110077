"""Asking a model for facts and summaries, and believing only what the text bears out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .prompt import Message
from .protocol import defuse
from .store.words import stems

# A person has one of each at a time, and they are always loaded. So a model's word is not enough: the
# message must also speak of the writer in this way, or a sister's home could replace their own.
IDENTITY_ATTRIBUTES = {
    "name": r"my (first |full |real )?name|call me|i'm|i am",
    "home": r"my home|(i|we)('\w+)?( \w+){0,3} (live|living|moved|based|settled|relocated)",
    "job": r"my (\w+ )?(job|role)|i('\w+)?( \w+){0,3} (work|working|job)|(i'm|i am|i became)( now)? an?",
    "employer": r"my employer|i('\w+)?( \w+){0,3} (work|working|job|joined)",
    "age": r"(i'm|i am|turned)( now)? \d+",
    "birthday": r"my birthday|i was born",
    "pronouns": r"my pronouns|i use|i go by",
    "native language": r"my (native|first|mother)",
}
_SYNONYMS = {"profession": "job", "occupation": "job", "residence": "home", "full name": "name"}
_FIRST_PERSON = re.compile(r"\b(i|my|me|mine|we|our)\b", re.IGNORECASE)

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
    ("I need a poem about tides.", "none"),
    ("My ferret is called Biscotti.", "pets | ferret's name | Biscotti"),
    ("I work as a locksmith these days.", "identity | job | locksmith"),
    ("Thanks, that helps me!", "none"),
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


def statements(message: str) -> str:
    """The sentences in which the writer tells of themselves. A small model finds "facts" in any other."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", message)
    return " ".join(each for each in sentences if _FIRST_PERSON.search(each) and not each.endswith("?"))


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
        topic, attribute, value = fields[0].casefold(), fields[1].casefold(), fields[2]
        attribute = _SYNONYMS.get(attribute, attribute)
        cued = re.search(
            rf"\b({IDENTITY_ATTRIBUTES.get(attribute, '')})", text.replace("’", "'"), re.IGNORECASE
        )
        if cued and stems(value) - stems(attribute) and stems(value) <= said:
            facts.append(Fact(topic, attribute, value))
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
