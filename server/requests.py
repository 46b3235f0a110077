"""What the routes share: the engine, the scope that is asked for, and a turn's events."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool

from ..kernel.store import Store
from .engine import Engine
from .turns import ENDINGS, ClientChat, Event, Job, Refused, TurnRequest

EVENT_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

_watchers: set[asyncio.Task[None]] = set()  # The event loop holds its tasks only weakly.


@dataclass(frozen=True)
class Context:
    request: Request
    engine: Engine
    scope: str

    def store(self) -> Store:
        """A connection for this thread alone, so that it answers during a generation."""
        return Store(self.engine.source.db, self.scope)

    def writable_store(self) -> Store:
        """For new content. Erasing needs no such leave."""
        if (privacy := self.engine.settings.privacy) != "persistent":
            raise Refused(409, f"Nothing is written while the privacy mode is {privacy}.")
        return self.store()

    async def start_turn(self, turn: TurnRequest, client: ClientChat | None = None) -> AsyncIterator[Event]:
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event]()

        def emit(event: Event) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(queue.put_nowait, event)

        async def cancel_if_dropped() -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            job.cancelled.set()

        async def events() -> AsyncIterator[Event]:
            while (event := await queue.get())["type"] not in ENDINGS:
                yield event
            yield event

        await run_in_threadpool(self.engine.submit, job := Job(turn, self.scope, emit, client))
        _watchers.add(watcher := asyncio.create_task(cancel_if_dropped()))
        watcher.add_done_callback(_watchers.discard)
        return events()


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


TheEngine = Annotated[Engine, Depends(_engine)]


async def _context(
    request: Request,
    engine: TheEngine,
    scope: Annotated[str | None, Query(max_length=200, description="Default: the daemon's own.")] = None,
) -> Context:
    return Context(request, engine, engine.source.scope if scope is None else scope)


InScope = Annotated[Context, Depends(_context)]


def server_sent(data: object, name: str | None = None) -> str:
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"
