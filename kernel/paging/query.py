"""Reading a question: which words to look for, whom and when it is about, and what kind of thing it is.

The English here only weighs. Nothing that it gets wrong keeps a question from being searched for.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from ..memory import Memory
from ..store.rows import digest
from ..text.dates import Period, date_mentions, span_of
from ..text.words import content_words, vocabulary, words

_MAX_WORDS = 48  # Of a pasted document, only the two ends are searched for.
_FAINT_WEIGHT = 0.1  # Speakers and dates have their own signals, and a name is mostly someone's greeting.
_FRAME_WEIGHT = 0.3
_CONTEXT_WEIGHT = 0.6
_CONTEXT_CHARACTERS = 300  # Of each recent turn.
# That a question goes on from the turns before it, by how many words it has that could name a subject.
_FOLLOW_UP_ODDS = (20.0, 0.6, 0.2, 0.08, 0.04)
_POINTING_ODDS = 8.0

# Words that shape a question without saying what it is about.
_FRAME = vocabulary("""
    kind type sort mention mentioned say tell remind remember recall describe likely often long ago
    thing things way ways recently previous earlier conversation chat discuss discussed talk talked
    talking whats
""")
_PLEASANTRIES = vocabulary("""
    hi hello hey hiya howdy thanks thank thx ty cheers bye goodbye ok okay cool great nice awesome
    perfect lol haha yes yeah yep nope sure alright good wow sorry welcome hmm fine appreciate
    goodnight 谢 谢谢 你 好 你好 gracias merci danke hola bonjour
""")
_POINTERS = vocabulary("it its that this there then those these they them their he him his she her one other")
_RESUMES = re.compile(
    r"\b(?:(?:were|was|did|have|had) (?:we|i) (?:just |last |been )?(?:work|talk|discuss|do|chat|up to)"
    r"|where (?:were we|was i)\W*$|le(?:ft|ave) off|(?:last|previous) (?:time|session|chat|conversation))"
)
_RESUMING_WORDS = vocabulary("""
    work working worked chatting discussing last time session leave pick continue let recap summarize
    summarise resume
""")
_PAST = re.compile(
    r"\b(?:before|used? to|previous|former|old|original|earlier|back then|at first|initial|change|history)"
)
_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:day|date|month|year|time))\b")
_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|often|far)\b")
_NAME = re.compile(r"\b(?:where|who|which|name|names|called|title)\b")
_YOU_SAID = re.compile(
    r"\b(?:(?:did|had|have) (?:you|u)|your \w+"
    r"|(?:you|u)(?:['’]ve| had| have)? (?:\w+ed|said|told|gave|wrote|made|came up|suggest|recommend))\b"
)
# In the past, since "can I ask" and "quick question" only open a new one.
_I_ASKED = re.compile(
    r"\b(?:(?:i|we)(?:['’]\w+)?(?: \w+){0,2} (?:ask|wonder|talk|discuss)ed"
    r"|(?:did (?:i|we)|(?:was|were|been) (?:i|we)|(?:i|we)(?:['’]\w+)? (?:\w+ )?been)"
    r"(?: \w+)? (?:ask|wonder|talk|discuss)\w*"
    r"|(?:(?:was|were) (?:my|our|the|that)|what|which|earlier|previous)(?: \w+)? questions?)\b"
)
_SEVERAL = re.compile(
    r"\b(?:how many(?! (?:days|weeks|months|years)\b)|how often|total|altogether|in all|add up|so far"
    r"|list|all|every|each|(?:have|has) (?:i|we)"
    r"|(?:what|which) (?:\w+ )?\w+[^\Wsui]s (?:did|do|does|has|have|are|were))\b"
)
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
    odds: float  # Of this reading of the question, against taking it by itself.
    context: Sequence[Memory]  # The turns that it was read with.
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    asks_assistant: bool  # About something that the assistant said.
    asks_questions: bool  # About what the user asked before.
    asks_several: bool  # A count or a list, whose evidence may lie in many memories.
    looks_back: bool
    only_greets: bool


def read_question(
    question: str, recent: Sequence[Memory], today: date, speakers: Collection[int]
) -> list[Query]:
    """By itself and, in a chat, as a follow-up too. The pager weighs the two, and never has to choose."""
    alone, turns = _read(question, (), today, speakers), [turn for turn in recent if not turn.refused]
    if not turns or not _follow_up_odds(question):
        return [alone]
    asked_last = [turn.content for turn in turns[-2:] if turn.source_role != "assistant"]
    reach = 4 if asked_last and _follow_up_odds(asked_last[0]) > 1 else 2  # That one leaned further back.
    return [alone, _read(question, turns[-reach:], today, speakers)]


def second_query(question: str, topic: str) -> str:
    """What a reload searches for: the question, and what the fault's topic adds to it."""
    known = set(words(question))
    added = [word for word in topic.split() if set(content_words(words(word))) - known]
    return " ".join(dict.fromkeys([question, *added]))


def asks_to_resume(question: str) -> bool:
    """As in "what were we working on?", with no subject of its own."""
    return bool(_RESUMES.search(question.lower())) and _RESUMING_WORDS.issuperset(_subjects(words(question)))


def _read(question: str, context: Sequence[Memory], today: date, speakers: Collection[int]) -> Query:
    before = [" ".join(turn.content[:_CONTEXT_CHARACTERS].split()) for turn in context]
    every, lower = words(question), question.lower()
    own = content_words(every)
    weights = dict.fromkeys(_ends(content_words(words(" ".join(before)))), _CONTEXT_WEIGHT)
    weights |= dict.fromkeys(_ends(own if own or weights else every), 1.0)

    named = {word: key for word in weights if (key := digest(word)) in speakers}
    mentions = date_mentions(question, today)
    dating = {word: each for each in mentions for word in words(question[each.start : each.end])}
    # "Last month" meant another month in nearly every message that says it.
    weights = {w: weight for w, weight in weights.items() if w not in dating or not dating[w].relative}
    for word in weights:
        faint = word in named or word in dating
        weights[word] *= _FAINT_WEIGHT if faint else _FRAME_WEIGHT if word in _FRAME else 1
    return Query(
        text=_as_said_by(" ".join([*before, *question.split()]), list(named)),
        terms=weights,
        speakers=list(named.values()),
        period=span_of(mentions),
        odds=_follow_up_odds(question) if context else 1.0,
        context=context,
        asks_when=bool(_WHEN.search(lower)),
        asks_amount=bool(_AMOUNT.search(lower)),
        asks_name=bool(_NAME.search(lower)),
        asks_assistant=bool(_YOU_SAID.search(lower)),
        asks_questions=bool(_I_ASKED.search(lower)),
        asks_several=bool(_SEVERAL.search(lower)),
        looks_back=bool(_PAST.search(lower)),
        only_greets=not every or (bool(own) and _PLEASANTRIES.issuperset(own)),
    )


def _follow_up_odds(question: str) -> float:
    every = words(question)
    if (subjects := len(_subjects(every))) >= len(_FOLLOW_UP_ODDS):
        return 0.0
    continues = every[:1] == ["and"] or every[:2] in (["what", "about"], ["how", "about"])
    return _FOLLOW_UP_ODDS[subjects] * (_POINTING_ODDS if continues or _POINTERS.intersection(every) else 1)


def _subjects(every: list[str]) -> list[str]:
    return [word for word in content_words(every) if word not in _FRAME and word not in _PLEASANTRIES]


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


def _ends(every: list[str]) -> list[str]:
    return every if len(every) <= _MAX_WORDS else every[: _MAX_WORDS // 2] + every[-_MAX_WORDS // 2 :]
