"""Linking "actually, it is now B" to the earlier "it is A", so that A is never loaded without it.

A wrong link costs one place in a window and a missed one can cost a wrong answer, so this leans to linking.
"""

import re
from collections import Counter
from collections.abc import Callable

from .memory import Memory
from .text.words import content_words, vocabulary, words

RECENT_MATCHES = 50  # How far back one word is followed. It keeps the cost of an add level.

_CUE = re.compile(
    r"\b(?:actually,|correction|update:|no longer|any ?more|instead|changed|switched|moved|rescheduled"
    r"|renamed|(?:is|are|am|it['’]s|i['’]m) now|i now|my new \w+(?: \w+)? is|i meant|i was wrong"
    r"|scratch that|make that)|^actually\b|\bnow[.!]?$"
)
_RESTATEMENT = re.compile(r"^(?:my|our) ((?:[\w'’-]+ ){1,4}?)(?:is|are) ")
_ABOUT_THE_LAST_TURN = re.compile(
    r"^\W*(?:actually|sorry|no|wait|oops|correction|scratch that|make that|i meant)\b"
)
_CUE_WORDS = vocabulary("""
    actually correction update longer anymore instead changed switched moved now new meant wrong scratch make
    sorry way oh wait
""")
_MAX_WORDS = 40  # Past this, a message is about many things.


def announces_change(text: str) -> bool:
    """Whether its wording says that something is no longer as it was."""
    return bool(_CUE.search(text.strip().lower()))


def may_correct(memory: Memory, every: list[str]) -> bool:
    if memory.source_role == "assistant" or len(every) > _MAX_WORDS:
        return False
    text = memory.content.strip().lower()
    return not text.endswith("?") and (announces_change(text) or bool(_RESTATEMENT.search(text)))


def corrected(
    memory: Memory,
    every: list[str],
    statements_with: Callable[[str], list[int]],
    last_statement: Callable[[], list[int]],
) -> list[int]:
    """The seqs of up to two of the speaker's earlier statements."""
    text, links = memory.content.strip().lower(), []
    if restated := _RESTATEMENT.search(text):  # The last statement that named the very same thing.
        found = [set(statements_with(word)) for word in _subject(words(restated[1]))]
        links = sorted(set.intersection(*found))[-1:] if found else []
    if announces_change(text):
        subject = _subject(every)
        if len(subject) <= 2 and not restated and _ABOUT_THE_LAST_TURN.search(text):
            links += last_statement()
        links += _most_alike([statements_with(word) for word in subject])
    return list(dict.fromkeys(links))[:2]


def _subject(every: list[str]) -> list[str]:
    return [word for word in content_words(every) if word not in _CUE_WORDS]


def _most_alike(matches: list[list[int]]) -> list[int]:
    """From each word's statements, those that share the most words and the rarest."""
    shared = Counter(seq for found in matches for seq in found)
    rarity = dict.fromkeys(shared, 0.0)
    for found in matches:
        for seq in found:
            rarity[seq] += len(found) ** -0.5
    best = sorted((seq for seq in shared if 4 * shared[seq] >= len(matches)), key=lambda s: (-rarity[s], -s))
    return [seq for seq in best[:2] if rarity[seq] >= max(0.4, 0.7 * rarity[best[0]])]
