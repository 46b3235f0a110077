"""OpenAI's Responses API, over the same turns as its chat API."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse

from ..kernel.store import erasure
from ..runtime.events import Done, Token
from ..runtime.settings import strictest
from . import openai_turns
from .bodies import as_openai
from .errors import HttpError
from .held_responses import HeldResponses, Moment
from .openai_schema import MODEL_NAMES
from .openai_turns import Output
from .requests import Caller, InScope, server_sent
from .responses_schema import ResponseRequest, as_messages

Json = dict[str, Any]

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


@router.post("/responses", responses=as_openai("response"))
async def respond(request: ResponseRequest, context: InScope) -> Response:
    """It stores and recalls as `/chat/completions` does."""
    openai_turns.refuse_any(request, ("background", "conversation", "prompt", "top_logprobs"))
    openai_turns.require_model(request.model)
    context = context.of_user(request.person)
    held: HeldResponses = context.request.app.state.responses
    moment = await run_in_threadpool(_moment, context, request)
    talk = held.talk(request.previous_response_id, moment) if request.previous_response_id else []
    talk += as_messages(request.input, lambda id: held.item(id, moment))
    completion = request.completion(talk)
    outputs = await openai_turns.start(completion, context)
    head = _head(request)

    def conclude(done: Done) -> Json:
        response = _finished(head, done, openai_turns.is_refusal(completion, done))
        if request.store is not False:
            # A mode that was set during the turn held for it too.
            private = moment.private or context.engine.mode_changes != moment.mode_changes
            held.keep(response, talk, replace(moment, private=private))
        return response

    if request.stream:
        return StreamingResponse(_numbered(_events(head, outputs, conclude)), media_type="text/event-stream")
    return JSONResponse(conclude(await openai_turns.last_of(outputs)))


def _moment(context: Caller, request: ResponseRequest) -> Moment:
    changes = context.engine.mode_changes
    private = strictest(context.engine.settings.privacy, MODEL_NAMES[request.model]) != "persistent"
    with context.store() as store:
        return Moment(context.scope, erasure.count(store), changes, private)


def _head(request: ResponseRequest) -> Json:
    echoed = {"model", "instructions", "previous_response_id", "max_output_tokens", "temperature", "top_p"}
    given = request.model_dump(include={*echoed, "tools", "tool_choice"}, by_alias=True)
    return given | {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "metadata": request.metadata or {},
        "tools": given["tools"] or [],
        "tool_choice": given["tool_choice"] or "auto",
        "parallel_tool_calls": request.parallel_tool_calls is not False,
    }


def _finished(head: Json, done: Done, refusal: bool) -> Json:
    reason = _INCOMPLETE.get(done.finish_reason)
    status = "incomplete" if reason else "completed"
    part = {"type": "refusal", "refusal": done.text} if refusal else _text(done.text)
    output = [_message(head, status, [part])] if done.text else []
    for call in done.tool_calls:
        item = {"type": "function_call", "id": f"fc_{uuid4().hex}", "status": "completed"}
        output.append(item | {"call_id": call.id, "name": call.name, "arguments": call.arguments})
    usage = {
        "input_tokens": done.usage.prompt,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": done.usage.reply,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": done.usage.prompt + done.usage.reply,
    }
    details = reason and {"reason": reason}
    ending = {"status": status, "incomplete_details": details, "output": output, "usage": usage}
    return head | ending | openai_turns.storage(done)


def _message(head: Json, status: str, content: list[Json]) -> Json:
    id = head["id"].replace("resp_", "msg_")
    return {"type": "message", "id": id, "role": "assistant", "status": status, "content": content}


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


async def _events(
    head: Json, outputs: AsyncIterator[Output], conclude: Callable[[Done], Json]
) -> AsyncIterator[tuple[str, Json]]:
    yield "created", {"response": head}
    yield "in_progress", {"response": head}
    message, opened = _message(head, "in_progress", []), False
    place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
    try:
        while isinstance(output := await anext(outputs), Token):
            if not opened:
                opened = True
                yield "output_item.added", {"output_index": 0, "item": message}
                yield "content_part.added", place | {"part": _text("")}
            yield "output_text.delta", place | {"delta": output.text, "logprobs": []}
    except HttpError as error:
        failure = {"code": "server_error", "message": str(error)}
        yield "failed", {"response": head | {"status": "failed", "error": failure}}
        return
    response = conclude(output)
    for index, item in enumerate(response["output"]):
        for event in _item_events(item, index, opened=opened and item["type"] == "message"):
            yield event
    yield response["status"], {"response": response}


def _item_events(item: Json, index: int, *, opened: bool) -> Iterator[tuple[str, Json]]:
    """What is left to say of a finished item."""
    place = {"item_id": item["id"], "output_index": index}
    if item["type"] == "function_call":
        yield "output_item.added", {"output_index": index, "item": item | {"arguments": ""}}
        yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
        yield "function_call_arguments.done", place | {"name": item["name"], "arguments": item["arguments"]}
    else:
        place, (part,) = place | {"content_index": 0}, item["content"]
        if not opened:
            yield "output_item.added", {"output_index": index, "item": item | {"content": []}}
            yield "content_part.added", place | {"part": part}
        yield f"{part['type']}.done", place | {name: part[name] for name in part.keys() - {"type"}}
        yield "content_part.done", place | {"part": part}
    yield "output_item.done", {"output_index": index, "item": item}


async def _numbered(events: AsyncIterator[tuple[str, Json]]) -> AsyncIterator[str]:
    numbers = count()
    async for name, fields in events:
        kind = f"response.{name}"
        yield server_sent({"type": kind, "sequence_number": next(numbers), **fields}, kind)
