"""Whether the topics that we teach are good queries: how often one reload brings the evidence back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..kernel import Kernel, Limits, Window
from ..kernel.paging.models import Embedder
from ..kernel.window import CountTokens
from .conversation import Conversation, open_conversation
from .labels import Labeller


@dataclass(frozen=True)
class Rescues:
    """Of so many faults, those whose reload held some of the missing evidence."""

    faults: int
    by_topic: int
    by_question: int  # With the whole question as the query, for comparison.


@dataclass(frozen=True)
class TopicRecall:
    withheld: Rescues  # The evidence was kept out of the first page on purpose.
    missed: Rescues  # The pager itself missed it.


def measure_topics(
    conversations: Sequence[Conversation],
    *,
    limits: Limits,
    embedder: Embedder | str | None,
    count_tokens: CountTokens,
) -> TopicRecall:
    withheld: list[tuple[bool, bool]] = []
    missed: list[tuple[bool, bool]] = []
    for conversation in conversations:
        with open_conversation(conversation, embedder=embedder, count_tokens=count_tokens) as kernel:
            withheld += _reloads(conversation, kernel, limits, withhold=True)
            missed += _reloads(conversation, kernel, limits, withhold=False)
    return TopicRecall(_count(withheld), _count(missed))


def _reloads(
    conversation: Conversation, kernel: Kernel, limits: Limits, *, withhold: bool
) -> Iterator[tuple[bool, bool]]:
    labeller, today = Labeller(conversation), conversation.today

    def rescues(question: str, query: str, window: Window, evidence: Sequence[str]) -> bool:
        reload = kernel.reload(question, query, [window], limits, today=today)
        return any(memory.id in evidence for memory in reload.memories)

    for question in conversation.questions:
        if question.disputed or not (giveaways := labeller.giveaways(question)):
            continue
        exclude = giveaways if withhold else ()
        ranked = kernel.rank(question.text, 2 * limits.memories, exclude=exclude, today=today)
        window = kernel.pack(ranked, limits.memories, limits.tokens)
        if (example := labeller.label(question, window.memories)) and example.topic:
            yield (
                rescues(question.text, example.topic, window, question.evidence),
                rescues(question.text, question.text, window, question.evidence),
            )


def _count(outcomes: Sequence[tuple[bool, bool]]) -> Rescues:
    return Rescues(len(outcomes), sum(topic for topic, _ in outcomes), sum(whole for _, whole in outcomes))
