"""A chat's window stays loaded from turn to turn, as RAM does, until it is full or no longer true."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .memory import Memory
from .profile import Limits
from .prompt import PromptTurn, write_turns
from .store import Store
from .window import CountTokens


def with_room(turns: Sequence[PromptTurn], limits: Limits, count_tokens: CountTokens) -> Sequence[PromptTurn]:
    """The turns that leave room for another page. Any drop voids the cache, so many go at once."""
    for kept in (turns, turns[-1:]):
        if kept and limits.chat_tokens:
            size = sum(count_tokens(message["content"]) for message in write_turns(kept))
            if size + limits.tokens <= limits.chat_tokens:
                return kept
    return ()


@dataclass
class Resident:
    """What one chat has loaded. It is never saved: after a restart, a chat begins from its last messages."""

    _turns: Sequence[PromptTurn] = ()
    _reply: str = ""  # The id of the last turn's.
    _stored: dict[str, object] = field(default_factory=dict)  # By id, each memory as the store held it.

    def turns(self, store: Store, recent: Sequence[Memory]) -> Sequence[PromptTurn]:
        """Empty if the chat went on elsewhere, or if anything in them was corrected, erased or expired."""
        follows = bool(recent) and recent[-1].id == self._reply
        if not follows or None in self._stored.values() or self._stored != _as_stored(store, self._stored):
            self._turns, self._stored = (), {}
        return self._turns

    def keep(self, store: Store, turns: Sequence[PromptTurn], reply: str, shown: Iterable[str]) -> None:
        """`shown` are the ids of the stored memories in those turns, the reply included."""
        self._turns, self._reply, self._stored = turns, reply, _as_stored(store, shown)


def _as_stored(store: Store, ids: Iterable[str]) -> dict[str, object]:
    return {id: (now := store.get(id)) and (now.id, now.content, now.status) for id in ids}
