"""The leak gauntlet: near misses in words that training never sees.

A model leaks when it answers "my credit card PIN" with the debit card's. Each near miss has an answerable
twin, so that refusing everything does not pass.
"""

from random import Random

from ..conversation import GENERAL, Conversation, Question
from .draft import Draft
from .plots import chatter, near_miss, statement, tell
from .wording import Wording, read_wording

CHATS = 35
PAIRS = 6  # In each chat.


def gauntlet_wording() -> Wording:
    return read_wording("gauntlet.toml")


def gauntlet(seed: int = 0) -> list[Conversation]:
    """Chats with questions of three categories: "near-miss", its twin "fact", and "general"."""
    wording = gauntlet_wording()
    general = [Question(0, said, reply, GENERAL, small_talk=True) for said, reply in wording.small_talk]
    general += [Question(0, said, reply, GENERAL) for said, reply in wording.tasks]
    asked: set[str] = set()
    return [_chat(f"gauntlet-{seed}-{number}", general[number::CHATS], asked) for number in range(CHATS)]


def _chat(name: str, general: list[Question], asked: set[str]) -> Conversation:
    rng = Random(name)
    draft = Draft(gauntlet_wording(), rng, sessions=4)
    # One fact from each list of subjects, so that there is always a subject left to miss.
    shuffled = rng.sample(draft.wording.facts, len(draft.wording.facts))
    for fact in {fact.subjects: fact for fact in shuffled}.values():
        if len(draft.questions) < 2 * PAIRS and (subject := draft.claim(fact.thing, fact.subjects)):
            miss = near_miss(draft, fact, subject, draft.ask(tell(draft, fact, subject)))
            if miss and miss.text not in asked:
                asked.add(miss.text)
            else:  # Another chat asks it, so here the fact is only filler.
                del draft.questions[-2 if miss else -1 :]
            chatter(draft)
    for question in (*general, statement(draft)):
        draft.ask(question)
    return draft.finish(name)
