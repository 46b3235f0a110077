"""What the model was given for the latest replies. They quote memories, so any erasure drops them all."""

import json
from typing import Any

from .store import Store

KEPT = 100


def keep(store: Store, reply_id: str, record: dict[str, Any]) -> None:
    """Not if a memory that the reply had loaded has been erased since."""
    with store.transaction():
        if _is_intact(store, reply_id):
            reply = "FROM memories WHERE scope = :scope AND id = :id"
            store.execute(
                f"REPLACE INTO prompts SELECT seq, scope, :record {reply}",
                id=reply_id,
                record=json.dumps(record, ensure_ascii=False),
            )
            latest = "SELECT seq FROM prompts WHERE scope = :scope ORDER BY seq DESC LIMIT :kept"
            store.execute(f"DELETE FROM prompts WHERE scope = :scope AND seq NOT IN ({latest})", kept=KEPT)


def of(store: Store, reply_id: str) -> dict[str, Any] | None:
    """The `prompts`, `limits` and `threshold`. None if they were not kept, or quote what has expired."""
    sql = "SELECT record FROM prompts JOIN memories USING (seq, scope) WHERE scope = :scope AND id = :id"
    row = store.execute(sql, id=reply_id).fetchone()
    return dict(json.loads(row[0])) if row and _is_intact(store, reply_id) else None


def _is_intact(store: Store, reply_id: str) -> bool:
    reply = store.get(reply_id)
    loaded = set(reply.metadata.get("loaded", ())) if reply else set()
    return reply is not None and len(store.seqs(loaded)) == len(loaded)
