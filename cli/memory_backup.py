"""The memory commands that copy data out: one scope as JSON, or the whole store."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..kernel import PagefaultError
from ..kernel.store import Store, backups
from ..kernel.store.export import export as pieces
from .memory_output import report
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, Scope
from .stores import store_path
from .terminal import note, tidying_on_signals

Force = Annotated[bool, Option("--force", help="Replace the file even if it holds what this copy lacks.")]


def export(
    out: Annotated[Path | None, Option(help="A file, which is made private. Default: stdout.")] = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Write a scope as JSON, with every version, its images and the audit log. `import` restores it."""
    with _copying(db, scope) as store:
        if out:
            backups.write_export(store, out := out.expanduser(), force=force)
            report({"out": str(out)}, f"Wrote {out}.", as_json)
        else:
            with closing(pieces(store)) as text:
                sys.stdout.buffer.writelines(piece.encode() for piece in text)
        if not any(store.scan(limit=1, expired=True)):
            note(f"Scope {scope} has no memories, so the export holds none.", "yellow")


def backup(
    out: Annotated[Path, Argument(help="A file, which is made private.")],
    force: Force = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Copy the whole store, with every scope. It is safe while the daemon runs."""
    with _copying(db, scope) as store:
        backups.write_backup(store, out := out.expanduser(), force=force)
    report({"out": str(out)}, f"Wrote {out}. It is a store of its own: open it with --db.", as_json)


@contextmanager
def _copying(db: Path | None, scope: str) -> Iterator[Store]:
    if not (path := store_path(db)).exists():
        raise PagefaultError(f"There is no store at {path}.")
    with tidying_on_signals(), Store(path, scope) as store:
        yield store
