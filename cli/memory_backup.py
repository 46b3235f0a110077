"""The memory commands that copy data: one scope as JSON, or the whole store and back."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm

from ..kernel import PagefaultError
from ..kernel.store import Store, backups, restoring
from ..kernel.store.database import set_aside
from ..kernel.store.export import export as pieces
from .memory_output import counted, report
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, Scope, Yes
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
        if not store.memories(last=1):
            note(f"Scope {scope} has no memories, so the export holds none.", "yellow")


def backup(
    out: Annotated[Path, Argument(help="A file, which is made private.")],
    force: Force = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Copy the whole store, with every scope and the personal adapters. It is safe while the daemon runs."""
    with _copying(db, scope) as store:
        backups.write_backup(store, out := out.expanduser(), force=force)
    report({"out": str(out)}, f"Wrote {out}. To go back to it: pagefault memory restore {out}", as_json)


def restore(
    file: Annotated[Path, Argument(help="A file that `backup` wrote.")],
    with_erased: Annotated[
        bool, Option("--with-erased", help="Also bring back what was erased since.")
    ] = False,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Put a backup in the place of the whole store, which is set aside. Stop the daemon first."""
    path = store_path(db)
    if (replaces := path.exists()) and not (yes or confirm(f"Replace every scope of {path}?", err=True)):
        raise PagefaultError("Nothing was restored. Answer y, or give --yes.")
    with tidying_on_signals():
        erased = restoring.restore(file.expanduser(), path, with_erased=with_erased)
    if replaces:
        note(f"Until the next erasure, the store as it was is in {set_aside(path)[0]}.")
    if erased:
        note(f"Left out: {counted(erased)} that you erased after this backup was made.", "yellow")
    report({"store": str(path), "left_out": erased}, f"Restored {path}.", as_json)


@contextmanager
def _copying(db: Path | None, scope: str) -> Iterator[Store]:
    if not (path := store_path(db)).exists():
        raise PagefaultError(f"There is no store at {path}.")
    with tidying_on_signals(), Store(path, scope) as store:
        yield store
