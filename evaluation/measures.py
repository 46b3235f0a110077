"""From predictions to the figures of the results table."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data_prep.conversation import GENERAL, Question
from .intervals import Estimate, mean, share
from .predictions import Prediction
from .scoring import answer_f1

LABELS = {
    "f1": "F1, answerable",
    "refused_unanswerable": "unanswerable refused",
    "wrongly_refused": "answerable wrongly refused",
    "evidence_recall": "evidence recall",
    "faults_rescued": "faults rescued",
    "general_faults": "faults where no memory is needed",
}


@dataclass(frozen=True)
class Graded:
    question: Question
    row: Prediction

    @property
    def f1(self) -> float:
        return 0.0 if self.row.refused else answer_f1(self.row.prediction, self.question)

    @property
    def recall(self) -> float:
        evidence = set(self.question.evidence)
        return len(evidence & set(self.row.loaded)) / len(evidence)


def measure(questions: Sequence[Question], predictions: Sequence[Prediction]) -> dict[str, Estimate | None]:
    """A measure with no question to rest on is None. A rescued fault ends in an answer that scores."""
    graded = list(map(Graded, questions, predictions))
    answerable = [g for g in graded if is_answerable(g.question)]
    categories = sorted({g.question.category for g in answerable})
    return {
        "f1": mean([g.f1 for g in answerable]),
        **{
            f"f1_{name}": mean([g.f1 for g in answerable if g.question.category == name])
            for name in categories
        },
        "refused_unanswerable": share([g.row.refused for g in graded if g.question.answer is None]),
        "wrongly_refused": share([g.row.refused for g in answerable]),
        "evidence_recall": mean([g.recall for g in answerable if g.question.evidence]),
        "faults_rescued": share([g.f1 > 0 for g in answerable if g.row.faults]),
        "general_faults": share([g.row.faults > 0 for g in graded if g.question.category == GENERAL]),
    }


def f1_gain(
    questions: Sequence[Question], base: Sequence[Prediction], tuned: Sequence[Prediction]
) -> Estimate | None:
    """Paired by question, which gives a tighter interval than the two means do."""
    rows = zip(questions, base, tuned, strict=True)
    return mean([Graded(q, after).f1 - Graded(q, before).f1 for q, before, after in rows if is_answerable(q)])


def is_answerable(question: Question) -> bool:
    return question.answer is not None and question.category != GENERAL


def label(key: str) -> str:
    return LABELS.get(key) or f"F1, {key.removeprefix('f1_')}"
