"""From a conversation's tree of edits and retries to the memories of the branch that was shown."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from ...kernel import Memory, PagefaultError
from ...kernel.memory import in_utc
from .items import NO_TEXT, Item, Skip, made_up_id
from .markup import strip_reasoning
from .times import AmbiguousDate, DateOrder, parse_time

Json = Mapping[str, Any]


def shown_thread(
    parents: Mapping[str, str | None],
    leaf: str | None,
    time_of: Callable[[str], object],
    order: DateOrder | None,
) -> list[str]:
    """The ids from the root down to `leaf`, or else to the newest leaf, and of equals the last."""

    def seconds(id: str) -> float:
        return time.timestamp() if (time := parse_time(time_of(id), order)) else 0

    if leaf not in parents:
        ends = parents.keys() - set(parents.values()) or parents.keys()
        leaf = max((id for id in reversed(list(parents)) if id in ends), key=seconds, default=None)
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


class Thread:
    """Makes one conversation's memories. Windows go by time, so none is dated before the one it follows."""

    def __init__(self, source: str, id: object, order: DateOrder | None, started: object = None) -> None:
        self.source, self.order = source, order
        self.id = f"{source}:{id}" if id else made_up_id()
        self.started = parse_time(started, order)
        self.time: datetime | None = None

    def message(self, id: str, role: str, text: str, time: object) -> Item:
        if not (text := strip_reasoning(text) if role == "assistant" else text):
            return NO_TEXT
        try:
            known = filter(None, (parse_time(time, self.order), self.time))
            self.time = max(known, key=in_utc, default=self.started)
            return Memory(
                text,
                id=f"{self.id}:{id}",
                session_id=self.id,
                source=self.source,
                source_role=role,
                source_timestamp=self.time,
            )
        except AmbiguousDate:
            raise
        except PagefaultError as error:
            return Skip("message that cannot be stored", str(error))


def left_out(messages: int, shown: int) -> list[Skip]:
    if not messages:
        return [Skip("conversation without messages", by_design=True)]
    return [Skip("message on an abandoned branch", by_design=True)] * (messages - shown)
