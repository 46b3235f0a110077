"""From a conversation's tree of edits and retries to the memories of the branch that was shown."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from ...kernel import Memory, PagefaultError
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


class Session:
    """Makes one conversation's memories. A message without a time takes that of the one before."""

    def __init__(self, source: str, id: object, order: DateOrder | None) -> None:
        self.source, self.order = source, order
        self.id = f"{source}:{id}" if id else made_up_id()
        self.time: datetime | None = None

    def advance(self, time: object) -> None:
        if parsed := parse_time(time, self.order):
            # Exports are in UTC, but "yesterday" was said on the user's own calendar.
            self.time = parsed.astimezone() if parsed.tzinfo else parsed

    def message(self, id: str, role: str, text: str, time: object) -> Item:
        if not (text := strip_reasoning(text) if role == "assistant" else text):
            return NO_TEXT
        try:
            self.advance(time)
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
        return [Skip("conversation without messages")]
    return [Skip("message on an abandoned branch")] * (messages - shown)
