"""What `previous_response_id` and `item_reference` point to. It is never on disk."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from .errors import HttpError
from .openai_schema import ChatMessage
from .responses_schema import Item, as_messages

_KEPT = 256
_ITEM = TypeAdapter[Item](Item)


@dataclass(frozen=True)
class Moment:
    """For whom a request was made, and how their memory stood."""

    scope: str
    erasures: int
    mode_changes: int
    private: bool

    def may_see(self, then: "Moment") -> bool:
        """No text outlives an erasure, and none that a privacy mode kept out outlives that mode."""
        same_mode = self.private and self.mode_changes == then.mode_changes
        return (self.scope, self.erasures) == (then.scope, then.erasures) and (same_mode or not then.private)


@dataclass(frozen=True)
class _Held:
    moment: Moment
    talk: list[ChatMessage]
    output: dict[str, Item]


@dataclass
class HeldResponses:
    _held: dict[str, _Held] = field(default_factory=dict)

    def keep(self, response: dict[str, Any], talk: list[ChatMessage], moment: Moment) -> None:
        output = {item["id"]: _ITEM.validate_python(item) for item in response["output"]}
        self._held[response["id"]] = _Held(moment, talk, output)
        if len(self._held) > _KEPT:
            del self._held[next(iter(self._held))]

    def talk(self, id: str, now: Moment) -> list[ChatMessage]:
        """The chat up to and with that response."""
        if not (held := self._held.get(id)) or held.moment.scope != now.scope:
            problem = "That response is no longer held. Send the whole chat as `input`."
            raise HttpError(400, problem, "previous_response_id", "previous_response_not_found")
        reply = as_messages(list(held.output.values()), held.output.get)
        return [*held.talk, *reply] if now.may_see(held.moment) else []

    def item(self, id: str, now: Moment) -> Item | None:
        holders = (each for each in self._held.values() if id in each.output and now.may_see(each.moment))
        return next((each.output[id] for each in holders), None)
