"""Reading a question: which words to look for, whom and when it is about, and what kind of thing it is."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from ..memory import Memory
from ..store.rows import digest
from ..text.dates import Mention, Period, date_mentions, relative_mentions, span_of
from ..text.words import content_words, vocabulary, words

_MAX_WORDS = 48  # Of a pasted document, only the two ends are searched for.
_FAINT_WEIGHT = 0.1  # Speakers and dates have their own signals, and a name is mostly someone's greeting.
_FRAME_WEIGHT = 0.3
_CONTEXT_WEIGHT = 0.6
_LINKS = 3  # Names that a reload takes over from the first page.

# Words that shape a question without saying what it is about.
_FRAME = vocabulary("""
    kind type sort mention mentioned say tell remind remember recall describe likely often long ago
    thing things way ways recently previous earlier conversation chat discuss discussed talk talked
    talking
""")
_PLEASANTRIES = vocabulary("""
    hi hello hey hiya howdy thanks thank thx ty cheers bye goodbye ok okay cool great nice awesome
    perfect lol haha yes yeah yep no nope sure alright good wow sorry welcome hmm fine appreciate later
    goodnight 谢 谢谢 你 好 你好 gracias merci danke hola bonjour
""")
_POINTERS = vocabulary("it its that this there then those these they them their he him his she her one")
_RESUMES = re.compile(
    r"\b(?:(?:were|was|did|have|had) (?:we|i) (?:just |last |been )?(?:work|talk|discuss|do|chat|up to)"
    r"|where (?:were we|was i)\W*$|le(?:ft|ave) off|(?:last|previous) (?:time|session|chat|conversation))"
)
_RESUMING_WORDS = vocabulary("""
    work working worked chatting discussing last time session leave pick continue let recap summarize
    summarise resume hi hey hello ok okay
""")
_PAST = re.compile(
    r"\b(?:before|used? to|previous|former|old|original|earlier|back then|at first|initial|change|history)"
)
_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:day|date|month|year|time))\b")
_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|often|far)\b")
_NAME = re.compile(r"\b(?:where|who|which|name|names|called|title)\b")
_YOU_SAID = re.compile(
    r"\b(?:(?:did|had|have) you|you(?:['’]ve| had| have)? (?:\w+ed|said|told|gave|wrote|made)|your \w+)\b"
)
# In the past, since "can I ask" and "quick question" only open a new one.
_I_ASKED = re.compile(
    r"\b(?:(?:i|we)(?:['’]\w+)?(?: \w+){0,2} (?:ask|wonder|talk|discuss)ed"
    r"|(?:did (?:i|we)|(?:was|were|been) (?:i|we)|(?:i|we)(?:['’]\w+)? (?:\w+ )?been)"
    r"(?: \w+)? (?:ask|wonder|talk|discuss)\w*"
    r"|(?:(?:was|were) (?:my|our|the|that)|what|which|earlier|previous)(?: \w+)? questions?)\b"
)
_YOU_SAID_CASUALLY = re.compile(r"\b(?:did u|(?:you|u) (?:\w+ed|said|told|gave|came up|suggest|recommend))\b")
_SEVERAL = re.compile(
    r"\b(?:how many(?! (?:days|weeks|months|years)\b)|how often|total|altogether|in all|add up|so far"
    r"|list|all|every|each|(?:have|has) (?:i|we)"
    r"|(?:what|which) (?:\w+ )?\w+[^\Wsui]s (?:did|do|does|has|have|are|were))\b"
)
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+")
_WORD = re.compile(r"(\w+)(['’]s\b)?")
_OWN = {"he": "I", "she": "I", "him": "me", "his": "my", "her": "my"}
_AGREES = {
    "does I": "do I", "has I": "have I", "is I": "am I", "I has": "I have", "I is": "I am",
    "I and you": "we", "I and your": "our",
}  # fmt: skip
_DISAGREES = re.compile(rf"\b(?:{'|'.join(_AGREES)})\b")


@dataclass(frozen=True)
class Query:
    text: str  # What is embedded.
    terms: dict[str, float]  # Words and their weights.
    speakers: list[int]  # The keys of those it names, in order.
    period: Period | None
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    asks_assistant: bool  # About something that the assistant said.
    asks_questions: bool = False  # About what the user asked before.
    asks_several: bool = False  # A count or a list, whose evidence may lie in many memories.
    looks_back: bool = False
    keeps_copies: bool = False  # Whether the same words on another day are evidence of their own.


def read_query(question: str, recent: Sequence[Memory], today: date, speakers: Collection[int]) -> Query:
    text, every = " ".join(question.split()), words(question)
    lower, weights = text.lower(), dict.fromkeys(_ends(content_words(every) or every), 1.0)
    if recent and _is_follow_up(every):
        turns = [" ".join(turn.content.split())[:300] for turn in recent[-2:] if not turn.refused]
        text = " ".join([*turns, text])
        weights = dict.fromkeys(_ends(content_words(words(text))), _CONTEXT_WEIGHT)
        weights |= dict.fromkeys(_ends(content_words(every)), 1.0)
    named = {word: key for word in weights if (key := digest(word)) in speakers}
    period, faint = span_of(date_mentions(question, today)), set(named)
    if period:
        faint |= _words_of(question, date_mentions(question, today))
        # "Last month" meant another month in nearly every message that says it.
        relative = _words_of(question, relative_mentions(question, today))
        weights = {word: weight for word, weight in weights.items() if word not in relative} or weights
    for word in weights:
        weights[word] *= _FAINT_WEIGHT if word in faint else _FRAME_WEIGHT if word in _FRAME else 1
    return Query(
        text=_as_said_by(text, list(named)),
        terms=weights,
        speakers=list(named.values()),
        period=period,
        asks_when=bool(_WHEN.search(lower)),
        asks_amount=bool(_AMOUNT.search(lower)),
        asks_name=bool(_NAME.search(lower)),
        asks_assistant=bool(_YOU_SAID.search(lower)),
    )


def read_casual_query(
    question: str, recent: Sequence[Memory], today: date, speakers: Collection[int]
) -> Query:
    """Version 2 also reads a bare weekday, and which kind of answer is wanted."""
    query, lower = read_query(question, recent, today, speakers), question.lower()
    several, past = bool(_SEVERAL.search(lower)), bool(_PAST.search(lower))
    return replace(
        query,
        asks_assistant=query.asks_assistant or bool(_YOU_SAID_CASUALLY.search(lower)),
        asks_questions=bool(_I_ASKED.search(lower)),
        asks_several=several,
        looks_back=past,
        keeps_copies=several or past or query.period is not None,
    )


def second_query(question: str, topic: str, found: str) -> str:
    """What a reload searches for: "Where does my brother work?" goes on from "Luis", if that was `found`."""
    known = set(words(question))

    def new(candidates: list[str]) -> list[str]:
        return [word for word in dict.fromkeys(candidates) if set(content_words(words(word))) - known]

    return " ".join(
        dict.fromkeys([question, *new(topic.split()), *new(_CAPITALISED.findall(found))[:_LINKS]])
    )


def asks_to_resume(question: str) -> bool:
    """As in "what were we working on?", with no subject of its own."""
    if not _RESUMES.search(question.lower()):
        return False
    return set(content_words(words(question))) <= _RESUMING_WORDS | _FRAME


def looks_back(question: str) -> bool:
    """Whether an outdated version of a memory could be the answer."""
    return bool(_PAST.search(question.lower())) or bool(date_mentions(question, date.today()))


def _as_said_by(text: str, names: list[str]) -> str:
    """As the named speaker would put it: "Where does Ana keep her bike?" is "Where do I keep my bike?".

    A name would otherwise draw the vector toward every message that greets its owner.
    """
    if not names:
        return text

    def swap(match: re.Match[str]) -> str:
        word = next(iter(words(match[1])), "")
        if word not in names:
            return _OWN.get(word, match[0]) if len(names) == 1 else match[0]
        return (("I", "my") if word == names[0] else ("you", "your"))[bool(match[2])]

    text = _WORD.sub(swap, text)
    return _DISAGREES.sub(lambda match: _AGREES[match[0]], text)


def _is_follow_up(every: list[str]) -> bool:
    own = [word for word in content_words(every) if word not in _FRAME | _PLEASANTRIES]
    continues = every[:1] == ["and"] or every[:2] in (["what", "about"], ["how", "about"])
    return not own or (len(own) <= 3 and (continues or not _POINTERS.isdisjoint(every)))


def _words_of(question: str, mentions: list[Mention]) -> set[str]:
    return {word for mention in mentions for word in words(question[mention.start : mention.end])}


def _ends(every: list[str]) -> list[str]:
    return every if len(every) <= _MAX_WORDS else every[: _MAX_WORDS // 2] + every[-_MAX_WORDS // 2 :]
