"""Version 2's doubt: whether what was loaded states someone else's fact than the one asked for."""

import re
from collections.abc import Sequence

from .doubt import names_speaker
from .owners import SELF, Clause, Owner, Person, asked_about, clauses
from .paging.packing import Hit
from .people import relation_of
from .text.utterances import asks, is_request
from .text.words import stems, vocabulary, words

MAX_DOUBT = 0.7  # For a model that has not been calibrated.
_WEIGHED = 6  # Hits. The rest hold little of the belief.
_MAX_CHARACTERS = 600
_ASKS_WHO = re.compile(r"\b(?:who(?:['’]?s)?|name)\b|\bcalled\W*$", re.IGNORECASE)
_WRITER = vocabulary("i im ive me we weve us myself mine")
_ADDRESSEE = vocabulary("you your yours u ur")
# The ranker already leans to a speaker who is named, so belief that stays with another counts for more.
_AGAINST_THE_NAME = 4.0


def misattribution(question: str, hits: Sequence[Hit]) -> float:
    """The share of the ranker's belief that rests on such memories, from 0 to 1."""
    if not asks(question):
        return 0.0
    believed = sorted((hit for hit in hits if hit.belief), key=lambda hit: -(hit.belief or 0))
    speakers = {name for hit in believed if (name := hit.memory.speaker) and name.strip()}
    named = {name for name in speakers if names_speaker(question, name)}
    # The answer to "who" is another person, and advice may rest on anyone's facts.
    anyones = _ASKS_WHO.search(question) or is_request(question)
    asked = None if named or anyones else asked_about(question[-_MAX_CHARACTERS:])
    if not believed or not (named or asked):
        return 0.0
    against = total = 0.0
    for place, hit in enumerate(believed):
        belief = hit.belief or 0
        if place < _WEIGHED and hit.memory.source_role != "assistant":
            if named and _is_anothers(hit, question, named):
                against += (belief := belief * _AGAINST_THE_NAME)
            elif asked and all(_conflicts(each, question, asked) for each in _with_linked(hit)):
                against += belief
        total += belief
    return against / total


def _with_linked(hit: Hit) -> list[Hit]:
    """A change is about whoever the other half of it is about, even if the vet or the bank makes it."""
    linked = {id for pair in hit.updates for id in pair}
    return [hit, *(each for each in (*hit.newer, *hit.related) if each.memory.id in linked)]


def _is_anothers(hit: Hit, question: str, named: set[str]) -> bool:
    """Whether another speaker said it of themselves. People also tell each other's news."""
    if not hit.memory.speaker or hit.memory.speaker in named:
        return False
    clause = _closest(hit, question)
    if any(names_speaker(clause.text, name) for name in named) and clause.owner is not SELF:
        return False
    return _ADDRESSEE.isdisjoint(words(clause.text))


def _conflicts(hit: Hit, question: str, asked: Owner) -> bool:
    text, owner = hit.memory.content[:_MAX_CHARACTERS], _closest(hit, question).owner
    if isinstance(owner, Person) and (not _names_of(owner) or _is_mentioned(owner, question)):
        return False
    if not isinstance(asked, Person):
        return isinstance(owner, Person) and _WRITER.isdisjoint(words(text))
    if not _names_of(asked) or _is_mentioned(asked, text):
        return False
    if isinstance(owner, Person):  # "My sister" and "Ilse" may be one person.
        return bool((owner.name and asked.name) or (owner.relation and asked.relation))
    return owner is SELF


def _closest(hit: Hit, question: str) -> Clause:
    """The clause that shares most with the question. One with no subject goes on about the last."""
    asked, owner, found = stems(question), None, []
    for clause in clauses(hit.memory.content[:_MAX_CHARACTERS]):
        found.append(Clause(clause.text, owner := clause.owner or owner))
    return max(found, key=lambda clause: len(asked & stems(clause.text)), default=Clause("", None))


def _names_of(person: Person) -> set[str]:
    return {*(person.relation or "").split("'s "), person.name or ""} - {""}


def _is_mentioned(person: Person, text: str) -> bool:
    every = words(text)
    return not _names_of(person).isdisjoint(
        {*every, *(word.removesuffix("s") for word in every), *map(relation_of, every)}
    )
