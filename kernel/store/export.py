"""All that is held on a scope, as one JSON array, and the way back in for its parts."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .audit import Entry
from .database import snapshot
from .store import Store

HEADER = "pagefault_export"
VERSION = 1


def export(store: Store) -> Iterator[str]:
    """The file's text, a record at a time. It is an array, so that a cut copy cannot pass for a whole one."""
    with snapshot(store.db):
        yield "[\n" + json.dumps({HEADER: VERSION, "scope": store.scope}, ensure_ascii=False)
        for record in _records(store):
            yield ",\n" + json.dumps(record, ensure_ascii=False)
        yield "\n]\n"


def restore_entry(store: Store, entry: Entry) -> None:
    """Append an exported audit entry, unless the log has it."""
    same = "id IS :id AND time = :time AND action = :action"
    if not store.execute(f"SELECT 1 FROM audit WHERE scope = :scope AND {same}", **asdict(entry)).fetchall():
        store.audit.append([entry], imported=True)


def _records(store: Store) -> Iterator[dict[str, Any]]:
    yield from ({"audit": asdict(entry)} for entry in store.audit.entries())
    yield from (memory.to_dict() for _, memory in store.scan(expired=True))
    marks = "SELECT mark, id FROM marks JOIN memories USING (seq) WHERE scope = :scope ORDER BY seq, mark"
    yield from ({"mark": mark, "id": id} for mark, id in store.execute(marks))
