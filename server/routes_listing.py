"""Memories as plain lists, a page at a time, and the counter that says when a list is stale."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from ..kernel.store.rows import CURRENT, VISIBLE, among
from . import bodies
from .bodies import returns
from .requests import InScope
from .routes_memory import OWN, Limit
from .wire import records

router = APIRouter(prefix="/v1", tags=["Memory"])


@router.get("/memory/list", responses=returns(bodies.Listed))
def list_memories(
    context: InScope,
    q: Annotated[str, Query(max_length=2000, description="Its last word may be unfinished.")] = "",
    limit: Limit = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, Any]:
    """The last stored first. With `q`, only those that hold all its words, old versions included."""
    if q and context.engine.settings.privacy == "incognito":
        return {"memories": [], "total": 0}
    with context.store() as store:
        wanted = f"seq {among('matches')}" if q else f"{CURRENT} AND {OWN}"
        rows, matches = f"FROM memories WHERE {VISIBLE} AND {wanted}", store.index.containing(q)
        (total,) = store.execute(f"SELECT count(*) {rows}", matches=matches).fetchone()
        page = f"seq IN (SELECT seq {rows} ORDER BY seq DESC LIMIT {limit} OFFSET {offset})"
        return {"memories": records(store.select(page, "seq DESC", matches=matches)), "total": total}


@router.get("/memory/revision", responses=returns(bodies.Revision))
def revision(context: InScope) -> dict[str, int]:
    """A number that changes whenever any program adds, corrects or erases a memory of the scope."""
    with context.store() as store:
        return {"revision": sum(store.changes())}
