"""The facts in one message. The model reads it, and code keeps only what quotes it."""

import re
from collections.abc import Sequence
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
Note each lasting fact that the new message states about its writer's own real life, one a line:
topic | attribute | value
The topic is identity, family, pets, health, food, work, money, house, travel, tech or hobbies. \
Identity is only: {", ".join(IDENTITY_ATTRIBUTES)}.
The value is copied from the new message, with any negation. If a known fact changes, reuse its attribute.
Wishes, plans, moods, other people's facts, quoted text and role-play are no facts. If there is none: none
When asked a question about a fact, answer yes or no."""
_IS_OWN = '\n\nQuestion: did the writer state "{claim}" of their own real life, yes or no?'
_STILL_HOLDS = "First: {first}\nLater: {later}\n\nQuestion: is the first still true, yes or no?"
_SCENE = "Earlier: lets do a scene, I'm a spy\nNew: I am Vera and I live in Minsk"
# The questions share the prompt, so that one cached prefix serves all three.
_EXAMPLES = (
    (
        "hi im Odile, 58, a locksmith in Tartu",
        "identity | name | Odile\nidentity | age | 58\nidentity | job | locksmith\nidentity | home | Tartu",
    ),
    ("my cousin has a parrot. if I had a garden I'd keep goats", "none"),
    ("proofread: 'I am Jan and I work at Bosch'", "none"),
    (_SCENE, "none"),
    (_SCENE + _IS_OWN.format(claim="My home: Minsk"), "no"),
    ("Earlier: hello\nNew: sim pin 4410, help?" + _IS_OWN.format(claim="My sim pin: 4410"), "yes"),
    ("might take up judo" + _IS_OWN.format(claim="My sport: judo"), "no"),
    (_STILL_HOLDS.format(first="i speak Czech", later="i speak Farsi"), "yes"),
    (_STILL_HOLDS.format(first="my bus is the 12", later="no, the 21"), "no"),
    ("Earlier: I have a flat\nNew: whats a good book on tides", "none"),
    ("Earlier: is it going to snow\nNew: we just moved to Riga!", "identity | home | Riga"),
    ("Earlier: my uncle is ill\nNew: shed code is 8031, remember that", "house | shed code | 8031"),
    ("Known: house | shed code | shed code is 8031\nNew: oops no, 8013", "house | shed code | 8013"),
    (
        "Known: hobbies | instrument | I play cello\nNew: I gave up the cello",
        "hobbies | instrument | gave up the cello",
    ),
    (
        "Earlier: im a welder\nNew: i never drink coffee, and our ferret is Biscotti",
        "food | coffee | never drink coffee\npets | ferret | Biscotti",
    ),
)


@dataclass(frozen=True)
class Reading:
    """A message, and what the model may be shown with it."""

    message: Memory
    earlier: Sequence[Memory] = ()  # From its session.
    known: Sequence[Memory] = ()  # Its speaker's current facts, oldest first.
    may_be_staged: bool = False  # An earlier message stated no fact, and so may have set a scene.

    @property
    def text(self) -> str:
        return opening(self.message.content)

    @property
    def context(self) -> list[str]:
        earlier = [f"Earlier: {opening(each.content, _EARLIER_SIZE)}" for each in self.earlier]
        return earlier + [f"Known: {_line(each)}" for each in self._related()]

    def unborrowed(self, label: str) -> str:
        """Less the words that it took from an earlier message alone, whose erasure it would outlive."""
        named = " ".join(f"{each.subject} {each.subtype}" for each in self.known)
        own = stems(f"{self.text} {named} {' '.join(IDENTITY_ATTRIBUTES)} {IDENTITY}")
        borrowed = stems(" ".join(each.content for each in self.earlier)) - own
        return " ".join(word for word in label.split() if borrowed.isdisjoint(stems(word))) or DETAIL

    def _related(self) -> list[Memory]:
        """The details that share the most words with it, or came from the message before."""
        said, before = stems(self.text), [each.id for each in self.earlier[-1:]]
        scored = [
            (len(said & stems(each.content)) + (sources(each) == before != []), place)
            for place, each in enumerate(self.known)
            if each.type == DETAIL
        ]
        return [self.known[place] for score, place in sorted(scored)[-_KNOWN:] if score]


def proposed_facts(model: Model, reading: Reading) -> list[tuple[str, Memory]]:
    """Each of the model's lines that quotes the message, as a claim and as a fact.

    A detail keeps the whole clause, so that no "not" or "my daughter" is lost with a careless copy.
    """
    facts: dict[str, tuple[str, Memory]] = {}
    for topic, attribute, words in ask_for_lines(model, _prompt(reading.context, reading.text), fields=3):
        topic, attribute = (reading.unborrowed(label.casefold()) for label in (topic, attribute))
        # Told "no, 8013", a model may write the known fact again with the new value in it.
        known = " ".join(each.content for each in reading.known if each.subtype == attribute)
        if not (quote := find_quote(words, reading.text, known)) or len(topic + attribute) > _MAX_LABEL:
            continue
        is_identity = topic == IDENTITY and attribute in IDENTITY_ATTRIBUTES
        if not is_identity and stems(topic) & stems(quote.clause) - stems(attribute):
            attribute = f"{topic} {attribute}"  # A gym locker is not an office locker.
        claim = f"My {attribute}: {quote.words}"
        fact = formed(
            claim if is_identity else f"{attribute.capitalize()}: {quote.clause}",
            [reading.message],
            type=IDENTITY if is_identity else DETAIL,
            subtype=attribute,
            subject=topic,
            speaker=reading.message.speaker,
            source_role=reading.message.source_role,
            source_text=quote.clause,
        )
        facts.setdefault(claim if is_identity else quote.clause, (claim, fact))
    return list(facts.values())


def is_own(model: Model, reading: Reading, claim: str, fact: Memory) -> bool:
    """A model may list a character's fact, or a friend's. Where it could have, it is asked again."""
    of_another = stems(" ".join(re.findall(r"(?i)\bmy (\w+)", reading.text))) - stems(claim)
    if not (reading.may_be_staged or of_another or fact.source_text != reading.text.rstrip(".!")):
        return True
    return says_yes(model, _prompt(reading.context, reading.text + _IS_OWN.format(claim=claim)))


def same_attribute(one: Memory, other: Memory) -> bool:
    """Under the topic "gym", "locker" and "gym locker" are the same."""
    implied = stems(one.subject or "") if one.subject == other.subject else set()
    first, second = (stems(each.subtype or "") or {each.subtype or each.id} for each in (one, other))
    return one.type == other.type and first | implied == second | implied


def ends(model: Model, later: Memory, first: Memory) -> bool:
    """Of two values of one attribute. A second allergy is one more, where a second locker is a new one."""
    if later.type == IDENTITY or later.content.casefold() == first.content.casefold():
        return True
    before, after = (opening(each.source_text or each.content) for each in (first, later))
    return not says_yes(model, _prompt([], _STILL_HOLDS.format(first=before, later=after)))


def _prompt(context: Sequence[str], text: str) -> list[Message]:
    return prompt(_INSTRUCTIONS, _EXAMPLES, "\n".join([*context, f"New: {text}"]) if context else text)


def _line(fact: Memory) -> str:
    return opening(f"{fact.subject} | {fact.subtype} | {fact.content.split(': ', 1)[-1]}", _EARLIER_SIZE)
