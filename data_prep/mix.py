"""Which questions are taught, and which of them with their answer withheld."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from .conversation import GENERAL, Question
from .labels import Labeller, verdict

_LONGEST_ANSWER = 30  # Words.
_LEAD = 3  # How far one of yes, no and never told may run ahead of another.
_CHAINS_CUT = 0.5  # Of chains, those that lack their last link.


@dataclass
class Mix:
    """Running counts, which steer the mix across conversations."""

    fault_share: float
    asked: int = 0
    faults: int = 0
    verdicts: Counter[str] = field(default_factory=lambda: Counter(yes=0, no=0, never_told=0))

    def draw(
        self, questions: Sequence[Question], labeller: Labeller, rng: Random
    ) -> Iterator[tuple[Question, bool]]:
        """Each question to teach, and whether to withhold its answer."""
        for question in rng.sample(sound := _sound(questions), len(sound)):
            short = self.fault_share * (self.asked + 1) - self.faults  # Of faults.
            own = verdict(question)
            if own:
                withhold = self.verdicts[own] > self.verdicts["never_told"] + 1
            else:
                withhold = rng.random() < _CHAINS_CUT if question.category == "chain" else short > _LEAD
            withhold = withhold and short > -_LEAD and labeller.giveaways(question) is not None
            faults = withhold or question.answer is None
            if faults and (not self.fault_share or short < -4 * _LEAD):
                continue
            if taught := own and ("never_told" if faults else own):
                if self.fault_share and self.verdicts[taught] >= min(self.verdicts.values()) + 2 * _LEAD:
                    continue
                self.verdicts[taught] += 1
            self.asked, self.faults = self.asked + 1, self.faults + faults
            yield question, withhold


def _sound(questions: Sequence[Question]) -> list[Question]:
    # Where the errata dispute who said what, the trap made from that message is in doubt as well.
    doubted = {id for question in questions if question.disputed for id in question.evidence}
    # LoCoMo asks a few questions once with an answer and once as a trap.
    answered = {question.text for question in questions if question.answer}

    def is_sound(question: Question) -> bool:
        if question.category == GENERAL or question.disputed:
            return False
        if question.answer is None:
            return doubted.isdisjoint(question.evidence) and question.text not in answered
        return bool(question.evidence) and len(question.answer.split()) <= _LONGEST_ANSWER

    return list(filter(is_sound, questions))
