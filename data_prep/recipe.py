"""The settings of data prep, and the split of conversations that they imply."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..kernel import PagefaultError
from .conversation import Conversation

VALIDATION_TRAPS = 80  # Fewer unanswerable questions than this cannot place a fault threshold.


@dataclass(frozen=True)
class Recipe:
    seed: int = 0  # Never negative, so that chats generated from a negative seed are never trained on.
    fault_share: float = 0.3  # Of the training rows.
    passes: int = 3  # How many times the questions are regrouped into new windows.
    questions_per_window: int = 11
    synthetic_chats: int = 75
    validation_chats: int = 4  # Generated, beside the training ones.
    held_out: int = 0
    validation: tuple[int, ...] = ()  # If empty, the last conversations: 8 and 9 in LoCoMo.
    reload_share: float = 0.15  # Of windows, those that also teach the round after a fault.
    swap_share: float = 0.1  # Of the questions that allow it, those also asked about the wrong speaker.
    mirror_share: float = 0.15  # Of windows, those in which the speakers trade names.
    rename_share: float = 0.15  # Of windows, those in which the speakers get new names.
    speaker_traps: bool = True  # Whether to teach LoCoMo's questions about the wrong speaker.
    drills: int = 0  # Generated windows that are dense with near misses.
    sums: int = 0  # Generated windows that teach the calculator.
    people: int = 0  # Made-up people whose scenes are taught, five windows each.
    paragraphs: int = 0  # Of SQuAD 2.0, whose near misses were written by people.

    def __post_init__(self) -> None:
        for name in ("reload_share", "swap_share", "mirror_share", "rename_share"):
            self._require(0 <= getattr(self, name) <= 1, name, "from 0 to 1")
        counts = ("synthetic_chats", "validation_chats", "drills", "sums", "people", "paragraphs")
        for name in ("seed", "held_out", *counts):
            self._require(getattr(self, name) >= 0, name, "0 or more")
        for name in ("passes", "questions_per_window"):
            self._require(getattr(self, name) >= 1, name, "1 or more")
        self._require(0 <= self.fault_share < 1, "fault_share", "at least 0 and less than 1")
        self._require(self.mirror_share + self.rename_share <= 1, "rename_share", "at most 1 - mirror_share")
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
