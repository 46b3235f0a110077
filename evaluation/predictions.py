"""Putting questions to a model, through the same loop as chat."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..kernel import Answer, Limits, Model
from ..kernel.files import write_text
from ..kernel.window import CountTokens


@dataclass(frozen=True)
class Exam:
    """Conversations with their questions, and how they are paged."""

    conversations: Sequence[Conversation]
    limits: Limits
    embedder: object
    count_tokens: CountTokens

    @property
    def questions(self) -> list[Question]:
        return [question for conversation in self.conversations for question in conversation.questions]

    def ask(self, model: Model, tick: Callable[[], None]) -> Iterator[tuple[Conversation, Question, Answer]]:
        for conversation in self.conversations:
            with open_conversation(
                conversation, embedder=self.embedder, count_tokens=self.count_tokens
            ) as kernel:
                for question in conversation.questions:
                    answer = kernel.ask(question.text, model, limits=self.limits, today=conversation.today)
                    yield conversation, question, answer
                    tick()


@dataclass(frozen=True)
class Prediction:
    """A row of the predictions file. It holds none of the benchmark's questions or gold answers."""

    conversation: str
    index: int
    prediction: str
    refused: bool
    faults: int
    fault_probability: float | None
    loaded: list[str]


def predict(exam: Exam, model: Model, tick: Callable[[], None] = lambda: None) -> list[Prediction]:
    return [
        Prediction(
            conversation.id,
            question.index,
            answer.text,
            answer.refused,
            len(answer.faults),
            answer.fault_probability,
            [memory.id for memory in answer.loaded],
        )
        for conversation, question, answer in exam.ask(model, tick)
    ]


def write_predictions(path: Path, predictions: Sequence[Prediction]) -> None:
    write_text(path, "".join(json.dumps(asdict(row), ensure_ascii=False) + "\n" for row in predictions))


def sample(conversations: Sequence[Conversation], limit: int | None) -> list[Conversation]:
    """At most `limit` questions, by a seeded draw, because the files list them by category."""
    places = [(n, question.index) for n, c in enumerate(conversations) for question in c.questions]
    chosen = set(random.Random(0).sample(places, len(places))[:limit])
    narrowed = (
        replace(conversation, questions=[q for q in conversation.questions if (n, q.index) in chosen])
        for n, conversation in enumerate(conversations)
    )
    return [conversation for conversation in narrowed if conversation.questions]
