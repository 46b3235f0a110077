"""Seeded first-person chats. LoCoMo lacks the corrections, near misses and tasks that chat is full of."""

from random import Random

from ..conversation import Conversation, Question
from .draft import Draft
from .plots import ask_unknown, chatter, correct_fact, date_event, general_turn, link_facts, plant_fact
from .wording import training_wording

PLOTS = {plant_fact: 12, correct_fact: 2, date_event: 3, link_facts: 2, ask_unknown: 1}  # With weights.
LENGTHS = (1, 3, 6, 10, 12, 14, 18)  # Plots in a chat. A new user has told us very little.


def generate_chats(count: int, seed: int) -> list[Conversation]:
    """A larger `count` gives the same chats, and then more."""
    return [_chat(f"synthetic-{seed}-{number}") for number in range(count)]


def general_turns(count: int, rng: Random) -> list[Question]:
    draft = Draft(training_wording(), rng, sessions=1)
    return [general_turn(draft) for _ in range(count)]


def _chat(name: str) -> Conversation:
    rng = Random(name)
    length = rng.choice(LENGTHS)
    draft = Draft(training_wording(), rng, sessions=rng.randint(1 + length // 4, 1 + length // 2))
    for plot in [plant_fact, *rng.choices(list(PLOTS), list(PLOTS.values()), k=length - 1)]:
        plot(draft)
    for _ in range(rng.randint(0, length)):
        chatter(draft)
    for _ in range(1 + length // 4):
        draft.ask(general_turn(draft))
    return draft.finish(name)
