"""Whether a summary says only what its sources say."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..corrections import announces_change
from ..owners import Clause, Person, clauses
from ..people import relation_of
from ..text.words import STOP_WORDS, stem, telling_words, vocabulary, words
from .assertions import NEGATION, assertions, is_past

# A number with its sign, its currency and the word after it, which may be its unit.
_QUANTITY = re.compile(
    r"(?<![\w.,])([-−]?[^\w\s(\"'“]?\d(?:[\d.,:/]*\d)?[\w%$€£¥₹]*)(?: ([^\W\d]+|[$€£¥₹]))?"
)
_QUALIFIERS = re.compile(
    r"\b(?:used to|before|after|until|from|over|under|without|except|was|were|ex|old|former)\b", re.I
)
_FILLERS = vocabulary("actually really just still finally hi hey hello btw lol im ive")
_REFERS_BACK = re.compile(r"\b(?:it|them|there)\b|^(?:that|this|they)\b", re.I)
_LABEL = re.compile(r"^(my [^:]{1,120}): ", re.I | re.M)  # A formed fact's.


@dataclass(frozen=True)
class _Claim:
    text: str
    speaker: str
    terms: list[tuple[str, bool]]  # Each telling word's stem, and whether it is in the past tense.
    quantities: set[tuple[str, str]]
    qualifiers: set[str]  # What a shorter wording can neither drop nor add.

    def follows_from(self, source: "_Claim") -> bool:
        return (
            self.terms == source.terms[: len(self.terms)]
            and self.quantities <= source.quantities
            and self.qualifiers == source.qualifiers
            and self.speaker in ("", source.speaker)
        )


def is_supported(summary: str, transcript: str) -> bool:
    """Each clause must be one clause of the transcript, whose lines are `speaker: text`, or the start of one.

    That refuses many a fair paraphrase. It also refuses a changed currency, a lost "not" or "stopped", a wish
    told as a fact, and a number or a deed that has moved to another thing or person.
    """
    lines = [line.partition(": ") for line in transcript.splitlines()]
    speakers = {word: speaker for speaker, _, text in lines if text for word in words(speaker)}
    sources = [claim for speaker, _, text in lines for claim in _claims(text, speakers, speaker)]
    # A model may copy the transcript's layout. A name on a line of its own says who speaks next.
    for speaker in set(speakers.values()):
        summary = summary.replace(f"{speaker}: ", f"\n{speaker}\n")
    used: list[int] = []
    for claim in _claims(summary, speakers):
        matches = [at for at, source in enumerate(sources) if claim.follows_from(source)]
        if _REFERS_BACK.search(claim.text):  # "It cost $410" needs what stood before it.
            matches = [at for at in matches if at - 1 == (used[-1] if used else -1)]
        if not matches:
            return False
        used.append(matches[0])
    corrections = [at for at, source in enumerate(sources) if announces_change(source.text)]
    return bool(used) and all(at in used for at in corrections if at > min(used))


def _claims(text: str, speakers: Mapping[str, str], speaker: str | None = None) -> Iterator[_Claim]:
    """Without a `speaker`, a clause is about the one who was last named."""
    text = _LABEL.sub(r"\1 is ", text)
    asserted, named = [each.text for each in assertions(text)], ""
    for clause in clauses(text):
        found = re.findall(r"[^\W_]+(?:['’]\w+)?", clause.text.lower())
        named = next((speakers[word] for word in words(clause.text)[:1] if word in speakers), named)
        terms = [
            (stem(word), is_past(written))
            for written in found
            for word in telling_words(written)
            if word not in speakers and word not in _FILLERS and stem(word) not in STOP_WORDS
        ]
        qualifiers = _qualifiers(clause, speakers, is_source=speaker is not None)
        if not any(each in clause.text for each in asserted):
            qualifiers.add("not asserted")
        if qualifiers & {"negated", "not asserted"}:  # "Not" and "if" may hang on any word, so all must stay.
            qualifiers |= {term for term, _ in terms}
        if terms:
            yield _Claim(clause.text, speaker or named, terms, _quantities(clause.text), qualifiers)


def _qualifiers(clause: Clause, speakers: Mapping[str, str], *, is_source: bool) -> set[str]:
    found = {each.lower() for each in _QUALIFIERS.findall(clause.text)}
    found |= set(filter(None, map(relation_of, words(clause.text))))
    if NEGATION.search(clause.text):
        found.add("negated")
    if isinstance(owner := clause.owner, Person) and owner.name not in speakers:
        who = relation_of((owner.relation or "").rpartition(" ")[2]) or owner.name
        if who or is_source:  # A summary's "she" may be the speaker. A speaker's "she" is someone else.
            found.add(who or "someone")
    return found


def _quantities(text: str) -> set[tuple[str, str]]:
    found = _QUANTITY.findall(text.lower())
    return {(amount, "" if unit in STOP_WORDS else stem(unit)) for amount, unit in found}
