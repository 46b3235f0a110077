"""All that is held on a scope, as one JSON array, and the way back in for its parts."""

from collections.abc import Generator, Iterator
from dataclasses import asdict
from typing import Any

from ..text.encoding import terminal_safe_json
from . import media
from .audit import Entry
from .database import explained, snapshot
from .store import Store

HEADER = "pagefault_export"
VERSION = 1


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
        f"SELECT 1 FROM audit WHERE scope = :scope AND {same}", before=before, **asdict(entry)
    ).fetchall():
        store.audit.append([entry], imported=True)


def _records(store: Store) -> Iterator[dict[str, Any]]:
    yield from ({"audit": asdict(entry)} for entry in store.audit.entries())
    yield from (memory.to_dict() for _, memory in store.scan(expired=True))
    marks = "SELECT mark, id FROM marks JOIN memories USING (seq) WHERE scope = :scope ORDER BY seq, mark"
    yield from ({"mark": mark, "id": id} for mark, id in store.execute(marks))
    yield from (image.to_dict() for image in media.attachments(store))
