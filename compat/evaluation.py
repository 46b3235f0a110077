"""Evaluation from before profiles, when the limits, the token counter and the threshold went apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..data_prep.conversation import Conversation
from ..evaluation.compare import Comparison, Counting, compare_models
from ..evaluation.judge import Judge
from ..evaluation.models import CachedModel
from ..evaluation.predictions import Control, EvalSet
from ..inference.profiles import with_caution
from ..kernel import Handler, Limits, Profile
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Ranker
from ..kernel.window import CountTokens
from .moves import PROMPT_VERSION
from .widening import seen_as


class Exam(EvalSet):
    undoubting = EvalSet.without_doubt

    def __init__(
        self,
        conversations: Sequence[Conversation],
        limits: Limits | None = None,
        embedder: Embedder | None = None,
        count_tokens: CountTokens | None = None,
        rankers: Callable[[Conversation], Mapping[str, Ranker] | None] = lambda conversation: None,
        control: Control | None = None,
        handlers: Sequence[Handler] = (),
        *,
        profile: Profile | None = None,  # `dataclasses.replace` passes it, beside what is to change.
    ) -> None:
        profile = profile or Profile(PROMPT_VERSION)
        profile = replace(
            profile, limits=limits or profile.limits, count_tokens=count_tokens or profile.count_tokens
        )
        super().__init__(conversations, profile, embedder, rankers, control, handlers)

    @property
    def limits(self) -> Limits:
        return self.profile.limits

    @property
    def count_tokens(self) -> CountTokens | None:
        return self.profile.count_tokens


def compare(
    exam: EvalSet,
    contestant: CachedModel,
    threshold: float | None,
    counting: Counting,
    *,
    base: bool = True,
    full: bool = False,
    judge: Judge | None = None,
) -> Comparison:
    eval_set = replace(exam, profile=replace(exam.profile, threshold=threshold))
    return compare_models(eval_set, contestant, counting, base=base, full=full, judge=judge)


def exam_of(chats: int, limits: Limits, count_tokens: CountTokens) -> Exam:
    from ..benchmarks.sums import sums_to_ask

    return seen_as(Exam, sums_to_ask(chats, Profile(PROMPT_VERSION, limits, count_tokens)))


def move_limits(limits: Limits, caution: float) -> Limits:
    return with_caution(Profile(limits=limits), caution).limits
