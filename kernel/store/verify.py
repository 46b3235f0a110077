"""Checking a store's file, and checking that a store keeps its promises on this machine."""

import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..memory import Memory
from . import erasure
from .audit import fingerprint
from .database import explained, files_of
from .rows import NAMED
from .store import Store

_ALTERED = """
    SELECT count(*) FROM memories WHERE scope = :scope
    AND fingerprint(salt, content) NOT IN (SELECT new FROM audit WHERE scope = :scope AND new NOT NULL)"""
_VANISHED = f"""
    SELECT coalesce(sum(new NOT NULL) - sum(new IS NULL AND old NOT NULL), 0)
        - (SELECT count(*) FROM memories WHERE scope = :scope)
    FROM audit WHERE {NAMED} AND NOT imported"""
_FORKED = """
    SELECT count(*) FROM (SELECT 1 FROM memories WHERE scope = :scope AND chain NOT NULL
                          GROUP BY chain HAVING sum(status != 'superseded') > 1)"""


def verify(path: Path) -> list[str]:
    """What is wrong with the store, in any of its scopes. Empty if it is sound."""
    with explained(path), Store(path) as store:
        problems = [
            f"SQLite: {line}" for (line,) in store.db.execute("PRAGMA integrity_check") if line != "ok"
        ]
        if problems:  # Nothing else can be trusted.
            return problems
        if store.db.execute("PRAGMA foreign_key_check").fetchall():
            problems.append("Some links or marks belong to no memory.")
        for file in files_of(path):
            if stat.S_IMODE(file.stat().st_mode) & 0o077:
                problems.append(f"Other users have access to {file}. Run: chmod 600 {file}")
        for (scope,) in store.db.execute("SELECT scope FROM scopes").fetchall():
            with Store(path, scope) as scoped, scoped.transaction():
                problems += [f"{scope}: {problem}" for problem in _check_scope(scoped)]
    return problems


def self_test() -> dict[str, bool]:
    """Each promise, and whether a temporary store kept it."""
    secret = "zanzibarquokka"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "self-test.db"
        with Store(path, "a") as store:
            store.add([Memory(secret, id="x"), Memory("gone", id="y", expires_at="2000-01-01")])
        with Store(path, "a") as store, Store(path, "b") as other:
            kept = {"a write outlasts a restart": store.get("x") is not None}
            kept["scopes are apart"] = other.get("x") is None
            kept["what has expired is hidden, then pruned"] = not store.get("y") and erasure.prune(store) == 1
            store.correct("x", "new")
            kept["a correction keeps history"] = [each.content for each in store.history("x")] == [
                secret,
                "new",
            ]
            erasure.delete(store, "x")
            kept["the audit log has each change"] = len(list(store.audit.entries("x"))) == 3
        kept["erased text is in no file"] = all(secret.encode() not in f.read_bytes() for f in files_of(path))
        kept["the store verifies, and is private"] = not verify(path)
    return kept


def _check_scope(store: Store) -> Iterator[str]:
    store.db.create_function("fingerprint", 2, fingerprint, deterministic=True)
    for sql, what in (
        (_ALTERED, "memories whose text does not match the audit log"),
        (_VANISHED, "memories that are gone with no entry in the audit log"),
        (_FORKED, "memories with more than one current version"),
    ):
        if (count := store.execute(sql).fetchone()[0]) > 0:
            yield f"{what}: {count}."
    if store.scope in erasure.unfinished(store):
        yield "an erasure did not finish. Run `pagefault memory prune`."
    yield from store.index.check()
