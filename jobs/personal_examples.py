"""Turning a period of someone's chat into examples: the base model asks, and the adapter checks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..data_prep.personal import Asked, from_feedback, with_twin, write_question
from ..evaluation.scoring import holds_answer
from ..inference.adapters import adapter_off
from ..inference.decoder import Decoder
from ..inference.embedder import load_embedder
from ..inference.generation import LocalModel
from ..kernel import Kernel, Memory
from .personal_history import Stretch
from .personal_report import forced_reply
from .progress import Report, counting

_QUESTION_TOKENS, _ANSWER_TOKENS = 32, 16


def write_examples(
    model: LocalModel, periods: Sequence[Stretch], embedder: str | None, report: Report
) -> list[list[Asked]]:
    with counting(report, "Writing questions", sum(len(period.statements) for period in periods)) as tick:
        return [list(_examples(model, period, embedder, tick)) for period in periods]


def reads_back(model: LocalModel, question: Question, source: Memory, kernel: Kernel) -> bool:
    """Round-trip consistency (Alberti et al., 2019). A small model often pairs a question with any words."""
    window = kernel.pack([source], 1, model.profile.limits.tokens, question=question.text)
    reader = replace(model, max_tokens=_ANSWER_TOKENS)
    return holds_answer(forced_reply(reader, question.text, window, brief=True), question)


def _examples(
    model: LocalModel, period: Stretch, embedder: str | None, tick: Callable[[], None]
) -> Iterator[Asked]:
    """On a store that ends with the period. Its vectors are private, so they are not cached."""
    chat, limits = Conversation("", period.messages, []), model.profile.limits
    loaded = load_embedder(embedder) if embedder else None
    with open_conversation(chat, embedder=loaded, profile=model.profile) as kernel:
        yield from filter(None, (from_feedback(each, kernel, limits) for each in period.feedback))
        written = islice(_questions(model, period.statements, kernel, tick), period.wanted)
        for question in chain(period.questions, written):
            yield from with_twin(question, kernel, limits, period.today)


def _questions(
    model: LocalModel, statements: Sequence[Memory], kernel: Kernel, tick: Callable[[], None]
) -> Iterator[Question]:
    network = model.decoder.network
    # The writer has a KV cache of its own, since it runs on other weights.
    writer = replace(model, decoder=Decoder(network), threshold=None, max_tokens=_QUESTION_TOKENS)
    for memory in statements:
        with adapter_off(network):
            question = write_question(writer, memory)
        tick()
        if question and reads_back(model, question, memory, kernel):
            yield question
