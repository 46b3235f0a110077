"""A chat session: what the user says is stored first, so that no crash loses it, and the reply last."""

from collections.abc import Callable, Collection, Iterator, MutableSequence, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import uuid4

from .forming.tasks import CHAT
from .handlers import Handler
from .kernel import Kernel
from .loop import Answer, Event, Model
from .memory import Memory
from .profile import Limits, profile_of
from .prompt import PromptTurn
from .protocol import MARKER
from .resident import Resident
from .store import erasure

RECENT_MESSAGES = 4


@dataclass(frozen=True)
class Turn:
    answer: Answer
    reply: Memory | None  # None if the model only called tools.
    stored: bool


@dataclass(frozen=True)
class Session:
    """Chat, `ask` and the daemon all reach the loop through here."""

    kernel: Kernel
    id: str = field(default_factory=lambda: str(uuid4()))
    may_store: Callable[[], bool] = lambda: True  # Asked as late as can be: a user may pause in mid-turn.
    unstored: MutableSequence[Memory] = field(default_factory=list)  # Turns kept only to follow the talk.
    resident: Resident = field(default_factory=Resident)

    def turn(
        self,
        said: str | Memory,
        model: Model,
        limits: Limits | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
        *,
        recent: Sequence[Memory] | None = None,
        handlers: Sequence[Handler] = (),
    ) -> Turn:
        """The model's own profile holds, but for `limits` given here."""
        question = self.message(said, "user") if isinstance(said, str) else said
        with self.receiving(question):
            return self.answer(question, model, limits, on_event, recent=recent, handlers=handlers)

    @contextmanager
    def receiving(self, question: Memory) -> Iterator[None]:
        """Store the user's message now. A pause before the end of the block takes it out again."""
        store = self.kernel.store
        added = store.add([question]) if self.may_store() else []
        try:
            yield
        finally:
            if not self.may_store():
                self._hold([question])
                if added:
                    erasure.erase(store, store.seqs([question.id]).values(), "delete")

    def answer(
        self,
        question: Memory,
        model: Model,
        limits: Limits | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
        *,
        recent: Sequence[Memory] | None = None,
        handlers: Sequence[Handler] = (),
        seen: Sequence[str] = (),
        exclude: Collection[str] = (),
        may_keep: Callable[[Answer], bool] = lambda answer: True,
    ) -> Turn:
        """Reply to a message that is being received, and store the reply if `may_keep` allows.

        `seen` names the memories that the caller shows the model itself. Those in `exclude` are not paged.
        """
        store, profile = self.kernel.store, profile_of(model, limits)
        earlier: Sequence[PromptTurn] = ()
        if recent is None:
            recent = self.recent(besides=question.id)
            earlier = self.resident.turns(store, recent)
        never_stored = {each.id for each in (*recent, *self.unstored) if not store.holds(each.id)} - set(seen)
        answer = self.kernel.ask(
            question.content,
            model,
            profile=profile,
            recent=recent,
            handlers=handlers,
            today=datetime.now().date(),
            on_event=on_event,
            exclude=[question.id, *exclude],
            earlier=earlier,
        )
        if not answer.text:
            return Turn(answer, None, False)
        # Erasing any of these later also erases this reply, which may quote them.
        resident = self.recent(question.id, 2 * len(answer.turns[:-1])) if answer.turns[:-1] else []
        turns = dict.fromkeys([*seen, *(memory.id for memory in (*resident, *answer.window.recent))])
        shown = [*(memory.id for memory in answer.loaded), *turns, question.id]
        reply = self.message(answer.text, "assistant", loaded=shown, **_trace(answer, profile.limits, shown))
        if ends := [memory.expiry for memory in answer.sources if memory.expiry]:
            reply = replace(reply, expires_at=min(ends))  # Or it would go on telling what has expired.
        if answer.faults and self.may_store():
            store.annotate(question.id, topics=_topics(question, answer))
        needed = [id for id in shown if id not in never_stored]
        stored = may_keep(answer) and self.keep(question, reply, needed)
        if profile.limits.chat_tokens:
            held = {memory.id for memory in self.unstored}
            self.resident.keep(store, answer.turns, reply.id, {*needed, reply.id} - held)
        return Turn(answer, reply, stored)

    def message(self, text: str, role: str, **metadata: object) -> Memory:
        now = datetime.now().astimezone()  # The user's own zone fixes what "yesterday" means.
        return Memory(
            text, source=CHAT, source_role=role, session_id=self.id, source_timestamp=now, metadata=metadata
        )

    def recent(self, besides: str = "", count: int = RECENT_MESSAGES) -> list[Memory]:
        unstored = [memory for memory in self.unstored if memory.session_id == self.id]
        messages = [*self.kernel.store.recent(count + 1, self.id), *unstored]
        return [memory for memory in messages if memory.id != besides][-count:]

    def keep(self, question: Memory, reply: Memory | None = None, needed: Sequence[str] = ()) -> bool:
        """Return whether all was stored. A reply is not if a memory that it `needed` has been erased."""
        store, messages = self.kernel.store, [question, reply] if reply else [question]
        if not self.may_store():
            self._hold(messages)
            return False
        with store.transaction():
            if intact := all(map(store.holds, needed)):
                store.add(messages)
            elif question.id not in needed:
                store.add([question])
        self.kernel.add([])  # Embeds them, now that the lock is free.
        return intact

    def _hold(self, messages: Sequence[Memory]) -> None:
        held = {memory.id for memory in self.unstored}
        self.unstored.extend([memory for memory in messages if memory.id not in held])


def _trace(answer: Answer, limits: Limits, shown: list[str]) -> dict[str, Any]:
    """How a reply came about, in numbers alone. They cut its `loaded` ids into the first page and reloads."""
    window = answer.window
    trace = {
        "paged": len(window.memories),
        "reloaded": [len(fault.reload.memories) for fault in answer.faults],
        "handled": [fault.marker != MARKER for fault in answer.faults],
        "tokens": window.tokens,
        "budget": limits.tokens,
        "fault_probability": answer.fault_probability,
        "sources": [shown.index(memory.id) for memory in answer.sources],
    }
    marks = {"refused": answer.refused, "finish": answer.finish.reason != "stop" and answer.finish.reason}
    return {"trace": trace} | {name: value for name, value in marks.items() if value}


def _topics(question: Memory, answer: Answer) -> list[str]:
    """Only a topic's words that the question has. They are kept with it, so that erasure misses none."""
    text = question.content.casefold()
    return [" ".join(w for w in fault.topic.split() if w.casefold() in text) for fault in answer.faults]
