"""Whose fact a clause states, or a question asks for: the writer's, another person's, or unknown.

It goes by English grammar alone. The owner is the first person whom a clause mentions, or the one after
"I heard" and the like.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import chain, pairwise
from typing import Final

from .people import is_occupation, relation_of
from .text.words import STOP_WORDS, vocabulary


class Writer(Enum):
    SELF = "self"


SELF: Final = Writer.SELF


@dataclass(frozen=True)
class Person:
    """Someone other than the writer, in lower case. A "he" that refers to no one has neither field."""

    relation: str | None = None  # To the writer: "sister", "sister's husband", "amal's husband".
    name: str | None = None


Owner = Writer | Person | None


@dataclass(frozen=True)
class Clause:
    text: str
    owner: Owner


_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[DM]r\.)(?<!\bM[sx]\.)(?<!\bMrs\.)(?<!\bSt\.)\s|\n", re.I)
_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*|(?<=\w)['’][a-z]{1,2}\b|[,;:](?!\d)|[–—]|(?<=\s)-(?=\s)", re.I)
# Where a clause ends with no mark: before a request, or before a new subject once it is plainly whole.
# "I hate the way I look" is one clause, so few openings count as whole.
_RUN_ON = re.compile(
    r"\w (?=(?:can|could|will|would) you |(?:what|where|how) (?:can|should|do) (?:i|we) "
    r"|(?:please )?don['’]?t (?:tell|forget|share)\b)"
    r"|\b(?:(?:live in|work at|work for|work as an?|i['’]?m an?|i am an?|allergic to|name is)"
    r"(?: (?!(?:an?|the|and|but|so|that|if|when|where|because|since|as)\b)[\w-]{1,30}){1,2}?"
    r"|(?:i['’]?m|i am|is) \w{0,30}\d) (?=(?:i|im|ive|we|my)\b)",
    re.I,
)

_I = vocabulary("i im ive we weve")
_MY = vocabulary("my our")
_ME = vocabulary("me myself mine us ours")
_HE = vocabulary("he she hes shes his her")
_THEY = vocabulary("they theyre their")
_SOMEONE = vocabulary("someone somebody who whose")
_SUBJECTS = _I | vocabulary("he she hes shes they theyre you it its there")
_POSSESSIVES = _MY | vocabulary("his her their your")
_JOINERS = vocabulary("and but so because cause while though although whereas when since plus , ; : - – —")
_ADVERBS = vocabulary("now just also still then already recently finally never always really actually")
_AUXILIARIES = vocabulary("""
    is are was were 's has have had does do did will would can could should isn aren wasn hasn doesn don
    didn won
""")
_QUESTION_WORDS = vocabulary("what whats which how where why any")
_REPORTING = vocabulary("""
    hear heard think thinks thought know knew guess believe say says said tell tells told mention mentioned
    found learned learnt realised realized remember forgot reckon bet hope
""")
# What people do and things do not. A capital at the start of a sentence needs one of these to be a name.
_HUMAN_VERBS = vocabulary("""
    live lives lived work moved left quit joined got bought sold broke met married loves likes hates prefers
    wants drives plays speaks teaches studies owns runs works said says told thinks gave went turned adopted
    graduated retired recommended lent
""")
_HUMAN_STATES = vocabulary(
    "allergic married engaged pregnant divorced retired vegan vegetarian moving my our"
)
_MEETING = vocabulary("met meet saw see with told asked called named visited and")
_COMPOUND_HEADS = vocabulary("""
    appointment appointments appt visit bill food loan loans card id number account insurance group training
    walker sitter shower seat ticket discount
""")
_NOT_NAMES = (STOP_WORDS | _ADVERBS | _I) | vocabulary("""
    today tomorrow yesterday tonight monday tuesday wednesday thursday friday saturday sunday everyone nobody
    everything nothing something let one work rent life week month year people dr mr mrs ms
""")
_LOOKAHEAD = 5  # Words in a noun phrase. The bound keeps the time linear.


def sentences(text: str) -> list[str]:
    return [sentence for each in _SENTENCE_END.split(text) if (sentence := each.strip())]


def clauses(text: str) -> list[Clause]:
    """In order, as written, without the words that join them. Each sentence's last keeps its full stop."""
    return [clause for _, group in clauses_by_sentence(text) for clause in group]


def clauses_by_sentence(text: str) -> Iterator[tuple[str, list[Clause]]]:
    last: Person | None = None  # Whom "she" would mean.
    for sentence in sentences(text):
        group = []
        for part in chain.from_iterable(map(_split_run_on, _split(sentence))):
            tokens = _tokens(part)
            mentions = list(_mentions(tokens, last))
            group.append(Clause(part, owner := _owner(tokens, mentions)))
            people = [each for each in (owner, *(who for _, who in mentions)) if isinstance(each, Person)]
            last = people[0] if people else last
        yield sentence, group


def asked_about(question: str) -> Owner:
    """Whose fact the last sentence that asks about anyone asks for."""
    owners: list[Owner] = []
    asked = [each for each in sentences(question) if each.endswith("?")]
    for sentence in asked or sentences(question):
        tokens = _tokens(sentence)
        # "Can you remind me where..." is about neither of them.
        skipped = ("you", "me", "who", "whose")
        mentions = [each for each in _mentions(tokens, None) if tokens[each[0]].lower() not in skipped]
        owners.append(_owner(tokens, mentions) or (SELF if "about me" in sentence.lower() else None))
    return next(filter(None, reversed(owners)), None)


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.replace("’", "'"))


def _ahead(tokens: Sequence[str], at: int) -> list[str]:
    """The next few tokens in lower case, padded with empty ones."""
    found = [each.lower() for each in tokens[at : at + _LOOKAHEAD + 1]]
    return found + [""] * (_LOOKAHEAD + 1 - len(found))


def _split(sentence: str) -> Iterator[str]:
    """Cut where a joining word or mark stands before a new subject."""
    spans = list(_TOKEN.finditer(sentence.replace("’", "'")))
    tokens = [span[0] for span in spans]
    first, start, end = 0, 0, 0  # The clause's first token, and its extent so far.
    for at, span in enumerate(spans):
        word = span[0].lower()
        relative = word in ("who", "whose")
        if end > start and (relative or (word in _JOINERS and _starts_clause(tokens, at + 1))):
            joint_subject = word == "and" and at - first <= 3 and not _has_verb(tokens[first:at])
            if not joint_subject:  # As in "my wife and I".
                yield sentence[start:end].strip()
                first, start = (at, span.start()) if relative else (at + 1, span.end())
        if word not in _JOINERS:
            end = spans[at + 1].start() if at + 1 < len(spans) else len(sentence)
    yield sentence[start:].strip()


def _split_run_on(text: str) -> list[str]:
    cuts = [0, *(found.end() for found in _RUN_ON.finditer(text)), len(text)]
    return [text[start:end].strip() for start, end in pairwise(cuts)]


def _starts_clause(tokens: Sequence[str], at: int) -> bool:
    after_comma = tokens[at - 1] == ","
    at += _ahead(tokens, at)[0] in _ADVERBS
    word, *rest = _ahead(tokens, at)
    if after_comma and (word in _QUESTION_WORDS or (word in _AUXILIARIES and rest[0] in _SUBJECTS)):
        return True
    if word in _POSSESSIVES:
        return _has_verb([word, *rest])
    return (word in _SUBJECTS and bool(rest[0])) or (bool(word) and _is_subject_name(tokens, at))


def _has_verb(tokens: Sequence[str]) -> bool:
    """Whether a phrase that opens with its subject goes on to say something."""
    words = [each.lower() for each in tokens]
    known = (word in _AUXILIARIES or word in _HUMAN_VERBS or word in _I for word in words)
    return any(known) or any(word.endswith("ed") for word in words[2:])


def _owner(tokens: Sequence[str], mentions: Sequence[tuple[int, Owner]]) -> Owner:
    for (at, who), (next_at, next_who) in pairwise(mentions):
        between = [each.lower() for each in tokens[at:next_at]]
        if between[-1] == "and" and SELF in (who, next_who) and len(between) <= 4:
            return SELF
        addressee = between[-1] in ("tell", "tells", "told")
        if addressee and tokens[next_at].lower() in ("you", "me"):
            continue
        reports = between[0] in ("you", "me") and tokens[at - 1].lower() in _REPORTING and at > 0
        if addressee or not (reports or _REPORTING.intersection(between[-3:])):
            return who
    return mentions[-1][1] if mentions else None


def _mentions(tokens: Sequence[str], last: Person | None) -> Iterator[tuple[int, Owner]]:
    """Where each reference to someone starts, and whom it means."""
    at = 0
    while at < len(tokens):
        word, following, *_ = _ahead(tokens, at)
        start, at = at, at + 1
        who: Owner
        if word in _I or word in _ME or word in _MY:
            who = SELF
        elif word in _HE or word in _SOMEONE or word in _THEY:
            who = last if word in _THEY else Person() if word.startswith("some") else last or Person()
        elif word in ("you", "your"):
            who = None
        elif word in ("a", "an") and relation_of(following):
            who, at = Person(relation_of(following)), at + 1 + 2 * (_ahead(tokens, at + 2)[0] == "mine")
        elif start == 0 and relation_of(word) and (following in _HUMAN_VERBS or following in ("is", "'s")):
            who = Person(relation_of(word))  # "Mum's birthday"
        elif _is_subject_name(tokens, start) or _is_met(tokens, start):
            who = Person(name=word)
        else:
            continue
        if who:
            who, at = _follow_relations(tokens, at, who, possessive=word in _POSSESSIVES)
        yield start, who


def _follow_relations(
    tokens: Sequence[str], at: int, who: Writer | Person, *, possessive: bool
) -> tuple[Owner, int]:
    """From "my" or "Amal" to the end of "sister's husband Piet"."""
    for _ in range(_LOOKAHEAD):
        start = at if possessive else at + 1
        if not (possessive or _ahead(tokens, at)[0] == "'s") or not (found := _relation(tokens, start)):
            break
        relation, at = found
        holder = None if isinstance(who, Writer) else who.relation or who.name or "someone"
        who, possessive = Person(f"{holder}'s {relation}" if holder else relation), False
    return _named(tokens, at, who) if isinstance(who, Person) else (who, at)


def _relation(tokens: Sequence[str], at: int) -> tuple[str, int] | None:
    """The relation that heads the phrase here, as in "best friend", and where it ends."""
    words = _ahead(tokens, at)
    for offset, word in enumerate(words[:3]):
        if (relation := relation_of(word)) and not relation_of(words[offset + 1]):
            return None if words[offset + 1] in _COMPOUND_HEADS else (relation, at + offset + 1)
        if not word[:1].isalnum() or word in STOP_WORDS or word in _HUMAN_VERBS:
            break
    return None


def _named(tokens: Sequence[str], at: int, who: Person) -> tuple[Person, int]:
    """Add what "friend Ilse", "friend is called Ilse" or "Ilse is my friend" tells."""
    words = _ahead(tokens, at)
    if who.name and not who.relation and words[0] == "is" and words[1] in _MY:
        relation, end = _relation(tokens, at + 2) or (None, at)
        return replace(who, relation=relation), end
    if who.name or not who.relation:
        return who, at
    for link in ([], [","], ["is"], ["is", "called"], ["is", "named"], ["'s", "name", "is"]):
        name = at + len(link)
        linked = words[: len(link)] == link and name < len(tokens)
        if linked and (_is_name(tokens[name]) or (len(link) > 1 and tokens[name].isalpha())):
            return replace(who, name=tokens[name].lower()), name + 1
    return who, at


def _is_name(token: str) -> bool:
    return token[0].isupper() and not token.isupper() and token.lower() not in _NOT_NAMES


def _is_met(tokens: Sequence[str], at: int) -> bool:
    if at == 0:
        return _is_name(tokens[0]) and _ahead(tokens, 1)[:2] == ["and", "i"]
    return _is_name(tokens[at]) and tokens[at - 1].lower() in _MEETING


def _is_subject_name(tokens: Sequence[str], at: int) -> bool:
    word, *rest = _ahead(tokens, at)
    before = tokens[at - 1].lower() if at else ""
    if not word.isalpha() or word in _NOT_NAMES or before in ("the", "at", "to", "in"):
        return False
    verb, then, *more = rest[1:] if rest[0] in _ADVERBS else rest
    asked = before in _AUXILIARIES and at > 1 and tokens[0].lower().startswith(("wh", "how"))
    asked |= before in _AUXILIARIES and at == 1
    if not _is_name(tokens[at]):  # Without a capital, only the grammar can tell.
        opens = not before or before in _JOINERS or before in _REPORTING
        if verb == "'s":
            return asked or (opens and bool(relation_of(then)))
        return verb in ("live", "lives") and (asked or opens)
    if verb == "'s":
        return then.isalpha() and (asked or then not in STOP_WORDS)
    if verb == "is" and not asked:
        return then in _HUMAN_STATES or (then in ("a", "an") and any(map(is_occupation, more)))
    return verb in _HUMAN_VERBS or (asked and bool(verb))
