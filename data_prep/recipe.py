"""The settings of data prep, and the split of conversations that they imply."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..kernel import PagefaultError
from .conversation import Conversation

VALIDATION_TRAPS = 80  # Fewer unanswerable questions than this cannot place a fault threshold.


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    passes: int = 1  # How many times each question of a real conversation is taught, in new company.
    messy: int = 0  # Chats of the made-up people who type untidily. Past their number, they come round again.
    people: int = 0  # Made-up people whose scenes are taught.
    questions_per_window: int = 10  # At most.
    step_tokens: int = 0  # The most in one window with all its rows, which train in one step. 0: no limit.
    fault_share: float = 0.3  # Of the questions, those whose first reply is a fault.
    reload_share: float = 0.3  # Of those, the ones that also teach the round after it.
    held_out: int = 0
    validation: tuple[int, ...] = ()  # If empty, the last conversations: 8 and 9 in LoCoMo.

    def __post_init__(self) -> None:
        for name in ("seed", "held_out", "messy", "people", "step_tokens"):
            self._require(getattr(self, name) >= 0, name, "0 or more")
        for name in ("passes", "questions_per_window"):
            self._require(getattr(self, name) >= 1, name, "1 or more")
        self._require(0 <= self.fault_share < 1, "fault_share", "at least 0 and less than 1")
        self._require(0 <= self.reload_share <= 1, "reload_share", "from 0 to 1")
        self._require(self.held_out not in self.validation, "validation", "free of the held-out conversation")

    def _require(self, holds: bool, name: str, expected: str) -> None:
        if not holds:
            raise PagefaultError(f"The setting {name} is {getattr(self, name)}, and must be {expected}.")


def split_conversations(
    conversations: Sequence[Conversation], recipe: Recipe
) -> tuple[list[Conversation], list[Conversation]]:
    """Whole conversations for training and for validation. The held-out one is in neither."""
    if not conversations:
        return [], []
    for number in (recipe.held_out, *recipe.validation):
        if not 0 <= number < len(conversations):
            raise PagefaultError(f"There is no conversation {number}: the last is {len(conversations) - 1}.")
    usable = [number for number in range(len(conversations)) if number != recipe.held_out]
    valid = sorted(set(recipe.validation)) or _last_with_enough_traps(conversations, usable)
    train = [number for number in usable if number not in valid]
    if not train:
        raise PagefaultError("No conversation is left to train on, beside those held out and for validation.")
    return [conversations[number] for number in train], [conversations[number] for number in valid]


def _last_with_enough_traps(conversations: Sequence[Conversation], usable: list[int]) -> list[int]:
    chosen: list[int] = []
    traps = 0
    while traps < VALIDATION_TRAPS and len(chosen) < len(usable) // 2:
        chosen.insert(0, usable[-1 - len(chosen)])
        traps += sum(question.answer is None for question in conversations[chosen[0]].questions)
    return chosen
