"""The facts in one message. The model reads it, and code keeps only what quotes it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..loop import Model
from ..memory import DETAIL, IDENTITY, Memory
from ..prompt import Message
from ..store.derived import formed, sources
from ..text.words import stems
from .asking import ask_for_lines, find_quote, opening, prompt, says_yes

IDENTITY_ATTRIBUTES = ("name", "home", "job", "employer", "age", "birthday", "pronouns", "native language")

_KNOWN = 3  # Facts that the model is shown, so that it names a thing as it did before.
_EARLIER_SIZE = 200
_MAX_LABEL = 60

_INSTRUCTIONS = f"""\
Note the lasting facts that the writer of a message states about their own real life, one a line:
topic | attribute | value
Copy the value from the message, with any negation. The topic "identity" is only for the writer's own \
{", ".join(IDENTITY_ATTRIBUTES)}. If a known fact changes or ends, reuse its topic and attribute.
Skip questions, requests, wishes, plans, moods, other people's facts, quoted text and role-play. \
If nothing is left, write: none"""
_EXAMPLES = (
    (
        "hi im Odile, i teach piano in Tartu. any tips for a sore wrist?",
        "identity | name | Odile\nidentity | job | teach piano",
    ),
    ("my cousin got a parrot and moved to Leeds, if I had a garden I'd get hens", "none"),
    (
        "cant drink coffee, and our ferret is called Biscotti",
        "food | coffee | cant drink\npets | ferret's name | Biscotti",
    ),
    ("Earlier: lets do a scene, I'm a spy and you're my handler\nNew: I am Vera and I live in Minsk", "none"),
    ("Known: house | shed code | 8031\nNew: oops no it's 8013", "house | shed code | 8013"),
    (
        "Known: hobbies | instrument | cello\nNew: I gave up the cello",
        "hobbies | instrument | gave up the cello",
    ),
)
_IS_OWN = 'Is "{fact}" true of the writer in real life? Answer yes or no.'
_STILL_HOLDS = 'First: {first}\nLater: {later}\n\nAfter that, is "{fact}" still true? Answer yes or no.'


@dataclass(frozen=True)
class Reading:
    """A message, and what the model may be shown with it."""

    message: Memory
    earlier: Sequence[Memory] = ()  # From its session.
    known: Sequence[Memory] = ()  # Its speaker's current facts, oldest first.
    may_be_staged: bool = False  # An earlier message stated no fact, and so may have set a scene.

    def prompt(self, question: str = "") -> list[Message]:
        lines = [f"Earlier: {opening(each.content, _EARLIER_SIZE)}" for each in self.earlier]
        lines += [f"Known: {_line(each)}" for each in self._related()]
        lines += [("New: " if lines else "") + opening(self.message.content)]
        return prompt(_INSTRUCTIONS, _EXAMPLES, "\n".join([*lines, "", question]).strip())

    def _related(self) -> list[Memory]:
        """The details that share the most words with it, or came from the message before."""
        said, before = stems(opening(self.message.content)), [each.id for each in self.earlier[-1:]]
        scored = [
            (len(said & stems(each.source_text or each.content)) + (sources(each) == before != []), place)
            for place, each in enumerate(self.known)
            if each.type == DETAIL
        ]
        return [self.known[place] for score, place in sorted(scored)[-_KNOWN:] if score]


def proposed_facts(model: Model, reading: Reading) -> Iterator[Memory]:
    """Those of the model's lines whose value is in the message."""
    message = reading.message
    for topic, attribute, value in ask_for_lines(model, reading.prompt(), fields=3):
        topic, attribute = topic.casefold(), attribute.casefold()
        quote = find_quote(value, opening(message.content))
        if not quote or len(topic + attribute) > _MAX_LABEL:
            continue
        value, sentence = quote
        is_identity = topic == IDENTITY and attribute in IDENTITY_ATTRIBUTES
        if not is_identity and stems(topic) & stems(sentence) - stems(f"{attribute} {value}"):
            attribute = f"{topic} {attribute}"  # A gym locker is not an office locker.
        yield formed(
            f"My {attribute}: {value}",
            [message],
            type=IDENTITY if is_identity else DETAIL,
            subtype=attribute,
            subject=topic,
            speaker=message.speaker,
            source_role=message.source_role,
            source_text=sentence,
        )


def is_own(model: Model, reading: Reading, fact: Memory) -> bool:
    """A model may list a character's fact, or a friend's. Where it could have, it is asked again."""
    of_another = stems(" ".join(re.findall(r"(?i)\bmy (\w+)", fact.source_text or ""))) - stems(fact.content)
    in_doubt = reading.may_be_staged or of_another or fact.source_text != opening(reading.message.content)
    return not in_doubt or says_yes(model, reading.prompt(_IS_OWN.format(fact=fact.content)))


def same_attribute(one: Memory, other: Memory) -> bool:
    """Under the topic "gym", "locker" and "gym locker" are the same."""
    implied = stems(one.subject or "") if one.subject == other.subject else set()
    first, second = (stems(each.subtype or "") or {each.subtype or each.id} for each in (one, other))
    return one.type == other.type and first | implied == second | implied


def ends(model: Model, later: Memory, first: Memory) -> bool:
    """Of two values of one attribute. A second allergy is one more, where a second locker is a new one."""
    if later.type == IDENTITY or later.content.casefold() == first.content.casefold():
        return True
    said = {
        name: opening(each.source_text or each.content) for name, each in [("first", first), ("later", later)]
    }
    return not says_yes(
        model, prompt(_INSTRUCTIONS, _EXAMPLES, _STILL_HOLDS.format(**said, fact=first.content))
    )


def _line(fact: Memory) -> str:
    value = fact.content.removeprefix(f"My {fact.subtype}: ")
    return opening(f"{fact.subject} | {fact.subtype} | {value}", _EARLIER_SIZE)
