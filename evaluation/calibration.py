"""Choosing the fault threshold on validation, through the whole loop.

One pass serves every threshold. At each round it notes the fault probability and what the model would
answer, and then faults. A threshold's outcome is the first round whose probability lies below it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from statistics import fmean

from ..data_prep.conversation import Conversation, Question
from ..inference.adapters import Manifest
from ..kernel import Model, PagefaultError, Reply
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import Message
from ..kernel.protocol import MARKER, MARKERS, screen
from .everyday import validation_people
from .measures import is_answerable
from .predictions import EvalSet, sample
from .replies import Recalling, SavedReplies
from .scoring import answer_f1, is_right

MAX_REFUSED = 0.1  # Past this, a chat declines plain questions and gains few right refusals.
ALWAYS_FAULT = 0.0  # As a threshold.


@dataclass(frozen=True)
class Trace:
    question: Question
    rounds: list[tuple[float, str]]  # The fault probability, and the answer had it not faulted.

    def answer(self, threshold: float) -> str | None:
        """None for a refusal."""
        return next((text for probability, text in self.rounds if probability < threshold and text), None)


@dataclass(frozen=True)
class Point:
    threshold: float
    f1: float
    refused_unanswerable: float
    wrongly_refused: float
    everyday_right: float | None = None  # Of people's questions about their own chat, refusals included.

    @property
    def score(self) -> float:
        """Per question, if a quarter are unanswerable and refusing one scores 1. Everyday ones weigh half."""
        score = (3 * self.f1 + self.refused_unanswerable) / 4
        return score if self.everyday_right is None else (score + self.everyday_right) / 2


@dataclass
class _EveryRound:
    answering: Model
    faulting: Model
    reloads: int
    rounds: list[tuple[float, str]] = field(default_factory=list)
    floor: float = 0.0  # The highest probability at a call for a handler, which every later round is behind.

    def reply(self, messages: Sequence[Message]) -> Reply:
        reply = self.answering.reply(messages)
        probability, text = max(self.floor, reply.fault_probability or 0.0), "".join(reply.pieces)
        if text.startswith(MARKERS[1:]):
            self.floor = probability
            return Reply([text])
        self.rounds.append((probability, "".join(screen([text]))))
        # Nothing is reloaded after the last round, so its topic is not worth generating.
        return self.faulting.reply(messages) if len(self.rounds) <= self.reloads else Reply([MARKER])


def validation_questions(
    conversations: Sequence[Conversation], manifest: Manifest, limit: int
) -> list[Conversation]:
    """A draw from the adapter's validation conversations, with a third of it unanswerable."""
    if manifest.saw_real_data:
        chosen = [c for c in conversations if c.id in manifest.valid_conversations]
    else:
        chosen = validation_people()
    if not chosen:
        raise PagefaultError("The data holds none of the conversations that the adapter was validated on.")
    traps = max(1, limit // 3)
    return _draw(chosen, traps, max(1, limit - traps))


def _draw(conversations: Sequence[Conversation], unanswerable: int, answerable: int) -> list[Conversation]:
    def draw(wanted: Callable[[Question], bool], count: int) -> list[Conversation]:
        return sample([replace(c, questions=list(filter(wanted, c.questions))) for c in conversations], count)

    return draw(lambda question: question.answer is None, unanswerable) + draw(is_answerable, answerable)


def trace(
    eval_set: EvalSet, at: Callable[[float], SavedReplies], tick: Callable[[], None] = lambda: None
) -> list[Trace]:
    """`at` gives the model at a threshold."""
    answering, faulting = Recalling(at(NEVER_FAULT)), Recalling(at(ALWAYS_FAULT))
    reloads = eval_set.profile.limits.reloads
    asked = eval_set.ask(lambda: _EveryRound(answering, faulting, reloads), Recalling(at(0.5)), tick)
    return [Trace(question, recorder.rounds) for _, question, _, recorder in asked]


def has_both_kinds(questions: Sequence[Question]) -> bool:
    return any(map(is_answerable, questions)) and any(question.answer is None for question in questions)


def curve(traces: Sequence[Trace], everyday: Sequence[Trace] = ()) -> list[Point]:
    """A point for each threshold that makes a difference, from the most careful to the least."""
    if not has_both_kinds([t.question for t in traces]):
        raise PagefaultError("Calibration needs both answerable and unanswerable questions.")
    answerable = [t for t in traces if is_answerable(t.question)]
    unanswerable = [t for t in traces if t.question.answer is None]
    f1, right = cache(answer_f1), cache(is_right)
    return [
        Point(
            threshold,
            fmean(f1(t.answer(threshold) or "", t.question) for t in answerable),
            fmean(t.answer(threshold) is None for t in unanswerable),
            fmean(t.answer(threshold) is None for t in answerable),
            fmean(right(t.answer(threshold), t.question) for t in everyday) if everyday else None,
        )
        for threshold in _between(probability for t in (*traces, *everyday) for probability, _ in t.rounds)
    ]


def best(traces: Sequence[Trace], everyday: Sequence[Trace] = ()) -> Point:
    """The highest score among thresholds that do not refuse too many real questions."""
    points = curve(traces, everyday)
    fewest = min(point.wrongly_refused for point in points)
    allowed = [point for point in points if point.wrongly_refused <= max(fewest, MAX_REFUSED)]
    return max(allowed, key=lambda point: point.score)


def _between(probabilities: Iterable[float]) -> list[float]:
    return [fmean(pair) for pair in pairwise(sorted({0.0, 1.0, *probabilities}))]
