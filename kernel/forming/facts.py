"""Wording the fact that an assertion states.

Every word of a fact is its writer's. A small model often gets the attribute or the value wrong, so its line
only labels: the fact is "My gym locker: 5172" where the clause has that shape, or else the clause itself.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..corrections import announces_change
from ..owners import SELF, Person
from ..people import may_be_several, relation_of
from ..text.words import STOP_WORDS, stems, telling_words, vocabulary, words
from .assertions import NEGATION, Assertion, is_past
from .identity import I_AM, IDENTITY_ATTRIBUTES, identity_in, is_name

_ADVERBS = r"(?: (?:now|still|also|just|really|actually|currently|already|only|usually|always|often))*"
_THING = r"(?:my|our) (?:new |current )?(?P<attribute>[\w'’-]+(?: [\w'’-]+){0,5}?)"
_VALUE = r"(?P<value>.+?)(?P<place> at (?:the |my )?(?:work|home|office|gym|school))?(?: now| again| too)?"
_CHANGED = "(?:changed|switched|updated|reset)"
_SHAPES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_THING} (?:is|are){_ADVERBS} (?:(?P<naming>called|named) |back to )?{_VALUE}",
        rf"{_THING}['’]s (?:now |(?P<naming>called|named) |(?=\W?\d+$)){_VALUE}",
        rf"{_THING} (?:has )?changed (?:back )?to {_VALUE}",
        rf"(?:i|we)(?:['’]ve| have)?{_ADVERBS} {_CHANGED} {_THING} (?:back )?to {_VALUE}",
        rf"(?:i|we) (?P<naming>call) {_THING} (?P<value>\w+)",
    )
]
_PREDICATE = re.compile(
    rf"(?:(?:my \w+|\w+) and (?=i ))?(?:(?P<be>{I_AM}|(?:i|we)(?:['’]?ve| have) been)"
    rf"|(?P<have>i['’]?ve|we['’]ve)|i|we){_ADVERBS}(?: \w{{3,}}ly)? (?P<rest>.+)",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"\b(?:today|tonight|tomorrow|yesterday|right now|at the moment|soon|later|until|till|ago|used to"
    r"|(?:this|next|last|for the|for a) (?:morning|evening|night|day|weekend|week|month|year))\b",
    re.IGNORECASE,
)
_ADDS = re.compile(r"\b(?:also|too|another|as well)\b", re.IGNORECASE)
_DENIAL = re.compile(r" (?:do not|don['’]?t|no longer|not|used to|any ?more|after all)\b", re.I)
_LEAVING = re.compile(r"^(?:i|we)(?:['’]ve| have)?(?: just)? (?:left|quit)(?: my job at)? ", re.IGNORECASE)

# Verbs of talking and thinking, and auxiliaries: what follows them is about the conversation.
_NOT_HABITS = vocabulary("""
    am are was were had did can must need know see mean agree disagree understand appreciate bet feel find
    hear suppose imagine remember forget admit apologize apologise promise swear expect mind get try look ask
    thank miss recommend suggest tend gotta put set quit let hit cut hurt dream intend leave start move
    arrive
""")
_LASTING_PAST = re.compile(
    rf"(?:was born|was diagnosed|grew up|graduated|studied|majored|adopted|got married|{_CHANGED} .+ to) ",
    re.I,
)
_LASTING_ACTIVITIES = vocabulary("studying learning training majoring raising dating renting living")
_MOODS = vocabulary("""
    good well fine ok okay great alright sorry glad happy sad sure ready tired bored busy hungry sick ill late
    early here back done confused curious excited interested annoyed angry upset worried nervous stuck lost
    aware afraid surprised impressed jealous so too very pretty quite bit little lot slow broken wrong right
    awful terrible nice awesome amazing mess off out up down away free about dead home empty full low
    idiot fool stupid dumb
""")
# Any other participle tells how things are just now: "exhausted", "delayed".
_LASTING_STATES = vocabulary("""
    married divorced separated widowed engaged retired employed unemployed disabled adopted based qualified
    certified licensed registered trained diagnosed called named fixed
""")
_OCCASIONS = vocabulary("""
    meeting appointment interview flight exam test deadline date call party headache cold fever flu hangover
    minute minutes hour hours
""")
_TALK = vocabulary("""
    question questions idea problem issue feeling doubt request clue error bug guess point day plan goal aim
    wish favourite favorite i answer reply understanding opinion concern option version
""")
_POINTING = vocabulary("it that this them those these you your him her what how one to")
_NOT_CURRENT = vocabulary("old former previous last ex next future dream ideal first childhood")
# A thing named by one of these has one value at a time, whatever the value looks like.
_LABELS = stems(
    "name number code pin password address email username size type favourite favorite colour color"
)
_EXCLUSIVE_VERBS = stems("drive ride pay earn weigh train support bank")
_ADDITIVE = stems("like love enjoy hate take speak collect allergic")
_CHANGE_WORDS = vocabulary("actually changed switched updated instead new currently really still back")


@dataclass(frozen=True)
class Fact:
    topic: str
    attribute: str
    value: str
    quote: str | None = field(default=None, compare=False)  # The clause, where it has no shorter form.
    replaces: bool = field(default=False, compare=False)  # Whether it ends the attribute's earlier values.
    is_identity: bool = field(default=False, compare=False)

    @property
    def text(self) -> str:
        return self.quote or f"My {self.attribute}: {self.value}"


def facts_in(assertion: Assertion, proposed: Fact) -> list[Fact]:
    """What it says of its writer's life as it is now. `proposed` is the model's reading of it."""
    text = assertion.text
    if NEGATION.search(text):
        return []
    if assertion.owner is SELF and not assertion.setting and not _ADDS.search(text):
        labels = {proposed.topic, *proposed.attribute.split()}
        if found := list(identity_in(text, labels)):
            return [Fact(proposed.topic, *each, replaces=True, is_identity=True) for each in found]
    if _PASSING.search(f"{assertion.setting} {text}"):
        return []
    fact = _attribute_and_value(assertion, proposed) or _quoted(assertion, proposed)
    return [replace(fact, replaces=fact.replaces and not _ADDS.search(text))] if fact else []


def may_state_fact(assertion: Assertion) -> bool:
    """Whether any reading by a model could make a fact of it."""
    return bool(facts_in(assertion, Fact("home", "name employer", "")))


def denied_by(assertion: Assertion) -> Iterator[str]:
    """The text of each fact that it takes back, as "I no longer live in Ghent" does."""
    text = re.sub("used to be", "am", assertion.text, flags=re.IGNORECASE)
    affirmed = [_LEAVING.sub(verb, _DENIAL.sub("", text)) for verb in ("I work at ", "I live in ")]
    for each in dict.fromkeys(affirmed):
        if each != assertion.text:
            yield from (fact.text for fact in facts_in(replace(assertion, text=each), Fact("", "", "")))


def _attribute_and_value(assertion: Assertion, proposed: Fact) -> Fact | None:
    found = next(filter(None, (shape.fullmatch(assertion.text) for shape in _SHAPES)), None)
    if not found:
        return None
    parts = found.groupdict()
    attribute, value = parts["attribute"], parts["value"]
    nouns = words(attribute)
    if not nouns or nouns[0] in _NOT_CURRENT or nouns[-1] in _TALK:
        return None
    # A password may be any word, and Mildred is no participle.
    if not (is_name(value) or parts.get("naming") or "password" in nouns) and _is_passing(words(value)):
        return None
    if attribute.lower() in IDENTITY_ATTRIBUTES:  # "My job is stressful" names no job.
        return Fact(proposed.topic, attribute, value, assertion.text) if assertion.owner is SELF else None
    relation = next(filter(None, map(relation_of, nouns)), None)
    if isinstance(assertion.owner, Person) or relation_of(nouns[-1]):
        # Who someone's sister is, is their own fact. All else about her is hers.
        named = bool(parts.get("naming")) or nouns[-1] == "name" or is_name(value)
        if not (named and relation and relation_of(nouns[-2 if nouns[-1] == "name" else -1])):
            return None
        replaces = not may_be_several(relation)
    else:
        coded = any(each.isdigit() for each in value) or is_name(value) or bool(_LABELS & stems(attribute))
        replaces = coded or announces_change(assertion.sentence)
    place = parts.get("place") or (
        assertion.setting and f" {assertion.setting[0].lower()}{assertion.setting[1:]}"
    )
    return Fact(proposed.topic, attribute + place, value, replaces=replaces)


def _quoted(assertion: Assertion, proposed: Fact) -> Fact | None:
    found = _PREDICATE.fullmatch(assertion.text)
    if assertion.owner is not SELF or not found or not _is_lasting(found):
        return None
    # The attribute is what the clause says besides its value: "train" in "I train on Fridays".
    value = stems(proposed.value)
    quote = f"{assertion.setting}, {assertion.text}" if assertion.setting else assertion.text
    rest = [word for word in telling_words(quote) if word.isalpha() and word not in _CHANGE_WORDS]
    rest = [word for word in rest if stems(word).isdisjoint(value)]
    said = stems(" ".join(rest))
    one_at_a_time = (len(rest) > 1 or bool(said & _EXCLUSIVE_VERBS)) and said.isdisjoint(_ADDITIVE)
    replaces = one_at_a_time and not any(map(relation_of, rest)) and announces_change(assertion.sentence)
    return Fact(proposed.topic, " ".join(rest), proposed.value, quote, replaces)


def _is_lasting(predicate: re.Match[str]) -> bool:
    """Whether it is a habit, a possession or a trait, and not an event, a mood or a remark."""
    rest = predicate["rest"].lower()
    verb, *after = re.findall(r"\w+", rest) or [""]
    if predicate["be"]:
        here = bool(after) and after[-1] in ("this", "that", "here")  # "I'm new to this."
        return not here and (verb in _LASTING_ACTIVITIES or not _is_passing(words(rest), trait=True))
    if _LASTING_PAST.match(rest):
        return True
    if verb == "have" or predicate["have"]:
        owned = [word for word in (after if verb == "have" else [verb, *after]) if word != "got"]
        return bool(owned) and not (
            is_past(owned[0]) or owned[0] in _POINTING or (_TALK | _OCCASIONS).intersection(owned[:3])
        )
    if verb in _NOT_HABITS or is_past(verb) or not stems(" ".join(after)) or _TALK.intersection(after[-1:]):
        return False
    return after[0] not in _POINTING or (after[0] == "to" and verb in ("like", "love", "go"))


def _is_passing(complement: list[str], *, trait: bool = False) -> bool:
    """For what follows "is" or "am"."""
    first = next((word for word in complement if word not in ("a", "an")), "")
    if first in _MOODS:
        return complement[1:2] != ["at"]  # "Bad at maths" lasts.
    if complement[:1] == [first] and len(first) > 5 and is_past(first):
        return first not in _LASTING_STATES
    if trait:
        place_or_number = first.isdigit() or (first in STOP_WORDS and first != "from")
        return not first or place_or_number or (first == complement[0] and first.endswith("ing"))
    return len(complement) > 1 and complement[0].endswith("ing") and complement[1] in STOP_WORDS
