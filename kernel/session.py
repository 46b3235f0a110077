"""A chat session: each turn pages first, and is stored afterwards."""

from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import uuid4

from .forming import CHAT
from .handlers import Handler
from .kernel import Kernel
from .loop import Answer, Event, Limits, Model
from .memory import Memory
from .protocol import MARKER

RECENT_MESSAGES = 4


@dataclass(frozen=True)
class Turn:
    answer: Answer
    reply: Memory
    stored: bool


@dataclass(frozen=True)
class Session:
    """Chat, `ask` and the daemon all reach the loop through here."""

    kernel: Kernel
    id: str = field(default_factory=lambda: str(uuid4()))
    may_store: Callable[[], bool] = lambda: True  # Asked as late as can be: a user may pause in mid-turn.
    unstored: MutableSequence[Memory] = field(default_factory=list)  # Turns kept only to follow the talk.

    def turn(
        self,
        said: str | Memory,
        model: Model,
        limits: Limits,
        on_event: Callable[[Event], None] = lambda event: None,
        *,
        recent: Sequence[Memory] | None = None,
        handlers: Sequence[Handler] = (),
    ) -> Turn:
        """What the user said is stored even if the reply fails or is interrupted."""
        question = self.message(said, "user") if isinstance(said, str) else said
        try:
            answer = self.kernel.ask(
                question.content,
                model,
                limits=limits,
                recent=self.recent() if recent is None else recent,
                handlers=handlers,
                today=datetime.now().date(),
                on_event=on_event,
            )
            # Erasing any of these later also erases this reply, which may quote them.
            shown = [memory.id for memory in (*answer.loaded, *answer.window.recent)]
            reply = self.message(
                answer.text, "assistant", loaded=[*shown, question.id], **_trace(answer, limits)
            )
        except BaseException:
            self.keep(question)
            raise
        needed = [memory.id for memory in answer.loaded] + (shown if recent is None else [])
        return Turn(answer, reply, self.keep(_with_topics(question, answer), reply, needed))

    def message(self, text: str, role: str, **metadata: object) -> Memory:
        now = datetime.now().astimezone()  # The user's own zone fixes what "yesterday" means.
        return Memory(
            text, source=CHAT, source_role=role, session_id=self.id, source_timestamp=now, metadata=metadata
        )

    def recent(self) -> list[Memory]:
        unstored = [memory for memory in self.unstored if memory.session_id == self.id]
        return [*self.kernel.store.recent(RECENT_MESSAGES, self.id), *unstored][-RECENT_MESSAGES:]

    def keep(self, question: Memory, reply: Memory | None = None, needed: Sequence[str] = ()) -> bool:
        """Return whether all was stored. A reply is not if a memory that it `needed` has been erased."""
        store, messages = self.kernel.store, [question, reply] if reply else [question]
        if not self.may_store():
            self.unstored.extend(messages)
            return False
        with store.transaction():
            intact = all(map(store.holds, needed))
            store.add(messages if intact else [question])
        self.kernel.add([])  # Embeds them, now that the lock is free.
        return intact


def _trace(answer: Answer, limits: Limits) -> dict[str, Any]:
    """How a reply came about, in numbers alone. They cut its `loaded` ids into the first page and reloads."""
    window = answer.window
    trace = {
        "paged": len(window.memories),
        "reloaded": [len(fault.reload.memories) for fault in answer.faults],
        "handled": [fault.marker != MARKER for fault in answer.faults],
        "tokens": window.tokens,
        "budget": limits.tokens,
        "fault_probability": answer.fault_probability,
    }
    return {"trace": trace} | ({"refused": True} if answer.refused else {})


def _with_topics(question: Memory, answer: Answer) -> Memory:
    """Keep only a topic's words that the question has, and keep them with it, so that erasure misses none."""
    text = question.content.casefold()
    topics = [" ".join(w for w in fault.topic.split() if w.casefold() in text) for fault in answer.faults]
    return replace(question, metadata=question.metadata | {"topics": topics}) if topics else question
