"""From outcomes to the figures of the results table."""

from collections.abc import Sequence

from ..data_prep.conversation import GENERAL, Question
from .intervals import Estimate, mean, share
from .predictions import Outcome
from .scoring import states

_LABELS = {
    "f1": "F1, answerable",
    "right": "right: holds the answer, or rightly declines",
    "stated": "answerable with the right value",
    "judged_right": "judged right",
    "refused_unanswerable": "unanswerable refused",
    "wrongly_refused": "answerable wrongly refused",
    "evidence_recall": "evidence recall",
    "faults_rescued": "faults rescued",
    "general_faults": "faults where no memory is needed",
}
_BY_CATEGORY = {"f1": "F1", "right": "right", "judged": "judged right"}


def measure(outcomes: Sequence[Outcome], verdicts: Sequence[bool | None] = ()) -> dict[str, Estimate | None]:
    """A measure with no question to rest on is None. A rescued fault ends in an answer that scores."""
    answerable = [o for o in outcomes if is_answerable(o.question)]
    asked = [o for o in outcomes if o.question.category != GENERAL]
    kinds = sorted({o.question.category for o in asked})
    names = sorted({o.question.category for o in answerable})
    judged = [(o.question.category, v) for o, v in zip(outcomes, verdicts, strict=False) if v is not None]
    return {
        "f1": mean([o.f1 for o in answerable]),
        **{f"f1_{name}": mean([o.f1 for o in answerable if o.question.category == name]) for name in names},
        "right": share([o.right for o in asked]),
        **{f"right_{kind}": share([o.right for o in asked if o.question.category == kind]) for kind in kinds},
        "stated": share(
            [states(o.answer.text, o.question.answer or "") for o in answerable if o.question.reply]
        ),
        "judged_right": share([right for _, right in judged]),
        **{f"judged_{name}": share([v for c, v in judged if c == name]) for name in names if verdicts},
        "refused_unanswerable": share([o.answer.refused for o in outcomes if o.question.answer is None]),
        "wrongly_refused": share([o.answer.refused for o in answerable]),
        "evidence_recall": mean([o.recall for o in answerable if o.question.evidence]),
        "faults_rescued": share([o.f1 > 0 for o in answerable if o.answer.faults]),
        "general_faults": share([bool(o.answer.faults) for o in outcomes if o.question.category == GENERAL]),
    }


def gains(base: Sequence[Outcome], tuned: Sequence[Outcome]) -> dict[str, Estimate | None]:
    """Tuned less base, paired by question, which gives tighter intervals than the two means do."""
    pairs = list(zip(base, tuned, strict=True))
    answerable = [(before, after) for before, after in pairs if is_answerable(before.question)]
    unanswerable = [(before, after) for before, after in pairs if before.question.answer is None]
    return {
        "f1": mean([after.f1 - before.f1 for before, after in answerable]),
        "refused_unanswerable": mean(
            [after.answer.refused - before.answer.refused for before, after in unanswerable]
        ),
        "wrongly_refused": mean(
            [after.answer.refused - before.answer.refused for before, after in answerable]
        ),
    }


def is_answerable(question: Question) -> bool:
    return question.answer is not None and question.category != GENERAL


def label(key: str) -> str:
    kind, _, category = key.partition("_")
    return _LABELS.get(key) or f"{_BY_CATEGORY[kind]}, {category}"
