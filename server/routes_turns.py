"""Taking turns, and reading them back."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from ..kernel import Memory
from ..kernel.store import Store, listing, prompts
from ..runtime.events import Event
from ..runtime.media import find_image
from ..runtime.settings import Name, Strict
from ..runtime.turns import TurnRequest
from . import bodies
from .bodies import returns
from .errors import HttpError
from .requests import EVENT_STREAM, InScope, TheEngine, server_sent
from .wire import encode, records

router = APIRouter(prefix="/v1", tags=["Turns"])


class Cancel(Strict):
    id: Name | None = None


class Confirmation(Strict):
    call: Name
    allow: bool


@router.post("/turn", response_class=StreamingResponse, responses=EVENT_STREAM)
async def take_turn(
    turn: TurnRequest,
    context: InScope,
    detached: Annotated[bool, Query(description="The turn goes on if the connection drops.")] = False,
) -> StreamingResponse:
    """Events: `start`, then `token`, `fault`, `reload` and others, then `done`, `cancelled` or `error`."""
    return _streamed(await context.start_turn(turn, detached=detached))


@router.get("/turn/events", response_class=StreamingResponse, responses=EVENT_STREAM)
async def follow_turn(id: Name, context: InScope) -> StreamingResponse:
    """The events of a detached turn that is still under way, from its start."""
    return _streamed(context.follow_turn(id))


@router.post("/turn/cancel", responses=returns(bodies.Cancellation))
def cancel_turn(engine: TheEngine, which: Cancel | None = None) -> dict[str, int]:
    """Cancel the turn whose `start` event gave this id or, without one, every turn."""
    return {"cancelled": engine.cancel(which.id if which else None)}


@router.post("/turn/confirm", responses=returns(bodies.Allowed))
def confirm_call(engine: TheEngine, answer: Confirmation) -> dict[str, bool]:
    """Allow or deny the tool call that a `confirm` event asked about."""
    engine.confirm(answer.call, answer.allow)
    return {"allow": answer.allow}


@router.get("/turn/trace", responses=returns(bodies.ReplyTrace))
def trace_turn(id: Name, context: InScope) -> dict[str, Any]:
    """What was loaded for a stored reply, as those memories stand now. Erased ones are left out.

    The exact `prompts`, `limits` and `threshold` are kept for the last 100 replies, until an erasure.
    """
    with context.store() as store:
        reply = require(store, id)
        try:
            given = prompts.of(store, reply.id) or dict.fromkeys(("prompts", "limits", "threshold"))
            return _trace(store, reply) | given
        except (AttributeError, LookupError, TypeError, ValueError):  # Metadata can be anyone's.
            raise HttpError(404, "Nothing was recorded about how this memory came about.") from None


@router.get("/timeline", responses=returns(bodies.Timeline))
def timeline(
    context: InScope,
    before: Annotated[str | None, Query(pattern=r"^-?[0-9.e+-]{1,30}_[0-9]{1,18}$")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> dict[str, Any]:
    """The last messages, oldest first. Pass `next` as `before` for the page before them."""
    with context.store() as store:
        page, cursor = listing.timeline(store, before, limit)
    return {"messages": records(page), "next": cursor}


@router.get(
    "/media/{file}",
    response_class=Response,
    responses={200: {"description": "The image.", "content": {"image/*": {}}}},
)
def media(file: str, context: InScope) -> Response:
    """The image that a message names in `metadata.image`."""
    with context.store() as store:
        if image := find_image(store, file):
            return Response(image.data, media_type=image.media_type)
    raise HttpError(404, "There is no such image.")


def require(store: Store, id: str) -> Memory:
    if memory := store.get(id):
        return memory
    raise HttpError(404, f"There is no memory {id!r} in scope {store.scope}.")


def _streamed(events: AsyncIterator[Event]) -> StreamingResponse:
    encoded = (encode(event) async for event in events)
    lines = (server_sent(event, event["type"]) async for event in encoded)
    return StreamingResponse(lines, media_type="text/event-stream")


def _trace(store: Store, reply: Memory) -> dict[str, Any]:
    *ids, question_id = reply.metadata["loaded"]
    trace, remaining, question = reply.metadata["trace"], iter(ids), store.get(question_id)
    topics = iter(question.metadata.get("topics", ()) if question else ())

    def take(count: int | None) -> list[dict[str, Any]]:
        return records(list(store.fetch(store.seqs(islice(remaining, count)).values()).values()))

    return {
        "memories": take(trace["paged"]),
        "faults": [{"topic": next(topics, ""), "memories": take(count)} for count in trace["reloaded"]],
        "recent": take(None),
    }
