"""Turns that were accepted and have not run yet, so that a crash loses none."""

from datetime import datetime

from .erasure import erasing
from .store import Store


def add(store: Store, id: str, request: str) -> None:
    with store.transaction():
        sql = "INSERT INTO waiting (id, scope, said_at, request) VALUES (:id, :scope, :said_at, :request)"
        store.execute(sql, id=id, said_at=datetime.now().astimezone().isoformat(), request=request)


def remove(store: Store, id: str, *, scrub: bool = False) -> None:
    """With `scrub`, as for a turn that is not to be stored after all, its text leaves the files too."""
    with erasing(store) if scrub else store.transaction():
        if store.execute("DELETE FROM waiting WHERE id = :id", id=id).rowcount and scrub:
            store.bump("rewrites")


def everyone(store: Store) -> list[tuple[str, str, str, str]]:
    """Of all scopes, in the order that they came: the id, the scope, the time and the request."""
    return store.execute("SELECT id, scope, said_at, request FROM waiting ORDER BY rowid").fetchall()
