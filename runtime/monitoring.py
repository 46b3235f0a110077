"""Running a model so that it is timed, and can be stopped at any moment."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from queue import Empty, SimpleQueue

from ..inference.generation import LocalModel
from ..inference.models import AnyModel
from ..kernel import Model, Profile, Reply
from ..kernel.loop import Finish
from ..kernel.profile import profile_of
from ..kernel.prompt import Message

SILENCE_SECONDS = 10.0

_Inbox = SimpleQueue[str | Exception | None]  # A piece of a reply, its failure, or its end.


def monitor(
    model: AnyModel,
    check: Callable[[], None],
    instructions: str = "",
    while_silent: Callable[[], None] = lambda: None,
) -> "MonitoredModel":
    """`check` is called often, and stops the model by raising. `while_silent` fills a long wait."""
    if isinstance(model, LocalModel):
        model.decoder.between_chunks = check
        return MonitoredModel(model, check, instructions)
    return MonitoredModel(ThreadedModel(model, while_silent), check, instructions)


@dataclass
class MonitoredModel:
    model: Model
    check: Callable[[], None] = lambda: None
    instructions: str = ""  # A client's own, which follow ours.
    clock: Callable[[], float] = time.perf_counter
    seconds: float = 0.0  # Spent in the model.
    stopped_at: float = 0.0  # When it last handed something over.
    prompt: Sequence[Message] = ()  # The last one.

    @property
    def profile(self) -> Profile:
        return profile_of(self.model)

    def reply(self, messages: Sequence[Message]) -> Reply:
        self.check()
        first, *rest = messages
        if self.instructions:
            first = Message(role=first["role"], content=f"{first['content']}\n\n{self.instructions}")
        self.prompt = [first, *rest]
        with self._timed():
            reply = self.model.reply(self.prompt)
        return replace(reply, pieces=self._relay(iter(reply.pieces)))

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
class ThreadedModel:
    """A remote model that is read on a thread of its own, so that a silent server cannot hold up a stop."""

    model: Model
    while_silent: Callable[[], None] = lambda: None

    @property
    def profile(self) -> Profile:
        return profile_of(self.model)

    def reply(self, messages: Sequence[Message]) -> Reply:
        inbox, abandoned, finish = _Inbox(), threading.Event(), Finish()

        def read() -> None:
            nonlocal finish
            try:
                reply = self.model.reply(messages)
                for piece in takewhile(lambda _: not abandoned.is_set(), reply.pieces):
                    inbox.put(piece)
                finish = reply.finish()
            except Exception as error:
                inbox.put(error)
            inbox.put(None)

        def pieces() -> Iterator[str]:
            threading.Thread(target=read, daemon=True).start()
            try:
                yield from self._received(inbox)
            finally:
                abandoned.set()

        return Reply(pieces(), finish=lambda: finish)

    def _received(self, inbox: _Inbox) -> Iterator[str]:
        heard_at = time.monotonic()
        while True:
            try:
                item = inbox.get(timeout=0.05)
                heard_at = time.monotonic()
            except Empty:
                item = ""
                if time.monotonic() - heard_at > SILENCE_SECONDS:
                    self.while_silent()
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
