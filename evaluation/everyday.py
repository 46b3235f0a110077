"""The questions that people ask of their own chat, by kind."""

from dataclasses import replace

from ..data_prep.conversation import GENERAL, Conversation
from ..data_prep.people import read_people
from ..data_prep.people.scene_files import read_scenes, standalone
from .predictions import sample


def everyday_suite() -> list[Conversation]:
    """People who were written apart from those of training, and whom no weight or choice has seen."""
    return read_people(held_out=True)


def validation_people(limit: int) -> list[Conversation]:
    chats = map(standalone, read_scenes(validation=True))
    return sample(
        [replace(c, questions=[q for q in c.questions if q.category != GENERAL]) for c in chats], limit
    )
