"""Whether a text is about what the user asked to forget, and which value it gives for that."""

import re
from dataclasses import dataclass
from typing import Self

from ..kernel.store.rows import fold
from ..kernel.text.words import STOP_WORDS, stem, stems, telling_words, vocabulary, words

_VAGUE = stems("detail info information stuff thing fact everything anything ever")
_FORMER = vocabulary("old previous former earlier")
_NEUTRAL = _FORMER | vocabulary("new current latest actual real correct updated")
_SECRETS = stems("password passcode passphrase pin code key token secret login combination")
_DETERMINERS = vocabulary("my our the his her their a an")
_NOT_THE_USERS = vocabulary("his her their s email ip")  # `s` is what "sister's" leaves.
# What a text is about without saying so, and a word by which to search for such a text.
_IMPLIED = (
    (re.compile(r"\b(?:i|we)(?: now)? live (?:at|in|on)\b"), "address", "live"),
    (re.compile(r"\bi was born\b"), "birthday", "born"),
    (re.compile(r"\bi (?:now )?earn\b"), "salary", "earn"),
    (re.compile(r"\b(?:is|['’]s) (?:called|named)\b"), "name", ""),
    (re.compile(r"(?:\bis|['’]s|:) (?:now )?[#+]?\d"), "number", ""),
)
_TOKEN = re.compile(r"[^\s,;“”\"'`*()]+")
_ORDINARY = re.compile(
    r"(?:19|20)\d\d|\d+(?:st|nd|rd|th|am|pm|k|kg|km|mg|s)|[£$€].*|[\d.]*[05]0|\d+[:/.]\d\w*"
)
_NEAR = 25  # Words. Further apart, two words of a subject are not about each other.


@dataclass(frozen=True)
class Subject:
    terms: tuple[str, ...]  # Stems, the head noun last.
    codes: frozenset[str]  # Values that the request itself quotes.
    query: str  # For the keyword index.
    is_former: bool  # "My old address": only the user can say which that is.

    @classmethod
    def of(cls, text: str) -> Self:
        codes = frozenset(filter(is_code, _tokens(text)))
        name, _, value = fold(text).partition(" is ")
        if not (codes & set(_tokens(value)) or stems(name) & _SECRETS):
            name = fold(text)  # "My sister is pregnant" is not about all that concerns her.
        name = " ".join(token for token in _tokens(name.replace("'s ", " ")) if token not in codes)
        named = [word for word in telling_words(_unhyphenated(name)) if word not in _NEUTRAL]
        terms = tuple(dict.fromkeys(term for term in map(stem, named) if term not in _VAGUE))
        also = [search for _, word, search in _IMPLIED if stem(word) in terms]
        return cls(terms, codes, " ".join([name, *named, *also]), not _FORMER.isdisjoint(words(name)))

    @property
    def is_secret(self) -> bool:
        return not _SECRETS.isdisjoint(self.terms)

    def is_in(self, text: str) -> bool:
        """Whether all its words are there, close together."""
        wanted = set(self.terms) - _implied(text)
        for spelling in {text, _unhyphenated(text)} if self.terms else ():
            last_at: dict[str, int] = {}
            for at, word in enumerate(words(spelling)):
                if (term := stem(word)) in wanted:
                    last_at[term] = at
                if len(last_at) == len(wanted) and at - min(last_at.values(), default=at) <= _NEAR:
                    return True
        return False

    def touches(self, text: str) -> bool:
        return not stems(f"{text} {_unhyphenated(text)}").isdisjoint(self.terms)

    def qualifier(self, text: str) -> frozenset[str]:
        """The words that make it another thing of the kind: "office" in "the office locker"."""
        every = words(re.sub(r"(?<=\w)(?<!\bit)(?<!hat)(?<!ere)['’]s\b", " s", _unhyphenated(text).lower()))
        found: dict[str, list[frozenset[str]]] = {}
        for at, word in enumerate(every):
            if (term := stem(word)) in self.terms:
                found.setdefault(term, []).append(self._modifiers(every[max(at - 4, 0) : at]))
        # A word that stands unqualified even once is about this thing too.
        return frozenset().union(*(each[0] for each in found.values() if all(each)))

    def values(self, text: str) -> set[str]:
        """What the text says that it is: the numbers and codes after it or, for a secret, any word."""
        values: set[str] = set()
        for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
            tokens = _tokens(sentence)
            named = [at for at, token in enumerate(tokens) if self.touches(token)]
            if not named:
                continue
            rest = tokens[named[0] + 1 : named[-1] + 9]
            rest = rest[: next((at for at, token in enumerate(rest) if token in ("and", "but", "my")), None)]
            values |= {token for token in rest if len(token) >= 3 and re.search(r"[\d@]", token)}
            given = re.search(r"(?:\bis|\bto|[:=]) (?:now )?(\S+(?: \S+){0,3})$", " ".join(rest))
            if given and self.is_secret and telling_words(given[1]):
                values |= set() if values & set(rest) else {given[1]}
        return values

    def _modifiers(self, before: list[str]) -> frozenset[str]:
        found: set[str] = set()
        for word in reversed(before):
            if word in _DETERMINERS:
                own = {each for each in found if stem(each) not in self.terms} - _NEUTRAL
                return frozenset((own if own != {"s"} else set()) | ({word} & _NOT_THE_USERS))
            if word in STOP_WORDS:
                break
            found.add(word)
        owner = before[-2:-1] if before[-1:] == ["s"] else []  # "Anna's locker"
        return frozenset({*owner, "s"} if owner and stem(owner[0]) not in self.terms else ())


def is_anothers(qualifier: frozenset[str]) -> bool:
    return not _NOT_THE_USERS.isdisjoint(qualifier)


def is_code(value: str) -> bool:
    """Whether it is so unusual that any text which holds it repeats it, as a year or a price does not."""
    if re.search(r"[\d@]", value):
        return len(value) >= 4 and not _ORDINARY.fullmatch(value)
    return len(re.findall(r"[-_!#%& ]", value)) >= 2 and STOP_WORDS.isdisjoint(value.split())


def holds(text: str, value: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", fold(text)))


def _tokens(text: str) -> list[str]:
    return [bare for token in _TOKEN.findall(fold(text)) if (bare := token.rstrip(".!?"))]


def _unhyphenated(text: str) -> str:
    """Wi-Fi is wifi."""
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "", text)


def _implied(text: str) -> set[str]:
    return {stem(word) for pattern, word, _ in _IMPLIED if pattern.search(text.lower())}
