"""The memory commands that destroy data, and the one that checks a store."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from ..kernel import PagefaultError
from ..kernel.store import Store, backups, erasure, quotes
from .memory_output import counted, one_line, report
from .options import DEFAULT_EMBEDDER, DEFAULT_SCOPE, AsJson, Db, Embedder, Scope, Yes
from .personal import name_adapters
from .stores import open_existing, store_path
from .terminal import confirm_erasing, note

_LISTED = 20


def delete(
    id: Annotated[str, Argument(help="The id of a memory, or of any of its versions.")],
    sources: Annotated[bool, Option("--sources", help="Also the messages that it was formed from.")] = False,
    keep: Annotated[list[str] | None, Option(help="The id of a listed memory that is to stay.")] = None,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Erase a memory, its versions, what was formed from it and the replies that quote it."""
    with open_existing(db, scope) as kernel:
        store = kernel.store
        erasure.finish(store)  # Running a delete again completes it, although its id is gone.
        if not yes:
            listed = erasure.doomed_with(store, id, sources=sources).values()
            doomed = [memory for memory in listed if memory.id not in (keep or ())]
            for memory in doomed:
                note(one_line(memory))
            confirm_erasing(counted(len(doomed)))
        versions = store.history(id)
        erased = erasure.delete(store, id, sources=sources, keep=keep or ())
        ids = [memory.id for memory in erased]
        others = erasure.still_holding(store, *(versions or erased[:1])) if erased else []
        scopes = quotes.scopes_holding(store, versions)
        files, adapters = _name_backups(store, ids), name_adapters(store, ids)
    if others:
        named = " ".join(others[:_LISTED])
        note(f"Still said in {counted(len(others))}, which you can delete too: {named}", "yellow")
    if scopes:
        note(f"The same text is in other scopes: {' '.join(scopes[:_LISTED])}", "yellow")
    result = {"erased": len(erased), "ids": ids, "still_said_in": others}
    elsewhere = {"other_scopes": scopes, "backups": files, "adapters": adapters}
    result |= {place: found for place, found in elsewhere.items() if found}
    report(result, f"Erased {counted(len(erased))}.", as_json)


def prune(
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Erase what has expired and the replies that repeat it, and finish any erasure that was cut short."""
    with open_existing(db, scope) as kernel:
        store = kernel.store
        _erase(store, erasure.expired(store), "expired", partial(erasure.prune, store), yes, as_json)


def clear_session(
    session: Annotated[str | None, Argument(help="A session's id. Default: every session.")] = None,
    session_id: Annotated[
        str | None, Option("--session-id", "--session", help="The same, as an option.")
    ] = None,
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Erase memories of kind `session` and the replies that repeat them. Long-term memories stay."""
    session = session_id if session is None else session
    with open_existing(db, scope) as kernel:
        store = kernel.store
        _erase(
            store,
            erasure.of_session(store, session),
            "session",
            partial(erasure.clear_session, store, session),
            yes,
            as_json,
        )


def forget_scope(
    yes: Yes = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Erase every memory of a scope."""
    with open_existing(db, scope) as kernel:
        store = kernel.store
        _erase(store, erasure.everything(store), "stored", partial(erasure.forget_scope, store), yes, as_json)


def verify(
    reindex: Annotated[bool, Option("--reindex", help="First rebuild the scope's search index.")] = False,
    db: Db = None,
    scope: Scope = DEFAULT_SCOPE,
    embedder: Embedder = DEFAULT_EMBEDDER,
    as_json: AsJson = False,
) -> None:
    """Check a store in all its scopes. With no store, run a self-test on a temporary one."""
    from ..kernel.store import verify as checks

    path = store_path(db)
    if path.exists():
        if reindex:
            with Store(path, scope) as store:
                store.reindex()
        problems = checks.verify(path)
        result: dict[str, object] = {"store": str(path), "problems": problems}
        text = "\n".join(problems) or f"{path} is sound."
    elif db:
        raise PagefaultError(f"There is no store at {path}. Leave out --db to run the self-test.")
    else:
        kept = checks.self_test()
        problems = [promise for promise, held in kept.items() if not held]
        result = {"store": None, "self_test": kept, "problems": problems}
        lines = [f"{'ok' if held else 'FAILED':6}  {promise}" for promise, held in kept.items()]
        text = "\n".join(["There is no store yet, so this is a self-test on a temporary one.", *lines])
    report({"ok": not problems} | result, text, as_json)
    raise Exit(1 if problems else 0)


def _erase(
    store: Store, seqs: list[int], which: str, erase: Callable[[], int], yes: bool, as_json: bool
) -> None:
    if seqs and not yes:
        confirm_erasing(f"{counted(len(seqs), f'{which} memory', f'{which} memories')} of {store.scope}")
    ids = erasure.ids_of(store, seqs)
    erased = erase()
    _name_backups(store, ids)
    name_adapters(store, ids)
    report({"erased": erased}, f"Erased {counted(erased)}.", as_json)


def _name_backups(store: Store, ids: list[str]) -> list[str]:
    if files := [str(path) for path in backups.made_since(store, ids)]:
        note(f"Erasure does not reach these backups, which may hold a copy: {', '.join(files)}", "yellow")
    return files
