"""Asking a model for facts and summaries, and believing only what the text bears out."""

from collections.abc import Iterator, Sequence

from ..owners import sentences
from ..prompt import Message
from ..protocol import defuse
from ..text.words import stems
from .assertions import assertions
from .facts import Fact, facts_in, may_state_fact
from .identity import IDENTITY_ATTRIBUTES
from .summaries import is_supported

__all__ = [
    "IDENTITY_ATTRIBUTES",
    "MAX_INPUT",
    "Fact",
    "facts_prompt",
    "has_run_away",
    "opening",
    "parse_facts",
    "parse_summary",
    "statements",
    "summary_prompt",
]

MAX_INPUT = 4000  # Characters in one prompt.
_MAX_FACTS = 6
_MAX_FIELD = 120
_MAX_FIELDS = 5  # Three are asked for. A table's borders make five.
_MAX_SUMMARY = 600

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
_SUMMARY_INSTRUCTIONS = (
    "Summarize the notes in short sentences, in their own words. Keep names and numbers. Add nothing."
)
_SUMMARY_EXAMPLES = (
    (
        "Odile: Hi, I signed up for a fencing class!\nOdile: Thanks.\nOdile: I pay €12 a lesson.",
        "Odile signed up for a fencing class. Odile pays €12 a lesson.",
    ),
)


def opening(message: str) -> str:
    """As many whole sentences as fit a prompt. Half of one could state half a number."""
    return message if len(message) <= MAX_INPUT else "\n".join(sentences(message[:MAX_INPUT])[:-1])


def statements(message: str) -> str:
    """The sentences that may hold a fact about the writer. A small model finds "facts" in any other."""
    return " ".join(dict.fromkeys(each.sentence for each in assertions(message) if may_state_fact(each)))


def facts_prompt(text: str) -> list[Message]:
    return _prompt(_FACT_INSTRUCTIONS, _FACT_EXAMPLES, text)


def summary_prompt(text: str) -> list[Message]:
    return _prompt(_SUMMARY_INSTRUCTIONS, _SUMMARY_EXAMPLES, text)


def parse_facts(reply: str, text: str) -> list[Fact]:
    """The facts that `text` states, in the writer's own words, unless `reply` lists none.

    A line lends its labels to the clause that it points to. A small model stops after one line, or garbles
    it, so a clause with no line is still read, by its wording alone.
    """
    if not (lines := list(_lines(reply))):
        return []
    facts: dict[str, Fact] = {}
    for assertion in assertions(text):
        said = stems(assertion.text)
        pointing = [line for line in reversed(lines) if _points_to(line, said)]
        for line in pointing or [Fact("", "", "")]:
            for fact in facts_in(assertion, line):
                # Of two values in one message, the second is a correction.
                facts[fact.attribute if fact.replaces and not fact.quote else fact.text] = fact
    return list(facts.values())[:_MAX_FACTS]


def has_run_away(reply: str) -> bool:
    """Whether a list of facts has turned into one endless line, as a small model's does now and then."""
    fields = reply.rpartition("\n")[2].split("|")
    return len(fields) > _MAX_FIELDS or (len(fields) > 1 and len(fields[-1]) > _MAX_FIELD)


def parse_summary(reply: str, text: str) -> str | None:
    """The reply's first paragraph, unless it rambles or says anything that `text` does not."""
    paragraph = reply.strip().partition("\n\n")[0]
    summary = " ".join(paragraph.split())
    return summary if len(summary) <= _MAX_SUMMARY and is_supported(paragraph, text) else None


def _lines(reply: str) -> Iterator[Fact]:
    for line in reply.splitlines():
        fields = [field.strip(' \t*`"-•.') for field in line.split("|")[:3]]
        if len(fields) == 3 and all(0 < len(field) <= _MAX_FIELD for field in fields):
            yield Fact(fields[0].casefold(), fields[1].casefold(), fields[2])


def _points_to(line: Fact, said: set[str]) -> bool:
    return any(part and part <= said for part in (stems(line.value), stems(line.attribute)))


def _prompt(instructions: str, examples: Sequence[tuple[str, str]], text: str) -> list[Message]:
    messages = [Message(role="system", content=instructions)]
    for asked, answered in examples:
        messages += [Message(role="user", content=asked), Message(role="assistant", content=answered)]
    return [*messages, Message(role="user", content=defuse(text))]
