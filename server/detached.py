"""Turns that outlive their connection, so that a page can be reloaded during a reply."""

import asyncio
from collections.abc import AsyncIterator, Callable

from ..runtime.events import ConfirmCall, Ending, Event


class DetachedTurn:
    """Holds a turn's events for any number of readers. Use it on the event loop only."""

    def __init__(self, events: AsyncIterator[Event], on_end: Callable[[], object]) -> None:
        self._events: list[Event] = []
        self._arrived = asyncio.Condition()
        self._task = asyncio.create_task(self._collect(events))
        self._task.add_done_callback(lambda _: on_end())

    async def follow(self) -> AsyncIterator[Event]:
        """Every event from the start, but for a request to confirm that the turn has moved past."""
        read = 0
        while not read or not isinstance(self._events[read - 1], Ending):
            async with self._arrived:
                while read == len(self._events):
                    await self._arrived.wait()
            event, read = self._events[read], read + 1
            if not isinstance(event, ConfirmCall) or read == len(self._events):
                yield event

    async def _collect(self, events: AsyncIterator[Event]) -> None:
        async for event in events:
            async with self._arrived:
                self._events.append(event)
                self._arrived.notify_all()
