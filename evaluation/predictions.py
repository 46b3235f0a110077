"""Putting questions to a model, through the same loop as chat."""

import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..kernel import Answer, Handler, Kernel, Memory, Model, Profile, Window
from ..kernel.files import write_text
from ..kernel.loop import run_loop
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Ranker
from ..kernel.prompt import PromptTurn
from ..kernel.session import RECENT_MESSAGES
from .replies import BATCH_TOKENS, Recalling, SavedReplies, together
from .scoring import answer_f1, is_right

Control = Literal["no memory", "another question's window"]
Tick = Callable[[], None]
M = TypeVar("M", bound=Model)

_BATCH_QUESTIONS = 16


@dataclass(frozen=True)
class EvalSet:
    """Conversations with their questions, and how they are paged."""

    conversations: Sequence[Conversation]
    profile: Profile
    embedder: Embedder | None
    # For a conversation that the shipped rankers were fitted on, ones that were fitted without it.
    rankers: Callable[[Conversation], Mapping[str, Ranker] | None] = lambda conversation: None
    control: Control | None = None
    handlers: Sequence[Handler] = ()

    @property
    def questions(self) -> list[Question]:
        return [question for conversation in self.conversations for question in conversation.questions]

    def ask(
        self, new_model: Callable[[], M], lead_in: Model, tick: Tick
    ) -> Iterator[tuple[Conversation, Question, Answer, M]]:
        """In batches. Each attempt gets a new model, which recalls saved replies: see `together`.

        `lead_in` answers the questions that come before a follow-up.
        """
        kernels: dict[int, Kernel] = {}

        def attempt(number: int, place: int) -> tuple[Conversation, Question, Answer, M]:
            conversation, model = self.conversations[number], new_model()
            if number not in kernels:
                kernel = open_conversation(conversation, embedder=self.embedder, profile=self.profile)
                kernel.pager.rankers = self.rankers(conversation) or kernel.pager.rankers
                kernels[number] = kernel
            answer = self._answer(kernels[number], conversation, place, model, lead_in)
            return conversation, conversation.questions[place], answer, model

        places = [
            (n, place) for n, each in enumerate(self.conversations) for place in range(len(each.questions))
        ]
        size = max(1, min(_BATCH_QUESTIONS, BATCH_TOKENS // self.profile.limits.tokens))
        try:
            for start in range(0, len(places), size):
                for number in [number for number in kernels if number < places[start][0]]:
                    kernels.pop(number).close()
                for asked in together([partial(attempt, *each) for each in places[start : start + size]]):
                    yield asked
                    tick()
        finally:
            for kernel in kernels.values():
                kernel.close()

    def _answer(
        self, kernel: Kernel, conversation: Conversation, place: int, model: Model, lead_in: Model
    ) -> Answer:
        questions, limits, today = conversation.questions, self.profile.limits, conversation.today
        text, brief = questions[place].text, conversation.brief
        if self.control is None:
            ask = partial(kernel.ask, profile=self.profile, handlers=self.handlers, today=today, brief=brief)
            said: list[Memory] = []
            turns: Sequence[PromptTurn] = ()
            for question in questions[place].chat[:-1]:
                answer = ask(question.text, lead_in, recent=said[-RECENT_MESSAGES:], earlier=turns)
                said += [
                    Memory(question.text, source_role="user"),
                    Memory(answer.text, source_role="assistant"),
                ]
                turns = answer.turns
            return ask(text, model, recent=said[-RECENT_MESSAGES:], earlier=turns)
        window = kernel.pack([])
        if self.control == "another question's window":
            other = questions[place - len(questions) // 2]  # Far off, because neighbours share evidence.
            window = kernel.page(other.text, limits.memories, limits.tokens, today=today)
        return run_loop(text, model, window, lambda *_: Window(), max_reloads=0, today=today, brief=brief)


@dataclass(frozen=True)
class Outcome:
    conversation: str
    question: Question
    answer: Answer
    seconds: float  # The model's own, from when its replies were first computed.

    @property
    def f1(self) -> float:
        return 0.0 if self.answer.refused else answer_f1(self.answer.text, self.question)

    @property
    def right(self) -> bool:
        return is_right(None if self.answer.refused else self.answer.text, self.question)

    @property
    def recall(self) -> float:
        evidence = set(self.question.evidence)
        return len(evidence & {memory.id for memory in self.answer.loaded}) / len(evidence)

    @property
    def tokens(self) -> int:
        """Of the memories that were loaded."""
        return self.answer.window.tokens + sum(fault.reload.tokens for fault in self.answer.faults)


def predict(eval_set: EvalSet, model: SavedReplies, tick: Tick = lambda: None) -> list[Outcome]:
    asked = eval_set.ask(lambda: Recalling(model), Recalling(model), tick)
    return [Outcome(each.id, question, answer, timed.seconds) for each, question, answer, timed in asked]


def write_predictions(path: Path, outcomes: Sequence[Outcome]) -> None:
    """The rows hold none of the benchmark's questions or gold answers, so they can be shared."""
    _write_rows(
        path,
        [
            {
                "conversation": outcome.conversation,
                "index": outcome.question.index,
                "prediction": outcome.answer.text,
                "refused": outcome.answer.refused,
                "faults": len(outcome.answer.faults),
                "fault_probability": outcome.answer.fault_probability,
                "loaded": [memory.id for memory in outcome.answer.loaded],
            }
            for outcome in outcomes
        ],
    )


def write_hypotheses(path: Path, outcomes: Sequence[Outcome]) -> None:
    """In the format that LongMemEval's own scoring script reads."""
    _write_rows(path, [{"question_id": o.conversation, "hypothesis": o.answer.text} for o in outcomes])


def _write_rows(path: Path, rows: Sequence[object]) -> None:
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def sample(conversations: Sequence[Conversation], limit: int | None) -> list[Conversation]:
    """At most `limit` questions, by a seeded draw, because the files list them by category."""
    places = [(n, question.index) for n, c in enumerate(conversations) for question in c.questions]
    chosen = set(random.Random(0).sample(places, len(places))[:limit])
    narrowed = (
        replace(conversation, questions=[q for q in conversation.questions if (n, q.index) in chosen])
        for n, conversation in enumerate(conversations)
    )
    return [conversation for conversation in narrowed if conversation.questions]
