"""Questions with known evidence, each beside a kernel that remembers its conversation."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..data_prep.conversation import Conversation, Question, open_conversation
from ..data_prep.people import changing_lives, read_people
from ..kernel import Hit, Kernel, Limits, Memory, PagefaultError, Request, Window
from ..kernel.paging.candidates import Candidates
from ..kernel.paging.models import Embedder
from ..kernel.text.sentences import sentences
from ..kernel.text.words import stems
from ..kernel.window import CountTokens

LOCOMO, BURSTS, LONGMEMEVAL, SQUAD = "LoCoMo", "LoCoMo in bursts", "LongMemEval", "SQuAD"
PEOPLE, MESSY, LIVES = "people", "messy people", "changing lives"
CROWDED, NOTES = "people in long histories", "bare notes"
MOLWENI = "Molweni"  # Only ever measured on.
FOLDS = 3

Sources = Mapping[str, Sequence[Conversation]]

_OTHER_SESSIONS = 4  # Of a LongMemEval history. The rest would take most of a refit's time.
_AS_NOTES = 24  # People.


@dataclass(frozen=True)
class Trial:
    source: str
    fold: int
    conversation: Conversation
    question: Question
    kernel: Kernel

    @property
    def request(self) -> Request:
        """A follow-up comes with the turns that it follows."""
        recent, asked = list[Memory](), self.question
        while asked.follows:
            asked = asked.follows
            reply = Memory(asked.reply or "I don't know.", source_role="assistant")
            recent[:0] = Memory(asked.text, source_role="user"), reply
        return Request(self.question.text, Limits.memories, recent, self.conversation.today)

    @cached_property
    def readings(self) -> list[Candidates]:
        found = self.kernel.pager.readings(self.request)
        if (vectors := self.kernel.pager.vectors) and vectors.problem:
            raise PagefaultError(vectors.problem)  # The figures would be those of keywords alone.
        return found

    @cached_property
    def relevant(self) -> NDArray[np.bool_]:
        """Which of the likeliest reading's candidates are evidence."""
        evidence = list(self.kernel.store.seqs(self.question.evidence).values())
        return np.isin(self.readings[0].seqs if self.readings else [], evidence)

    def explain(self, limit: int, budget: int = Limits.tokens) -> tuple[Window, list[Hit]]:
        """Through the kernel's front door, as chat does. The recent turns take none of the `limit`."""
        asked = self.request
        limit += len(asked.recent)
        return self.kernel.explain(asked.question, limit, budget, recent=asked.recent, today=asked.today)

    def page(self, limit: int) -> Window:
        return self.explain(limit)[0]

    def recall(self, loaded: Iterable[Memory]) -> float:
        evidence = self.question.evidence
        return len({memory.id for memory in loaded}.intersection(evidence)) / len(evidence)


def sources(
    locomo: Sequence[Conversation], longmemeval: Sequence[Conversation], squad: Sequence[Conversation] = ()
) -> dict[str, Sequence[Conversation]]:
    """What the pager is fitted on. Conversation 0 of LoCoMo is held out."""
    people, histories = read_people(), [_shortened(each) for each in longmemeval]
    tidy = [each for each in people if not each.messy]
    return {
        LOCOMO: locomo[1:],
        BURSTS: [in_bursts(each) for each in locomo[1:][-FOLDS:]],
        LONGMEMEVAL: histories,
        PEOPLE: tidy,
        MESSY: [each for each in people if each.messy],
        LIVES: changing_lives(),
        CROWDED: crowded(tidy, histories),
        NOTES: [_as_notes(each) for each in tidy[:_AS_NOTES]],
        SQUAD: squad,
    }


def embedder_chats(fitted: Sequence[Conversation]) -> Sequence[Conversation]:
    """Of LoCoMo's conversations 1 to 9, those that tune the embedder."""
    return fitted[:4]


def divide(conversations: Sources) -> tuple[Sources, Sources]:
    """Those that tune the embedder, and the rest. A ranker fitted on the first would trust it too much."""
    tuning = {
        LOCOMO: embedder_chats(conversations[LOCOMO]),
        MESSY: [each for number, each in enumerate(conversations[MESSY]) if number % 3],
        PEOPLE: conversations[PEOPLE][::4],
        SQUAD: conversations[SQUAD][::2],
    }
    seen = {each.id for group in tuning.values() for each in group}
    return tuning, without(conversations, seen)


def without(conversations: Sources, ids: Container[str]) -> Sources:
    return {source: [each for each in group if each.id not in ids] for source, group in conversations.items()}


def in_bursts(chat: Conversation) -> Conversation:
    """Each sentence as a message of its own, as people send them. Those with the answer are the evidence."""
    parts = {
        memory.id: [
            replace(memory, content=text.strip(), id=f"{memory.id}/{number}")
            for number, text in enumerate(sentences(memory.content.strip()))
        ]
        for memory in chat.memories
    }

    def evidence(question: Question) -> Iterator[str]:
        asked = stems(question.text)
        answer = stems(question.answer or "") - asked
        for id in question.evidence:
            best = max(parts[id], key=lambda part: len(stems(part.content) & (asked | answer)))
            yield from (part.id for part in parts[id] if part is best or stems(part.content) & answer)

    questions = [replace(each, evidence=tuple(evidence(each))) for each in chat.questions]
    return replace(chat, memories=[part for each in parts.values() for part in each], questions=questions)


def _shortened(history: Conversation) -> Conversation:
    cited = {id for question in history.questions for id in question.evidence}
    needed = {each.session_id for each in history.memories if each.id in cited}
    others = list(
        dict.fromkeys(each.session_id for each in history.memories if each.session_id not in needed)
    )
    kept = needed.union(others[:: max(len(others) // _OTHER_SESSIONS, 1)][:_OTHER_SESSIONS])
    return replace(history, memories=[each for each in history.memories if each.session_id in kept])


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
    conversations: Sources, embedder: Embedder | None, count_tokens: CountTokens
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
    return replace(
        chat, memories=notes, questions=[q for q in chat.questions if q.category in ("plain", "changed")]
    )
