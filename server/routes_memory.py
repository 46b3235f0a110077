"""The store's operations. None of them waits for a generation."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from ..data_prep import imports
from ..data_prep.imports.files import Progress
from ..data_prep.imports.times import AmbiguousDate
from ..kernel import Memory, PagefaultError
from ..kernel.memory import DETAIL, IDENTITY, MESSAGE
from ..kernel.store import Store, erasure
from ..kernel.store.database import explained
from ..kernel.store.export import export
from ..kernel.store.tunes import trained_on_erased
from ..runtime.errors import QueueFull
from ..runtime.settings import Name, Strict
from ..runtime.turns import Text
from . import bodies, routes_offers
from .bodies import returns
from .errors import HttpError
from .requests import InScope
from .routes_turns import require
from .wire import records

MAX_IMPORT_BYTES = 1_000_000_000
_CHUNK_BYTES = 1 << 20

router = APIRouter(prefix="/v1", tags=["Memory"])
router.include_router(routes_offers.router)


class NewMemory(Strict):
    content: Text
    id: Name | None = Field(default=None, description="If it exists, this writes a new version.")
    type: Name = DETAIL
    subtype: Name | None = None
    subject: Name | None = None
    speaker: Name | None = None
    session_id: Name | None = None
    source: Name | None = None
    source_timestamp: Name | None = Field(
        default=None, description="When it was said, in ISO form. Null: now."
    )
    expires_at: Name | None = None
    kind: Literal["session", "long_term"] = "long_term"
    jurisdiction: Name | None = None
    pinned: bool = False
    confidence: float = Field(default=1.0, ge=0, le=1)
    metadata: dict[str, Any] = Field(default_factory=dict)


class Correction(Strict):
    id: Name
    text: Text
    replaces: str | None = Field(default=None, description="If the memory no longer says this, it gets 409.")


class Deletion(Strict):
    id: Name
    sources: bool = Field(default=False, description="Also the messages that it was formed from.")
    dry_run: bool = Field(default=False, description="Only list what would go.")
    keep: list[Name] = Field(default=[], description="The ids of those on that list which stay.")


class Pinning(Strict):
    id: Name
    pinned: bool = True


class SessionToClear(Strict):
    session_id: Name | None = Field(default=None, description="Null: every session.")


class ScopeToForget(Strict):
    confirm: Name = Field(description="The scope's name.")


@router.get("/memory/get", responses=returns(bodies.Inspected))
def get(id: Name, context: InScope) -> dict[str, Any]:
    """A memory's current version, all its versions, and the messages that they were formed from."""
    with context.store() as store:
        memory, history = require(store, id), store.history(id)
        sources = store.seqs(source for each in history for source in each.metadata.get("sources", ()))
        return {
            "memory": memory.to_dict(),
            "history": records(history),
            "sources": records(list(store.fetch(sorted(sources.values())).values())),
        }


@router.post("/memory/put", responses=returns(Memory))
def put(new: NewMemory, context: InScope) -> dict[str, Any]:
    """Store a memory. The same one sent twice without an id is stored once."""
    said = {"source_timestamp": datetime.now().astimezone()}
    memory = Memory.from_dict(said | new.model_dump(exclude_none=True))
    with context.writable_store() as store, store.transaction():
        if store.get(memory.id):
            given = new.model_dump(exclude_unset=True, exclude={"id", "content", "source_timestamp"})
            return store.correct(memory.id, memory.content, said_at=new.source_timestamp, **given).to_dict()
        return ((None if new.id else store.duplicate_of(memory)) or store.put(memory)).to_dict()


@router.post("/memory/correct", responses=returns(Memory))
def correct(correction: Correction, context: InScope) -> dict[str, Any]:
    """Write a new version. The old one stays in the history. A message keeps its time, and is formed anew."""
    with context.writable_store() as store, store.transaction():
        old = require(store, correction.id)
        if correction.replaces not in (None, old.content):
            raise HttpError(409, "This memory has been changed in the meantime.", code="changed")
        said_at = (
            (old.said_at or old.timestamp) if old.type == MESSAGE and old.content != correction.text else None
        )
        new = store.correct(old.id, correction.text, said_at=said_at)
    engine = context.engine
    if engine.settings.forming and old.type == MESSAGE and old.source_role != "assistant":
        with suppress(QueueFull):  # The next turn forms it then.
            engine.call(lambda worker: worker.form_again(context.scope, engine.settings))
    return new.to_dict()


@router.post("/memory/pin", responses=returns(Memory))
def pin(which: Pinning, context: InScope) -> dict[str, Any]:
    """Load a memory with every question, or stop that. An identity memory then becomes a detail."""
    with context.writable_store() as store, store.transaction():
        memory = require(store, which.id)
        if memory.type == IDENTITY and not which.pinned:
            store.correct(memory.id, memory.content, type=DETAIL)
        store.pin(memory.id, which.pinned)
        return store.require(memory.id).to_dict()


@router.post("/memory/delete", responses=returns(bodies.Deleted))
def delete(deletion: Deletion, context: InScope) -> dict[str, Any]:
    """Erase a memory, its versions, what was formed from it and the replies that quote it."""
    with context.store() as store:
        erasure.finish(store)  # Sending a delete again completes it, although its id is gone.
        memory = require(store, deletion.id)
        if deletion.dry_run:
            doomed = erasure.doomed_with(store, deletion.id, sources=deletion.sources)
            return {"would_erase": records(list(doomed.values()))}
        versions = store.history(deletion.id)
        erased = erasure.delete(store, deletion.id, sources=deletion.sources, keep=set(deletion.keep))
        others = [id for id in erasure.still_holding(store, memory, *versions) if id not in deletion.keep]
        ids = [each.id for each in erased]
        adapters = [each.number for each in trained_on_erased(store, ids)]
    result = {"erased": len(erased), "ids": ids, "still_said_in": others}
    return result | ({"adapters": adapters} if adapters else {})


@router.post("/memory/prune", responses=returns(bodies.Erased))
def prune(context: InScope) -> dict[str, int]:
    """Erase what has expired."""
    with context.store() as store:
        return {"erased": erasure.prune(store)}


@router.post("/memory/clear-session", responses=returns(bodies.Erased))
def clear_session(which: SessionToClear, context: InScope) -> dict[str, int]:
    """Erase memories of kind `session`. Long-term memories stay."""
    with context.store() as store:
        return {"erased": erasure.clear_session(store, which.session_id)}


@router.post("/memory/forget-scope", responses=returns(bodies.Erased))
def forget_scope(which: ScopeToForget, context: InScope) -> dict[str, int]:
    """Erase every memory of the scope."""
    if which.confirm != context.scope:
        raise HttpError(409, f"Nothing was erased. To forget this scope, set confirm to {context.scope!r}.")
    with context.store() as store:
        return {"erased": erasure.forget_scope(store)}


@router.get("/memory/audit", responses=returns(bodies.Audit))
def audit(context: InScope, id: Name | None = None) -> StreamingResponse:
    """The log of changes, oldest first. It holds no content."""
    with context.store() as store:
        entries = (
            f"{',' if at else ''}{json.dumps(vars(each))}" for at, each in enumerate(store.audit.entries(id))
        )
        return _spooled(store, chain(['{"entries":['], entries, ["]}"]))


@router.get("/memory/export", response_class=StreamingResponse, response_description="A JSON file.")
def export_scope(context: InScope) -> StreamingResponse:
    """Every version of every memory, and the audit log, as a file that import restores."""
    with context.store() as store:
        response = _spooled(store, export(store))
    response.headers["content-disposition"] = 'attachment; filename="pagefault-export.json"'
    return response


def _spooled(store: Store, pieces: Iterable[str]) -> StreamingResponse:
    """JSON of any size, through a file with no name, so that a slow download holds up no erasure."""
    with explained(store.path):
        file = TemporaryFile(dir=store.path and store.path.parent)  # noqa: SIM115 (`chunks` closes it)
        size = sum(file.write(piece.encode()) for piece in pieces)
        file.seek(0)

    def chunks() -> Iterator[bytes]:
        with file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    return StreamingResponse(chunks(), media_type="application/json", headers={"content-length": str(size)})


FileName = Annotated[str, Query(pattern=r"^[^/\x00]*[^/\x00.]$", max_length=255)]
_FILE = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post(
    "/memory/import",
    responses=returns(bodies.Imported),
    max_body_size=MAX_IMPORT_BYTES,
    openapi_extra={"requestBody": _FILE},
)
async def import_file(
    context: InScope,
    date_order: imports.DateOrder | None = None,
    name: FileName = "upload",
    modified: Annotated[
        float | None, Query(ge=0, le=2**32, description="In Unix seconds. It dates a note. Null: now.")
    ] = None,
    with_erased: Annotated[bool, Query(description="Also text that was erased from this scope.")] = False,
) -> dict[str, Any]:
    """The body is the file itself, in any format of `memory import`. A note needs its file's `name`."""
    under_way = context.request.app.state.imports

    def progress(stage: str) -> Progress:
        return lambda done, total: under_way.update({context.scope: (stage, min(done / total, 1))})

    def load(path: Path) -> imports.Report:
        with context.writable_store() as store:
            surveyed = imports.survey(path, date_order, progress("checking"), uploaded=True)
            return imports.load(surveyed, store, progress("storing"), with_erased=with_erased)

    with TemporaryDirectory() as folder:
        path = Path(folder, name)
        try:
            with path.open("wb") as file:
                async for chunk in context.request.stream():
                    file.write(chunk)
            if modified is not None:
                os.utime(path, (modified, modified))
            report = await run_in_threadpool(load, path)
        except PagefaultError as error:
            message = str(error).replace(str(path), "The file")
            if isinstance(error.__cause__, AmbiguousDate):
                raise HttpError(400, message, "date_order", "ambiguous_date") from None
            error.args = (message,)
            raise
        finally:
            under_way.pop(context.scope, None)
    counts = {name: getattr(report, name) for name in ("added", "known", "updated", "left_out", "skipped")}
    return counts | {"erased_before": report.skipped[imports.ERASED.reason]}


@router.get("/memory/import", responses=returns(bodies.ImportProgress))
def import_progress(context: InScope) -> dict[str, Any]:
    """The `stage` of the scope's import, `checking` or `storing`, and the `share` of it that is done."""
    stage, share = context.request.app.state.imports.get(context.scope, (None, None))
    return {"stage": stage, "share": share}
