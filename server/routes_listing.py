"""Memories as lists, a page at a time, and the counters that say when a list is stale."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query

from ..kernel import PagefaultError
from ..kernel.paging.packing import pins_left_out
from ..kernel.store import Store, erasure, listing
from ..runtime.models import choose, profile_for
from . import bodies
from .bodies import returns
from .requests import Caller, InScope
from .wire import records

_SEARCH_PATIENCE = 2.0  # Seconds to wait for the embedder, which may be loading, before going by keywords.

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]

router = APIRouter(prefix="/v1", tags=["Memory"])


@router.get("/memory/search", responses=returns(bodies.Ranked))
def search(
    q: Annotated[str, Query(min_length=1, max_length=2000)], context: InScope, limit: Limit = 30
) -> dict[str, Any]:
    """Best first, by meaning if the embedder is free."""
    engine = context.engine
    if engine.settings.privacy == "incognito":
        return {"memories": [], "by": "nothing", "why": "Search is off in incognito."}
    why = "The embedder is busy or still loading. Try again shortly."
    if not engine.source.embedder:
        why = "The daemon runs with no embedder."
    elif future := engine.call_if_idle(lambda worker: worker.search(context.scope, q, limit)):
        with suppress(TimeoutError):
            memories, by_meaning = future.result(_SEARCH_PATIENCE)
            by, why_not = ("meaning", None) if by_meaning else ("keywords", "The embedder failed.")
            return {"memories": records(memories), "by": by, "why": why_not}
    with engine.source.keyword_kernel(context.scope) as kernel:
        return {"memories": records(kernel.search(q, limit)), "by": "keywords", "why": why}


@router.get("/memory/list", responses=returns(bodies.Listed))
def list_memories(
    context: InScope,
    q: Annotated[str, Query(max_length=2000, description="Its last word may be unfinished.")] = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> dict[str, Any]:
    """The last stored first. With `q`, only those that hold all its words, old versions included."""
    if q and context.engine.settings.privacy == "incognito":
        return {"memories": [], "total": 0}
    with context.store() as store:
        page, total = (
            listing.matching(store, q, limit, offset) if q else listing.everything(store, limit, offset)
        )
    return {"memories": records(page), "total": total}


@router.get("/memory/browse", responses=returns(bodies.Browsed))
def browse(
    context: InScope,
    topic: Annotated[str | None, Query(description="Empty for the memories that have none.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> dict[str, Any]:
    """What is always loaded, the topics, and the details and summaries of one or all, newest first."""
    with context.store() as store:
        return {
            "topics": [{"topic": name, "count": count} for name, count in listing.topics(store).items()],
            "counts": listing.counts(store),
            **_pins(context, store),
            "memories": records(listing.facts(store, topic, limit, offset)),
        }


@router.get("/memory/pins", responses=returns(bodies.Pins))
def pins(context: InScope) -> dict[str, Any]:
    """What is loaded with every question, and which of that does not fit."""
    with context.store() as store:
        return _pins(context, store)


@router.get("/digest", responses=returns(bodies.Digest))
def digest(
    context: InScope, days: Annotated[float, Query(gt=0, le=36_500)] = 7, limit: Limit = 50
) -> dict[str, Any]:
    """What was learned lately, newest first: new facts, changed ones, and summaries."""
    since = datetime.now(UTC) - timedelta(days=days)
    with context.store() as store:
        found = listing.digest(store, since, limit)
    return {"since": since.isoformat()} | {name: records(memories) for name, memories in found.items()}


@router.get("/memory/revision", responses=returns(bodies.Revision))
def revision(context: InScope) -> dict[str, int]:
    """Numbers that change when any program changes the scope."""
    with context.store() as store:
        return {"revision": sum(store.changes()), "erasures": erasure.count(store)}


def _pins(context: Caller, store: Store) -> dict[str, Any]:
    engine, left_out = context.engine, []
    with suppress(PagefaultError):  # The status says what is wrong with the selected model.
        limits = profile_for(choose(engine.settings.model, engine.settings.adapter)).limits
        left_out = [memory.id for memory in pins_left_out(store, limits.tokens, engine.count_tokens)]
    return {"identity": records(list(store.pinned().values())), "left_out": left_out}
