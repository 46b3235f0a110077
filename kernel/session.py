"""A chat session: each turn pages first, and is stored afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from .kernel import Kernel
from .loop import Answer, Event, Limits, Model
from .memory import Memory

RECENT_MESSAGES = 4


@dataclass(frozen=True)
class Session:
    kernel: Kernel
    id: str = field(default_factory=lambda: str(uuid4()))

    def turn(
        self, text: str, model: Model, limits: Limits, on_event: Callable[[Event], None] = lambda event: None
    ) -> Answer:
        """What the user said is stored even if the reply fails or is interrupted."""
        said = [self._message(text, "user")]
        try:
            answer = self.kernel.ask(
                text,
                model,
                limits=limits,
                recent=self.kernel.store.recent(RECENT_MESSAGES, self.id),
                today=datetime.now().date(),
                on_event=on_event,
            )
            # Erasing any of these later also erases this reply, which may quote them.
            loaded = [memory.id for memory in (*answer.loaded, *answer.window.recent, said[0])]
            refused = {"refused": True} if answer.refused else {}
            said.append(self._message(answer.text, "assistant", loaded=loaded, **refused))
        finally:
            self.kernel.add(said)
        return answer

    def _message(self, text: str, role: str, **metadata: object) -> Memory:
        now = datetime.now().astimezone()  # The user's own zone fixes what "yesterday" means.
        return Memory(
            text, source="chat", source_role=role, session_id=self.id, source_timestamp=now, metadata=metadata
        )
