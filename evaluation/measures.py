"""From outcomes to the figures of the results table."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from ..data_prep.conversation import GENERAL, YES_NO, Question
from .intervals import Estimate, mean, share
from .predictions import Cause, Prediction

_LABELS = {
    "f1": "F1, answerable",
    "right": "right, or rightly declined",
    "answerable_right": "answerable right",
    "judged_right": "judged right",
    "refused_unanswerable": "unanswerable declined",
    "refused_yes_no": "unanswerable yes-or-no declined",
    "wrongly_refused": "answerable wrongly declined",
    "evidence_recall": "evidence recall",
    "faults_rescued": "faults rescued",
    "general_faults": "faults where no memory is needed",
    "auroc": "first token's AUROC",
}
_BY_CATEGORY = {"f1": "F1", "right": "right", "judged": "judged right"}


def measure(
    outcomes: Sequence[Prediction], verdicts: Sequence[bool | None] = ()
) -> dict[str, Estimate | None]:
    """A measure with no question to rest on is None."""
    unanswerable = [o for o in outcomes if o.question.answer is None]
    answerable = [o for o in outcomes if is_answerable(o.question)]
    asked = [o for o in outcomes if o.question.category != GENERAL]
    kinds = sorted({o.question.category for o in asked})
    names = sorted({o.question.category for o in answerable})
    judged = [(o.question.category, v) for o, v in zip(outcomes, verdicts, strict=False) if v is not None]
    return {
        "f1": mean([o.f1 for o in answerable]),
        **{f"f1_{name}": mean([o.f1 for o in answerable if o.question.category == name]) for name in names},
        "right": share([o.right for o in asked]),
        **{
            f"right_{kind}": share([o.right for o in asked if o.question.category == kind])
            for kind in kinds
            if len(kinds) > 1
        },
        "answerable_right": share([o.right for o in answerable]),
        "judged_right": share([right for _, right in judged]),
        **{f"judged_{name}": share([v for c, v in judged if c == name]) for name in names if verdicts},
        "refused_unanswerable": share([o.declined for o in unanswerable]),
        "refused_yes_no": share([o.declined for o in unanswerable if o.question.category == YES_NO]),
        "wrongly_refused": share([o.declined for o in answerable]),
        "evidence_recall": mean([o.recall for o in answerable if o.question.evidence]),
        "faults_rescued": share([o.right for o in answerable if o.answer.faults and o.question.evidence]),
        "general_faults": share([bool(o.answer.faults) for o in outcomes if o.question.category == GENERAL]),
        "auroc": _auroc(unanswerable, [o for o in answerable if o.question.evidence and o.recall == 1]),
    }


def misses(outcomes: Sequence[Prediction]) -> dict[str, int]:
    counts = Counter(outcome.cause for outcome in outcomes)
    return {cause: counts[cause] for cause in get_args(Cause)}


def _auroc(unanswerable: Sequence[Prediction], answerable: Sequence[Prediction]) -> Estimate | None:
    """How often a question with no answer is likelier to fault than one whose evidence was loaded."""
    high, low = (
        sorted(p for o in each if (p := o.answer.fault_probability) is not None)
        for each in (unanswerable, answerable)
    )
    return mean([(bisect_left(low, p) + bisect_right(low, p)) / 2 / len(low) for p in high if low])


def gains(base: Sequence[Prediction], tuned: Sequence[Prediction]) -> dict[str, Estimate | None]:
    """Tuned less base, paired by question, which gives tighter intervals than the two means do."""
    pairs = list(zip(base, tuned, strict=True))
    answerable = [(before, after) for before, after in pairs if is_answerable(before.question)]
    unanswerable = [(before, after) for before, after in pairs if before.question.answer is None]
    return {
        "f1": mean([after.f1 - before.f1 for before, after in answerable]),
        "right": mean(
            [after.right - before.right for before, after in pairs if before.question.category != GENERAL]
        ),
        "refused_unanswerable": mean([after.declined - before.declined for before, after in unanswerable]),
        "wrongly_refused": mean([after.declined - before.declined for before, after in answerable]),
    }


def is_answerable(question: Question) -> bool:
    return question.answer is not None and question.category != GENERAL


def label(key: str) -> str:
    kind, _, category = key.partition("_")
    return _LABELS.get(key) or ", ".join(filter(None, (_BY_CATEGORY.get(kind, kind), category)))
