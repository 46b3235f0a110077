"""Recent turns for a generated window, so that the model also learns to decide in mid-conversation."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from ..kernel import Memory
from ..kernel.protocol import REFUSAL
from .conversation import Conversation, Question
from .synthetic.wording import training_wording


def add_recent_turns(
    conversation: Conversation, group: Sequence[Question], rng: Random
) -> tuple[list[Memory], list[Question]]:
    """Up to three exchanges, and the group with its follow-ups reworded to lean on the last of them."""
    turns: list[Memory] = []

    def exchange(said: str, reply: str) -> None:
        for role, content in (("user", said), ("assistant", reply)):
            turns.append(Memory(content, id=f"recent-{len(turns)}", source_role=role))

    if rng.random() < 0.5:
        exchange(*rng.choice(training_wording().small_talk + training_wording().tasks))
    if rng.random() < 0.5:
        turns += _just_told(conversation, group, rng)

    asked = rng.choice(group)
    twins = {question.twin for question in group if question.follow_up}
    if leads := [question for question in group if question.index in twins]:
        asked = rng.choice([asked, *leads * 2])
    if turns and rng.random() < 0.3:
        return turns, list(group)
    exchange(asked.text, asked.reply or REFUSAL)
    return turns, [
        replace(question, text=question.follow_up)
        if question.follow_up and question.twin == asked.index
        else question
        for question in group
    ]


def _just_told(conversation: Conversation, group: Sequence[Question], rng: Random) -> list[Memory]:
    """An exchange that plants one of the group's facts, which is then in the turns and not in the page."""
    facts = {question.evidence[0] for question in group if question.category == "fact"}
    pairs = zip(conversation.memories, conversation.memories[1:], strict=False)
    told = [[said, reply] for said, reply in pairs if said.id in facts and reply.source_role == "assistant"]
    return rng.choice(told) if told else []
