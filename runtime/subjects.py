"""Whether a text is about what the user asked to forget. A wrong guess changes only what is ticked."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from ..kernel.store.quotes import codes_in
from ..kernel.text.people import relation_of
from ..kernel.text.sentences import sentences
from ..kernel.text.words import STOP_WORDS, stem, stems, telling_words, vocabulary, words

UNCLEAR = "?"  # In a qualifier: it may be someone else's, or no such thing at all.

# Words of the request that do not name its subject.
_ASKING = stems("""
    detail info information data stuff thing fact bit everything anything ever know tell say give share send
    type mention remember memory message last earlier mistake accident conversation chat session whole entire
    whoops oops sorry hey hi actually pls forever permanently completely
""")
_FORMER = vocabulary("old previous former")
_NEUTRAL = _FORMER | vocabulary("new current latest actual real correct updated")
_SECRETS = stems("password passcode passphrase pin code key token secret login combination")
_OWN, _ANOTHERS = vocabulary("my our the your"), vocabulary("his her their s email")  # "Ann's" leaves `s`.
# What a text is about without saying so, and a word by which to search for such a text.
_IMPLIED = (
    (re.compile(r"\b(?:i|we)(?: now)? live (?:at|in|on)\b"), "address", "live"),
    (re.compile(r"\bi was born\b"), "birthday", "born"),
    (re.compile(r"\bi (?:now )?earn\b"), "salary", "earn"),
    (re.compile(r"\bis called\b"), "name", ""),
    (re.compile(r"\d"), "number", ""),
)


@dataclass(frozen=True)
class Subject:
    terms: tuple[str, ...]  # Stems.
    codes: frozenset[str]  # Values that the request itself quotes.
    query: str  # For the keyword index.
    is_noun: bool  # "My address", and so not "to address".
    is_former: bool  # "My old address": only the user can say which that is.

    @classmethod
    def of(cls, text: str) -> Self:
        name, _, value = text.partition(" is ")
        if not (codes_in(value) or stems(name) & _SECRETS):
            name = text  # "My sister is pregnant" is not about all that concerns her.
        if codes_in(name):
            name = " ".join(token for token in name.split() if not re.search(r"\d", token))
        named = [word for word in telling_words(_unhyphenated(name)) if word not in _NEUTRAL]
        terms = tuple(dict.fromkeys(term for term in map(stem, named) if term not in _ASKING))
        also = [search for _, word, search in _IMPLIED if stem(word) in terms]
        query = " ".join(word for word in (*words(name), *named) if stem(word) not in _ASKING)
        every = set(words(name))
        return cls(
            terms,
            frozenset(codes_in(text)),
            " ".join([query, *also]),
            bool(every & _OWN),
            bool(every & _FORMER),
        )

    @property
    def names_something(self) -> bool:
        return bool(self.terms or self.codes)

    @property
    def is_secret(self) -> bool:
        return not _SECRETS.isdisjoint(self.terms)

    def touches(self, text: str) -> bool:
        return not _stems(text).isdisjoint(self.terms)

    def qualifier(self, text: str) -> frozenset[str] | None:
        """The words that make it another of the kind, as in "the office locker". None if it is not there."""
        found = [self._qualifier(each) for each in sentences(text) if self._is_in(each)]
        if found or not (len(text) < 300 and self._is_in(text)):
            return min(found, key=len, default=None)
        return frozenset({UNCLEAR})

    def _is_in(self, text: str) -> bool:
        lower, several = text.lower(), len(self.terms) > 1
        implied = {stem(word) for told, word, own in _IMPLIED if (own or several) and told.search(lower)}
        return bool(self.terms) and _stems(text) | implied >= set(self.terms)

    def _qualifier(self, sentence: str) -> frozenset[str]:
        every = words(
            re.sub(r"(?<=\w)(?<!\bit)(?<!hat)(?<!ere)['’]s\b", " s", _unhyphenated(sentence).lower())
        )
        found: dict[str, list[frozenset[str]]] = {}
        for at, word in enumerate(every):
            if (term := stem(word)) in self.terms:
                found.setdefault(term, []).append(
                    self._around(every[max(at - 4, 0) : at], every[at + 1 : at + 6])
                )
        # A word that stands unqualified even once is about this thing too.
        return frozenset().union(*(min(each, key=len) for each in found.values()))

    def _around(self, before: list[str], after: list[str]) -> frozenset[str]:
        """The rest of the noun phrase: "my gym PIN", "Ann's PIN", "the PIN for my mum's card"."""
        phrase = list(takewhile(_is_modifier, reversed(before)))
        opener = before[-len(phrase) - 1] if len(phrase) < len(before) else ""
        if opener not in _OWN | _ANOTHERS and "s" not in phrase:
            is_verb = opener or set(phrase) - _NEUTRAL or _OWN.intersection(after[:1])
            phrase = [UNCLEAR] if is_verb and self.is_noun and len(self.terms) == 1 else []
        if (
            self.is_noun
            and after[1:]
            and (after[0] in ("for", "of") or (after[0] in ("at", "on") and after[1] in _OWN))
        ):
            owner = list(takewhile(_is_modifier, after[2:] if after[1] in _OWN else after[1:]))
            phrase += owner if after[1] in _OWN or self.touches(after[1]) else [UNCLEAR]
        others = {
            word for word in (*phrase, *_ANOTHERS & {opener}) if stem(word) not in self.terms
        } - _NEUTRAL
        if others == {"s"}:  # The request names the owner itself.
            return frozenset()
        return frozenset(others | {UNCLEAR for word in others if word in _ANOTHERS or relation_of(word)})


def up_to_secret(text: str) -> str:
    """Without what trails the name of a secret, as in "my PIN lol". "For my bank" is part of the name."""
    ends = [word.end() for word in re.finditer(r"\w+", text) if stem(word[0].lower()) in _SECRETS]
    rest = text[ends[-1] :] if ends else ""
    return text if codes_in(rest) or re.match(r" (?:for|of|to|at|on)\b", rest) else text.removesuffix(rest)


def _is_modifier(word: str) -> bool:
    return word not in STOP_WORDS


def _stems(text: str) -> set[str]:
    return stems(f"{text} {_unhyphenated(text)}" if "-" in text else text)


def _unhyphenated(text: str) -> str:
    """Wi-Fi is wifi."""
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "", text)
