"""Lists that wait for the user's answer. They are in the store, so that they outlast a restart."""

import json
from typing import Any

from .store import Store

_OPEN = 64  # For one scope.
_OURS = "FROM offers WHERE scope = alias(:scope)"


def save(store: Store, id: str, chat: str | None, record: dict[str, Any]) -> None:
    with store.transaction():
        store.execute(f"DELETE {_OURS} AND (id = :id OR chat = :chat)", id=id, chat=chat)
        sql = "INSERT INTO offers VALUES (:id, alias(:scope), :chat, :record)"
        store.execute(sql, id=id, chat=chat, record=json.dumps(record))
        latest = f"SELECT rowid {_OURS} ORDER BY rowid DESC LIMIT {_OPEN}"
        store.execute(f"DELETE {_OURS} AND rowid NOT IN ({latest})")


def load(store: Store, id: str | None, chat: str | None = None) -> dict[str, Any] | None:
    """By its id, or the one that is open in a chat."""
    row = store.execute(f"SELECT record {_OURS} AND (id = :id OR chat = :chat)", id=id, chat=chat).fetchone()
    return dict(json.loads(row[0])) if row else None


def close(store: Store, id: str) -> bool:
    """Whether it was open. Of two answers at once, only one is told so."""
    with store.transaction():
        return store.execute(f"DELETE {_OURS} AND id = :id", id=id).rowcount > 0
