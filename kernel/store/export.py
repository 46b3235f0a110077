"""All that is held on a scope, as one JSON array, and the way back in for its parts."""

from collections.abc import Generator, Iterator
from typing import Any

from ..memory import Memory
from ..text.encoding import terminal_safe_json
from . import erasure, media
from .audit import Entry
from .database import explained, snapshot
from .rows import NAMED
from .store import Store

HEADER = "pagefault_export"
VERSION = 1

# Another store's log tells that it added a text, and later removed it. We restored it in between.
_ERASED_ELSEWHERE = f"""
    WITH log AS MATERIALIZED (SELECT * FROM audit WHERE {NAMED})
    SELECT DISTINCT added.id, added.time FROM log AS removed
    JOIN log AS added ON added.new = removed.old AND added.imported
    WHERE removed.imported AND removed.new IS NULL
    AND added.id IN (SELECT id FROM memories WHERE scope = :scope)
    AND (SELECT max(entry) FROM audit WHERE scope = :scope AND id = added.id AND NOT imported AND new NOT NULL
         AND entry < removed.entry) > added.entry"""


def export(store: Store) -> Generator[str, None, None]:
    """The file's text, a record at a time. It is an array, so that a cut copy cannot pass for a whole one."""
    with explained(store.path), snapshot(store.db):
        yield "[\n" + terminal_safe_json({HEADER: VERSION, "scope": store.scope})
        for record in _records(store):
            yield ",\n" + terminal_safe_json(record)
        yield "\n]\n"


def restore_entry(store: Store, entry: Entry, before: int = 2**63 - 1) -> None:
    """Append an exported audit entry, unless the log has it among its entries up to number `before`."""
    same = "id IS :id AND time = :time AND action = :action AND entry <= :before"
    if not store.execute(
        f"SELECT 1 FROM audit WHERE {NAMED} AND {same}", before=before, **vars(entry)
    ).fetchall():
        store.audit.append([entry], imported=True)


def replay_erasures(store: Store) -> list[str]:
    """Erase what an earlier import brought, if a later export logs it as erased. Return the ids."""
    with erasure.erasing(store):
        doomed: dict[int, Memory] = {}
        for id, time in store.execute(_ERASED_ELSEWHERE).fetchall():
            then = [
                (seq, each) for seq, each in store.lineage(id).items() if each.to_dict()["timestamp"] <= time
            ]
            doomed.update(then[-1:])  # A later version was written here, or is still in the other store.
        store.remove(doomed, "delete")
    return [memory.id for memory in doomed.values()]


def _records(store: Store) -> Iterator[dict[str, Any]]:
    yield from ({"audit": vars(entry)} for entry in store.audit.entries())
    yield from (memory.to_dict() for _, memory in store.scan(expired=True))
    marks = "SELECT mark, id FROM marks JOIN memories USING (seq) WHERE scope = :scope ORDER BY seq, mark"
    yield from ({"mark": mark, "id": id} for mark, id in store.execute(marks))
    yield from (image.to_dict() for image in media.attachments(store))
