"""The questions that people ask of their own chat, by kind."""

from ..data_prep.conversation import Conversation
from ..data_prep.people import read_people
from .predictions import sample


def everyday_suite() -> list[Conversation]:
    """People whom no weight or choice has seen."""
    return read_people("held_out")


def validation_people(limit: int | None = None) -> list[Conversation]:
    """People who are never trained on, and on whom choices are made. `limit` counts questions."""
    return sample(read_people("validation"), limit)
