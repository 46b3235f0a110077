"""Whether a model gets more sums over its memories right with the calculator than without."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..data_prep.conversation import Question
from ..data_prep.synthetic.sums import SUM, generate_sums
from ..evaluation.predictions import EvalSet
from ..evaluation.scoring import states
from ..kernel import Answer, Model, Profile
from ..tools.calculator import CALCULATOR
from .tables import Table, percent

_SEED = -1  # Training draws no chat from a negative seed.


def sums_to_ask(chats: int, profile: Profile) -> EvalSet:
    """Two sums and one plain fact a chat, in wordings and subjects that training lacks."""
    answerable = [
        replace(chat, questions=[question for question in chat.questions if question.answer])
        for chat in generate_sums(chats, _SEED, reserved=True)
    ]
    return EvalSet(answerable, profile, None)


def run(eval_set: EvalSet, models: Mapping[str, Model], tick: Callable[[], None] = lambda: None) -> Table:
    rows: dict[str, list[float | None]] = {}
    for name, model in models.items():
        for state, handlers in (("off", []), ("on", [CALCULATOR])):
            asked = [(q, answer) for _, q, answer in replace(eval_set, handlers=handlers).ask(model, tick)]
            rows[f"{name}, calculator {state}"] = [
                percent([measure(q, answer) for q, answer in asked if (q.category == SUM) == is_sum])
                for is_sum in (True, False)
                for measure in (is_right, _calculated)
            ]
    sums = sum(question.category == SUM for question in eval_set.questions)
    title = f"% of {sums} sums and of {len(eval_set.questions) - sums} plain facts"
    return Table(title, ["sums right", "sums calculated", "facts right", "facts calculated"], rows)


def is_right(question: Question, answer: Answer) -> bool:
    """With its unit or without. No sum's question holds its own result."""
    return states(answer.text, re.sub(r"^\$| (?:days|miles|people)$", "", question.answer or ""))


def _calculated(question: Question, answer: Answer) -> bool:
    return any(fault.result for fault in answer.faults)
