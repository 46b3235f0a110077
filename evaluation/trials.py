"""Questions with known evidence, each beside a kernel that remembers its conversation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..data_prep.people import changing_lives, read_people
from ..data_prep.synthetic import generate_chats
from ..kernel import Kernel, Limits, Memory, PagefaultError, Window
from ..kernel.paging.candidates import Candidates
from ..kernel.paging.models import Embedder
from ..kernel.paging.ranker import Ranker
from ..kernel.window import CountTokens

LOCOMO, LONGMEMEVAL, CHATS, NOTES = "LoCoMo", "LongMemEval", "generated chats", "bare notes"
PEOPLE, LIVES, CROWDED, SQUAD = "people", "changing lives", "people in long histories", "SQuAD"
MOLWENI = "Molweni"  # Only ever measured on.
FOLDS = 9  # LoCoMo's conversations 1 to 9 are a fold each.

_CHATS = 54
_SEED = 7001  # Not one that data prep uses.


@dataclass(frozen=True)
class Trial:
    source: str
    fold: int
    conversation: Conversation
    question: Question
    kernel: Kernel

    @cached_property
    def candidates(self) -> Candidates:
        text, today = self.question.text, self.conversation.today
        found = self.kernel.pager.candidates(text, today=today)
        if (vectors := self.kernel.pager.vectors) and vectors.problem:
            raise PagefaultError(vectors.problem)  # The figures would be those of keywords alone.
        return found

    @cached_property
    def relevant(self) -> NDArray[np.bool_]:
        """Which of the candidates are evidence."""
        return np.isin(self.candidates.seqs, list(self.kernel.store.seqs(self.question.evidence).values()))

    def page(self, ranker: Ranker, limit: int = Limits.memories) -> Window:
        """Through the kernel's front door, as chat does."""
        self.kernel.pager.rankers = dict.fromkeys(self.kernel.pager.rankers, ranker)
        return self.kernel.page(self.question.text, limit, Limits.tokens, today=self.conversation.today)

    def recall(self, loaded: Iterable[Memory]) -> float:
        evidence = self.question.evidence
        return len({memory.id for memory in loaded}.intersection(evidence)) / len(evidence)


def sources(
    locomo: Sequence[Conversation], longmemeval: Sequence[Conversation]
) -> dict[str, Sequence[Conversation]]:
    """What the ranker of version 1 was fitted on. Conversation 0 of LoCoMo is held out."""
    chats = generate_chats(_CHATS, _SEED)
    return {
        LOCOMO: locomo[1:],
        LONGMEMEVAL: longmemeval,
        CHATS: chats,
        NOTES: [_as_notes(chat) for chat in chats],
    }


def mixed_sources(
    locomo: Sequence[Conversation], longmemeval: Sequence[Conversation], squad: Sequence[Conversation] = ()
) -> dict[str, Sequence[Conversation]]:
    """What version 2 is fitted on: also short, misspelt chat with an assistant, and questions by people."""
    people = read_people()
    return sources(locomo, longmemeval) | {
        PEOPLE: people,
        LIVES: changing_lives(),
        CROWDED: crowded(people, longmemeval),
        SQUAD: squad,
    }


def crowded(people: Sequence[Conversation], histories: Sequence[Conversation]) -> list[Conversation]:
    """Each person's chat, with the sessions of one long history spread over the same days."""
    answerable = [each for each in histories if any(map(_is_scored, each.questions))]
    return [_interleaved(person, history) for person, history in zip(people, answerable, strict=False)]


def _interleaved(person: Conversation, history: Conversation) -> Conversation:
    first, last = person.memories[0].when, person.memories[-1].when
    step = (last - first) / len(history.memories)
    moved = [replace(each, source_timestamp=first + n * step) for n, each in enumerate(history.memories)]
    return replace(person, memories=sorted([*person.memories, *moved], key=lambda memory: memory.when))


@contextmanager
def open_trials(
    conversations: Mapping[str, Sequence[Conversation]],
    embedder: Embedder | None,
    count_tokens: CountTokens,
) -> Iterator[list[Trial]]:
    """A trial for each answerable question that cites evidence. A conversation lies in one fold."""
    trials = []
    with ExitStack() as stack:
        for source, group in conversations.items():
            for number, conversation in enumerate(group):
                if questions := [question for question in conversation.questions if _is_scored(question)]:
                    opened = open_conversation(conversation, embedder=embedder, count_tokens=count_tokens)
                    kernel = stack.enter_context(opened)
                    trials += [
                        Trial(source, number % FOLDS, conversation, each, kernel) for each in questions
                    ]
        yield trials


def _is_scored(question: Question) -> bool:
    return question.answer is not None and bool(question.evidence) and question.category != "adversarial"


def _as_notes(chat: Conversation) -> Conversation:
    """What the user said, with no speaker, session or date."""
    notes = [Memory(memory.content, memory.id) for memory in chat.memories if memory.source_role == "user"]
    return replace(chat, memories=notes)
