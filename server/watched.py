"""Running a model so that it is timed, and can be stopped at any moment."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from queue import Empty, SimpleQueue

from ..inference.generation import LocalModel
from ..inference.models import AnyModel
from ..kernel import Model, Reply
from ..kernel.prompt import Message


def watch(model: AnyModel, check: Callable[[], None], instructions: str = "") -> "Watched":
    """`check` is called often, and stops the model by raising."""
    if isinstance(model, LocalModel):
        model.decoder.between_chunks = check
        return Watched(model, check, instructions)
    return Watched(Detached(model), check, instructions)


@dataclass
class Watched:
    model: Model
    check: Callable[[], None] = lambda: None
    instructions: str = ""  # A client's own, which follow ours.
    clock: Callable[[], float] = time.perf_counter
    seconds: float = 0.0  # Spent in the model.
    stopped_at: float = 0.0  # When it last handed something over.
    prompt: Sequence[Message] = ()  # The last one.

    def reply(self, messages: Sequence[Message]) -> Reply:
        self.check()
        first, *rest = messages
        if self.instructions:
            first = Message(role=first["role"], content=f"{first['content']}\n\n{self.instructions}")
        self.prompt = [first, *rest]
        with self._timed():
            reply = self.model.reply(self.prompt)
        return Reply(self._relay(iter(reply.pieces)), reply.fault_probability)

    def _relay(self, pieces: Iterator[str]) -> Iterator[str]:
        while True:
            self.check()
            with self._timed():
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = self.clock()
        yield
        self.stopped_at = self.clock()
        self.seconds += self.stopped_at - start


@dataclass(frozen=True)
class Detached:
    """A remote model that is read on a thread of its own, so that a silent server cannot hold up a stop."""

    model: Model

    def reply(self, messages: Sequence[Message]) -> Reply:
        return Reply(self._pieces(messages))

    def _pieces(self, messages: Sequence[Message]) -> Iterator[str]:
        inbox, abandoned = SimpleQueue[str | Exception | None](), threading.Event()

        def read() -> None:
            try:
                for piece in takewhile(lambda _: not abandoned.is_set(), self.model.reply(messages).pieces):
                    inbox.put(piece)
            except Exception as error:
                inbox.put(error)
            inbox.put(None)

        threading.Thread(target=read, daemon=True).start()
        try:
            while isinstance(item := _next_or_blank(inbox), str):
                yield item
        finally:
            abandoned.set()
        if item:
            raise item


def _next_or_blank(inbox: SimpleQueue[str | Exception | None]) -> str | Exception | None:
    try:
        return inbox.get(timeout=0.05)
    except Empty:
        return ""
