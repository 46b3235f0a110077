"""`pagefault memory …`: writing and reading the store. No command here needs a language model."""

import sys
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ..kernel import Memory, PagefaultError
from ..kernel.files import parse_json
from ..kernel.memory import DETAIL, MAX_CHARACTERS
from ..kernel.text.encoding import printable, trimmed
from . import memory_backup, memory_erase, memory_transfer
from .memory_output import report, show_all, show_one
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, Scope
from .stores import open_existing, open_kernel
from .terminal import note, print_json

app = Typer(help="Write, read, import and erase memories.", no_args_is_help=True)

Id = Annotated[str, Argument(help="The id of a memory, or of any of its versions.")]
Text = Annotated[str, Option(help="What to remember, or - to read it from stdin.")]
SaidAt = Annotated[str | None, Option(help="From when it is true, in ISO form. Default: now.")]
Kind = Annotated[str | None, Option(help="session or long_term.")]
Level = Annotated[str | None, Option(help="identity, summary, detail, message, or a word of your own.")]
SessionId = Annotated[str | None, Option("--session-id", "--session", help="The session that it belongs to.")]
Jurisdiction = Annotated[str | None, Option(help="A label, such as EU, that `list` can filter by.")]
WithOld = Annotated[bool, Option("--all", help="Include superseded versions.")]


@app.command()
def put(
    text: Text,
    id: Annotated[str | None, Option(help="If it exists, this writes a new version.")] = None,
    type: Level = None,
    subtype: Annotated[str | None, Option(help="A finer kind, such as session for a summary.")] = None,
    subject: Annotated[str | None, Option(help="Its topic.")] = None,
    speaker: Annotated[str | None, Option(help="Who said it.")] = None,
    session_id: SessionId = None,
    kind: Kind = None,
    ttl_seconds: Annotated[float | None, Option(help="Make it invisible after this long.")] = None,
    jurisdiction: Jurisdiction = None,
    pinned: Annotated[bool | None, Option("--pinned/--unpinned", help="Load it for every question.")] = None,
    status: Annotated[str | None, Option(help="active or archived.")] = None,
    said_at: SaidAt = None,
    sources: Annotated[
        list[str] | None, Option("--from", help="The id of a memory that it rests on.")
    ] = None,
    metadata: Annotated[str | None, Option(help="A JSON object.")] = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Store a memory and print its id. On an existing id, the options not given keep their values."""
    if status == "superseded":
        raise PagefaultError("Only a newer version makes a memory superseded. Use `correct`.")
    options = {
        "type": type, "subtype": subtype, "subject": subject, "speaker": speaker, "kind": kind,
        "session_id": session_id, "jurisdiction": jurisdiction, "pinned": pinned, "status": status,
        "expires_at": _expiry(ttl_seconds),
        "metadata": metadata and parse_json(metadata, "--metadata"),
    }  # fmt: skip
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    fresh = {
        "content": _read(text),
        "type": DETAIL,
        "source_timestamp": said_at or datetime.now().astimezone(),
    }
    memory = Memory.from_dict(fresh | given | ({} if id is None else {"id": id}))
    with open_kernel(db, scope, embedder) as kernel:
        store = kernel.store
        with store.transaction():
            if sources:
                given["metadata"] = memory.metadata | {
                    "sources": [store.require(each).id for each in sources]
                }
                memory = replace(memory, metadata=given["metadata"])
            if store.get(memory.id):
                memory = store.correct(memory.id, memory.content, said_at=said_at, **given)
            elif id is None and (same := store.duplicate_of(memory)):
                note("This is already stored.")
                memory = same
            else:
                memory = store.put(memory)
        kernel.add([])  # Embeds it, now that the lock is free.
    report(memory.to_dict(), memory.id, as_json)


@app.command()
def correct(
    id: Id,
    text: Text,
    said_at: SaidAt = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Write a new version of a memory. The old one stays in its history."""
    content = _read(text)
    with open_existing(db, scope, embedder) as kernel:
        memory = kernel.store.correct(id, content, said_at=said_at)
        kernel.add([])
    show_one(memory, as_json)


@app.command()
def get(
    id: Id,
    at: Annotated[datetime | None, Option(help="Show the version that was true then, in local time.")] = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Show the current version of a memory."""
    with open_existing(db, scope) as kernel:
        kernel.store.require(id)
        if not (memory := kernel.store.get(id, at and at.astimezone())):
            raise PagefaultError(f"Memory {id!r} has no version as early as {at}.")
    show_one(memory, as_json)


@app.command("list")
def list_memories(
    type: Level = None,
    kind: Kind = None,
    session_id: SessionId = None,
    jurisdiction: Jurisdiction = None,
    limit: Annotated[int | None, Option(min=0, help="Only the last so many.")] = None,
    with_old: WithOld = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """List memories, raw messages included, in the order in which they were stored."""
    filters = {"type": type, "kind": kind, "session_id": session_id, "jurisdiction": jurisdiction}
    with open_existing(db, scope) as kernel:
        found = kernel.store.memories(superseded=with_old, last=-1 if limit is None else limit, **filters)
    show_all(found, as_json)


@app.command("search")
def search_memories(
    query: Annotated[str, Argument(help="A question, or a few words.")],
    limit: Annotated[int, Option(min=0, help="At most so many.")] = 10,
    with_old: WithOld = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Find memories with the pager's ranking, best first."""
    with open_existing(db, scope, embedder) as kernel:
        show_all(kernel.search(query, limit, superseded=with_old), as_json)


@app.command()
def history(
    id: Id,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Show every version of a memory, oldest first."""
    with open_existing(db, scope) as kernel:
        kernel.store.require(id)
        show_all(kernel.store.history(id), as_json, whole=True)


@app.command()
def audit(
    id: Annotated[str | None, Argument(help="Only this memory's entries.")] = None,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Show the log of changes, oldest first. It holds fingerprints, never text."""
    with open_existing(db, scope) as kernel:
        entries = list(kernel.store.audit.entries(id))
    if as_json:
        print_json([asdict(entry) for entry in entries])
        return
    for entry in entries:
        change = " -> ".join((each or "-")[:8].ljust(8) for each in (entry.old, entry.new))
        print(printable(f"{entry.time[:19]}Z  {entry.action:13}  {change}  {entry.id or ''}"))


for command in (
    memory_erase.delete,
    memory_erase.prune,
    memory_erase.clear_session,
    memory_erase.forget_scope,
):
    app.command()(command)
app.command()(memory_erase.verify)
app.command("import")(memory_transfer.import_path)
app.command()(memory_transfer.index)
app.command()(memory_backup.export)
app.command()(memory_backup.backup)
app.command()(memory_backup.restore)
app.command()(memory_transfer.form)


def _read(text: str) -> str:
    if text != "-":
        return text
    if len(text := sys.stdin.read(2 * MAX_CHARACTERS)) == 2 * MAX_CHARACTERS:  # Room for white space.
        raise PagefaultError(
            f"A memory has at most {MAX_CHARACTERS:,} characters. Import a longer text as a note."
        )
    return trimmed(text)


def _expiry(seconds: float | None) -> datetime | None:
    if seconds is None:
        return None
    if not 0 < seconds < 1e11:
        raise PagefaultError(f"--ttl-seconds must be above 0 and under 3,000 years, not {seconds:g}.")
    return datetime.now(UTC) + timedelta(seconds=seconds)
