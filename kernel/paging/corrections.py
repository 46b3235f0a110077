"""Linking "actually, it is now B" to the earlier "it is A", so that A is never loaded without it.

A wrong link costs one place in a window and a missed one can cost a wrong answer, so this leans to linking.
"""

import re
from collections import Counter
from collections.abc import Callable

from ..memory import Memory
from .words import content_words, vocabulary, words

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


def may_correct(memory: Memory, every: list[str]) -> bool:
    if memory.source_role == "assistant" or len(every) > _MAX_WORDS:
        return False
    text = memory.content.strip().lower()
    return not text.endswith("?") and bool(_CUE.search(text) or _RESTATEMENT.search(text))


def corrected(
    memory: Memory,
    every: list[str],
    statements_with: Callable[[str], list[int]],
    last_statement: Callable[[], list[int]],
) -> list[int]:
    """The seqs of up to two of the speaker's earlier statements, those sharing the most and rarest words."""
    subject = [word for word in content_words(every) if word not in _CUE_WORDS]
    text = memory.content.strip().lower()
    enough = max(1, len(subject) / 4)
    if not _CUE.search(text) and (restated := _RESTATEMENT.search(text)):
        # With no word of change, "my pool locker is 52" replaces only what named the very same thing.
        subject = content_words(words(restated[1]))
        enough = len(subject)
    shared: Counter[int] = Counter()
    rarity: dict[int, float] = {}
    for word in subject:
        matches = statements_with(word)
        for seq in matches:
            shared[seq] += 1
            rarity[seq] = rarity.get(seq, 0) + len(matches) ** -0.5
    best = sorted((seq for seq in shared if shared[seq] >= enough), key=lambda seq: (-rarity[seq], -seq))
    links = [seq for seq in best[:2] if rarity[seq] >= max(0.4, 0.7 * rarity[best[0]])]
    if len(subject) <= 3 and _ABOUT_THE_LAST_TURN.search(text):
        links = list(dict.fromkeys([*links[:1], *last_statement(), *links[1:]]))
    return links[:2]
