"""Noticing a question that asks about one person what only another has said.

A small model reads past such a mix-up, because every other word matches. The ranker does not: its scores
are the logits of where the evidence lies, so they say how much of its belief rests on the wrong speaker.
"""

import math
import re
from collections.abc import Sequence

from .paging.packing import Hit


def doubt(question: str, hits: Sequence[Hit]) -> float:
    """That share, from 0 to 1. It is 0 unless the question names one of the speakers that were loaded."""
    scored = [
        (hit.memory.speaker, hit.score) for hit in hits if hit.score is not None and not hit.memory.driven
    ]
    speakers = {speaker for speaker, _ in scored if speaker and speaker.strip()}
    others = {speaker for speaker in speakers if not names_speaker(question, speaker)}
    if others == speakers:
        return 0.0
    top = max(score for _, score in scored)
    beliefs = [(speaker, math.exp(score - top)) for speaker, score in scored]
    return sum(belief for speaker, belief in beliefs if speaker in others) / sum(b for _, b in beliefs)


def names_speaker(question: str, speaker: str) -> bool:
    """By the first name, as written: a speaker called Will is not named by "what will happen"."""
    return re.search(rf"(?<!\w){re.escape(speaker.split()[0])}(?!\w)", question) is not None
