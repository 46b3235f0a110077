"""What the routes share: the engine, the scope that is asked for, and a turn's events."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool

from ..kernel.store import Store
from ..runtime.engine import Engine
from ..runtime.events import Ending, Event
from ..runtime.turns import ClientChat, QueuedTurn, TurnRequest
from ..runtime.users import scope_for
from .detached import DetachedTurn
from .errors import HttpError

EVENT_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "Server-sent events.", "content": {"text/event-stream": {}}}
}

USER_HEADER = "X-OpenWebUI-User-Id"

_watchers: set[asyncio.Task[None]] = set()  # The event loop holds its tasks only weakly.


@dataclass(frozen=True)
class Caller:
    request: Request
    engine: Engine
    scope: str

    def of_user(self, user: str | None) -> Self:
        """The header wins over the body's `user`, which a front end may let its users set."""
        if self.request.headers.get(USER_HEADER):
            return self
        return replace(self, scope=scope_for(self.scope, user, self.engine.settings.owners))

    def store(self) -> Store:
        """A connection for this thread alone, so that it answers during a generation."""
        return Store(self.engine.source.db, self.scope)

    def writable_store(self) -> Store:
        """For new content. Erasing needs no such leave."""
        if (privacy := self.engine.settings.privacy) != "persistent":
            raise HttpError(409, f"Nothing is written while the privacy mode is {privacy}.")
        return self.store()

    async def start_turn(
        self, turn: TurnRequest, client: ClientChat | None = None, *, detached: bool = False
    ) -> AsyncIterator[Event]:
        """A dropped connection cancels the turn, unless it is `detached`."""
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event]()

        def emit(event: Event) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(queue.put_nowait, event)

        async def cancel_if_dropped() -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            job.cancelled.set()

        async def events() -> AsyncIterator[Event]:
            while not isinstance(event := await queue.get(), Ending):
                yield event
            yield event

        job = QueuedTurn(turn, self.scope, emit, client)
        # A client of the OpenAI API hears nothing before the first token, when its message is stored already.
        await run_in_threadpool(self.engine.submit, job, durable=client is None)
        if detached:
            turns, key = self.request.app.state.detached, (self.scope, job.id)
            turns[key] = DetachedTurn(events(), on_end=lambda: turns.pop(key))
            return self.follow_turn(job.id)
        _watchers.add(watcher := asyncio.create_task(cancel_if_dropped()))
        watcher.add_done_callback(_watchers.discard)
        return events()

    def follow_turn(self, id: str) -> AsyncIterator[Event]:
        turn: DetachedTurn | None = self.request.app.state.detached.get((self.scope, id))
        if not turn:
            raise HttpError(404, "No detached turn with that id is under way.")
        return turn.follow()


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


TheEngine = Annotated[Engine, Depends(_engine)]


async def _context(
    request: Request,
    engine: TheEngine,
    scope: Annotated[str | None, Query(max_length=4000, description="Default: the daemon's own.")] = None,
) -> Caller:
    scope = engine.source.scope if scope is None else scope
    return Caller(request, engine, scope_for(scope, request.headers.get(USER_HEADER), engine.settings.owners))


InScope = Annotated[Caller, Depends(_context)]


def server_sent(data: object, name: str | None = None) -> str:
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"
