"""Putting questions to a model, through the same loop as chat."""

import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal, TypeVar

from ..data_prep.conversation import GENERAL, Conversation, Question, open_conversation
from ..kernel import Answer, Handler, Kernel, Memory, Model, Profile, Window
from ..kernel.files import write_text
from ..kernel.loop import run_loop
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Ranker
from ..kernel.protocol import REFUSAL
from ..kernel.session import RECENT_MESSAGES
from ..kernel.window import estimate_tokens
from .baselines import Baseline, plain_answer, top_k, whole_chat
from .replies import BATCH_TOKENS, Recalling, SavedReplies, together
from .scoring import Grade, answer_f1, grade, states

Control = Literal["no memory", "another question's window"]
Cause = Literal["not stored", "not loaded", "misread", "wrongly declined", "guessed"]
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
    baseline: Baseline | None = None  # In place of the kernel's paging and loop.
    peer: Callable[[Conversation, str], Window] | None = None  # Another system's search, in their place too.
    kernel: Kernel | None = None  # Of someone's own chat, which is then the only conversation.

    @property
    def brief(self) -> bool:
        return all(conversation.brief for conversation in self.conversations)

    @property
    def questions(self) -> list[Question]:
        return [question for conversation in self.conversations for question in conversation.questions]

    def whole_chat(self, conversation: Conversation) -> Window:
        return whole_chat(conversation.memories, self.profile.count_tokens or estimate_tokens)

    def ask(
        self, new_model: Callable[[], M], lead_in: Model, tick: Tick
    ) -> Iterator[tuple[Conversation, Question, Answer, M]]:
        """In batches. Each attempt gets a new model, which recalls saved replies: see `together`.

        `lead_in` answers the questions that come before a follow-up.
        """
        kernels: dict[int, Kernel] = {}
        whole = lru_cache(1)(lambda number: self.whole_chat(self.conversations[number]))

        def retrieved(number: int, text: str) -> Window:
            if self.peer:
                return self.peer(self.conversations[number], text)
            return (
                top_k(kernels[number], text, self.profile.limits) if self.baseline == "rag" else whole(number)
            )

        def attempt(number: int, place: int) -> tuple[Conversation, Question, Answer, M]:
            conversation, model = self.conversations[number], new_model()
            if number not in kernels:
                kernels[number] = self._open(conversation)
            asked, said = conversation.questions[place], list[Memory]()
            answer = None
            for question in asked.chat:
                answering = model if question is asked else lead_in
                if self.baseline or self.peer:
                    window = retrieved(number, question.text)
                    answer = plain_answer(answering, window, question.text, said, conversation)
                else:
                    answer = self._answer(kernels[number], conversation, question, answering, answer, said)
                said.append(Memory(question.text, source_role="user"))
                said.append(Memory(answer.text or REFUSAL, source_role="assistant"))
            assert answer is not None
            return conversation, asked, answer, model

        places = [
            (n, place) for n, each in enumerate(self.conversations) for place in range(len(each.questions))
        ]
        size = max(1, min(_BATCH_QUESTIONS, BATCH_TOKENS // self.profile.limits.tokens))
        size = 1 if self.baseline == "whole" else size  # One cache of the chat serves all its questions.
        try:
            for start in range(0, len(places), size):
                for number in [number for number in kernels if number < places[start][0]]:
                    kernels.pop(number).close()
                for asked in together([partial(attempt, *each) for each in places[start : start + size]]):
                    yield asked
                    tick()
        finally:
            for kernel in () if self.kernel else kernels.values():
                kernel.close()

    def _open(self, conversation: Conversation) -> Kernel:
        if self.kernel:
            return self.kernel.using(self.profile)
        kernel = open_conversation(conversation, embedder=self.embedder, profile=self.profile)
        kernel.pager.rankers = self.rankers(conversation) or kernel.pager.rankers
        return kernel

    def _answer(
        self,
        kernel: Kernel,
        conversation: Conversation,
        question: Question,
        model: Model,
        earlier: Answer | None,
        chat: Sequence[Memory],
    ) -> Answer:
        text, limits, today, brief = (
            question.text,
            self.profile.limits,
            conversation.today,
            conversation.brief,
        )
        if self.control is None:
            return kernel.ask(
                text,
                model,
                profile=self.profile,
                handlers=self.handlers,
                today=today,
                brief=brief,
                recent=chat[-RECENT_MESSAGES:],
                earlier=earlier.turns if earlier else (),
            )
        window, questions = kernel.pack([]), conversation.questions
        if self.control == "another question's window":
            place = questions.index(question) if question in questions else 0
            other = questions[place - len(questions) // 2]  # Far off, because neighbours share evidence.
            window = kernel.page(other.text, limits.memories, limits.tokens, today=today)
        return run_loop(text, model, window, lambda *_: Window(), max_reloads=0, today=today, brief=brief)


@dataclass(frozen=True)
class Prediction:
    conversation: str
    question: Question
    answer: Answer
    seconds: float  # The model's own, from when its replies were first computed.
    evidence: Sequence[Memory] = ()  # Those of the question's that are stored.

    @cached_property
    def grade(self) -> Grade:
        return grade(None if self.answer.refused else self.answer.text, self.question)

    @property
    def declined(self) -> bool:
        """By a fault that found nothing, or in its own words."""
        return self.grade == "declined"

    @property
    def right(self) -> bool:
        return self.declined if self.question.answer is None else self.grade == "right"

    @property
    def f1(self) -> float:
        return 0.0 if self.answer.refused else answer_f1(self.answer.text, self.question)

    @property
    def recall(self) -> float:
        evidence = set(self.question.evidence)
        return len(evidence & {memory.id for memory in self.answer.loaded}) / len(evidence)

    @property
    def tokens(self) -> int:
        """Of the memories that were loaded."""
        return self.answer.window.tokens + sum(fault.reload.tokens for fault in self.answer.faults)

    @property
    def cause(self) -> Cause | None:
        """Of a miss: the first step, from storing to replying, that failed."""
        if self.right:
            return None
        if self.question.answer is None:
            return "guessed"
        if self.question.category != GENERAL:
            if not self.evidence:
                return "not stored"
            if self.recall < 1 or self._was_cut_out():
                return "not loaded"
        return "wrongly declined" if self.declined else "misread"

    def _was_cut_out(self) -> bool:
        """A long message is loaded as an excerpt, which may lack the answer."""
        pages = [self.answer.window, *(page for turn in self.answer.turns for page in turn.pages)]
        shown = " ".join(page.text for page in pages)
        values = [
            form
            for value in self.question.accepted or [self.question.answer or ""]
            for form in value.split("|")
        ]
        return any(
            states(" ".join(memory.content.split()), value) and not states(shown, value)
            for memory in self.evidence
            for value in values
        )


def predict(eval_set: EvalSet, model: SavedReplies, tick: Tick = lambda: None) -> list[Prediction]:
    def evidence(conversation: Conversation, question: Question) -> list[Memory]:
        return [each for each in conversation.memories if each.id in question.evidence]

    return [
        Prediction(conversation.id, question, answer, timed.seconds, evidence(conversation, question))
        for conversation, question, answer, timed in eval_set.ask(
            lambda: Recalling(model), Recalling(model), tick
        )
    ]


def write_predictions(path: Path, outcomes: Sequence[Prediction]) -> None:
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
                "cause": outcome.cause,
            }
            for outcome in outcomes
        ],
    )


def write_hypotheses(path: Path, outcomes: Sequence[Prediction]) -> None:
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
