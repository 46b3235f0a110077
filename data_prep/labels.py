"""What the right reply to a question is, given exactly what is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..kernel import Memory, Window
from ..kernel.protocol import MARKER, defuse, fault_line
from .conversation import GENERAL, Conversation, Question
from .words import answer_parts, holds, tidy_answer, topic_of

_UNANSWERABLE_KINDS = {"near-miss": "near_miss", "missing-link": "missing_link", "unknown": "unknown"}


@dataclass(frozen=True)
class Example:
    question: Question
    kind: str
    topic: str | None = None  # Set if the reply is a fault.
    reloads: tuple[Window, ...] = ()
    marker: str = MARKER
    results: tuple[str, ...] = ()  # What handlers have brought.
    highlight: str = ""  # Of the window, which its examples share but for this.

    @property
    def reply(self) -> str:
        if self.topic:
            return fault_line(defuse(self.topic), self.marker)
        if self.question.category == GENERAL:
            return self.question.answer or ""
        # After a semicolon, an open-domain answer goes on to explain itself, and that part is never scored.
        answer = self.question.answer or ""
        short = answer.partition(";")[0] if self.question.category == "open-domain" else answer
        return defuse(self.question.reply or tidy_answer(short) or answer)


class Labeller:
    def __init__(self, conversation: Conversation) -> None:
        self._memories = conversation.memories
        self._position = {memory.id: number for number, memory in enumerate(conversation.memories)}
        self._giveaways: dict[int, frozenset[str] | None] = {}

    def label(self, question: Question, loaded: Sequence[Memory]) -> Example | None:
        """None where neither an answer nor a fault is surely right."""
        if question.category == GENERAL:
            return Example(question, "chat" if question.small_talk else "general")
        ids = {memory.id for memory in loaded}
        if question.answer is None:
            kind = _UNANSWERABLE_KINDS.get(question.category, "trap")
            if kind == "missing_link" and question.evidence[0] not in ids:
                return None  # Its topic names someone whom the model has not been told of.
            return Example(question, kind, (question.topics or [topic_of(question.text)])[0])

        missing = [number for number, id in enumerate(question.evidence) if id not in ids]
        if question.evidence and not missing:
            return Example(question, "answer")
        giveaways = self.giveaways(question)
        if giveaways is None or giveaways & ids:
            return None
        # Recent turns may be made up for one window, so they are in no list of giveaways.
        if any(tells(memory, question) for memory in loaded if memory.id not in self._position):
            return None
        topic = (
            question.topics[missing[0] % len(question.topics)] if question.topics else topic_of(question.text)
        )
        return Example(
            question, "withheld" if len(missing) == len(question.evidence) else "missing_link", topic
        )

    def label_reload(self, question: Question, loaded: Sequence[Memory], reload: Window) -> Example | None:
        if example := self.label(question, [*loaded, *reload.memories]):
            return replace(
                example, kind="reload_fault" if example.topic else "reload_answer", reloads=(reload,)
            )
        return None

    def giveaways(self, question: Question) -> frozenset[str] | None:
        """The memories that must all be absent for the answer to be withheld. None if we cannot tell."""
        if question.index not in self._giveaways:
            self._giveaways[question.index] = self._find_giveaways(question)
        return self._giveaways[question.index]

    def _find_giveaways(self, question: Question) -> frozenset[str] | None:
        if not question.answer or not question.evidence or question.category == "open-domain":
            return None
        evidence = [self._memories[self._position[id]] for id in question.evidence]
        if question.category == "temporal" and "when" in question.text.lower().split():
            # The date is in the heading, so any message of that session may give it away.
            sessions = {memory.session_id for memory in evidence}
            found = {memory.id for memory in self._memories if memory.session_id in sessions}
        else:
            parts = answer_parts(question.text, question.answer)
            if not parts or not all(
                any(holds(memory.content, part) for memory in evidence) for part in parts
            ):
                return None  # The answer is inferred, so its absence cannot be checked by its words.
            if question.category == "multi-hop":
                evidence = [memory for memory in evidence if tells(memory, question)]  # Links may stay.
            # Neighbours go too. They often repeat the answer, and would frame a telltale hole.
            places = (self._position[memory.id] for memory in evidence)
            found = {
                memory.id for place in places for memory in self._memories[max(place - 1, 0) : place + 2]
            }
        return frozenset(found | {memory.id for memory in self._memories if tells(memory, question)})


def tells(memory: Memory, question: Question) -> bool:
    return any(holds(memory.content, part) for part in answer_parts(question.text, question.answer or ""))
