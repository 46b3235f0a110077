"""OpenAI's chat API, so that any chat client gains the memory."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal
from uuid import uuid4

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..kernel.prompt import Message
from .requests import EVENT_STREAM, InScope, server_sent
from .resent import is_chore
from .settings import Name, Privacy
from .turns import MAX_CHARACTERS, ClientChat, Event, Refused, TurnRequest

MODEL_NAMES: dict[str, Privacy] = {"pagefault": "persistent", "pagefault-readonly": "paused"}

Content = Annotated[str, Field(max_length=10 * MAX_CHARACTERS)]

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


class ImageUrl(BaseModel):
    url: str = Field(min_length=1)


class Part(BaseModel):
    type: Literal["text", "image_url", "refusal"]
    text: Content = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content | list[Part] | None = None

    @property
    def text(self) -> str:
        parts = self.content
        return ("\n".join(part.text for part in parts) if isinstance(parts, list) else parts or "").strip()

    @property
    def images(self) -> list[str]:
        parts = self.content if isinstance(self.content, list) else []
        return [part.image_url.url for part in parts if part.image_url]


class StreamOptions(BaseModel):
    include_usage: bool = False


class Completion(BaseModel):
    """Other fields, such as `temperature` and `tools`, are accepted and ignored."""

    model: Name = Field(examples=list(MODEL_NAMES))
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(
        default=None, description="Below 1, which some clients send, means the default."
    )
    max_completion_tokens: int | None = None
    n: Literal[1] | None = None


@router.post("/chat/completions", responses=EVENT_STREAM)
async def complete(completion: Completion, context: InScope) -> Response:
    """Only the last user message and the reply are stored, and with `pagefault-readonly` nothing is."""
    events = await context.start_turn(*_read(completion))
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": completion.model}
    # Until the first token, a failure can still be an HTTP error, which clients show best.
    first = await _next_output(events)
    if completion.stream:
        usage = bool(completion.stream_options and completion.stream_options.include_usage)
        return StreamingResponse(_chunks(head, first, events, usage), media_type="text/event-stream")
    event = first
    while event["type"] != "done":
        event = await _next_output(events)
    message = {"role": "assistant", "content": event["text"]}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(event)}
    return JSONResponse(head | {"object": "chat.completion", "choices": [choice], "usage": _usage(event)})


def _read(completion: Completion) -> tuple[TurnRequest, ClientChat]:
    if completion.model not in MODEL_NAMES:
        raise Refused(404, f"The models here are {' and '.join(MODEL_NAMES)}.")
    system = [each for each in completion.messages if each.role in ("system", "developer")]
    talk = [each for each in completion.messages if each.role not in ("system", "developer")]
    if not talk or talk[-1].role != "user" or not (talk[-1].text or talk[-1].images):
        raise Refused(400, "The last message must be the user's, and must not be empty.")
    *earlier, last = talk
    if len(last.text) > MAX_CHARACTERS or len(last.images) > 1:
        raise Refused(400, f"A message may have at most {MAX_CHARACTERS:,} characters and one image.")

    instructions = "\n\n".join(each.text for each in system)
    history = [
        Message(role=m.role, content=m.text) for m in earlier if m.text and m.role in ("user", "assistant")
    ]
    limit = completion.max_completion_tokens or completion.max_tokens or 0
    turn = TurnRequest(
        text=last.text or "[image]",
        image=next(iter(last.images), None),
        privacy=MODEL_NAMES[completion.model],
        max_tokens=min(limit, 100_000) if limit > 0 else None,
    )
    # A system message after the talk is a client's way to ask for something of its own.
    orders = completion.messages[-1].text if completion.messages[-1] is not last else last.text
    return turn, ClientChat(instructions, history, is_chore(instructions, orders))


async def _next_output(events: AsyncIterator[Event]) -> Event:
    """The next `token`, or `done`."""
    while (event := await anext(events))["type"] not in ("token", "done"):
        if event["type"] == "error":
            raise Refused(event["status"], event["message"])
        if event["type"] == "cancelled":
            raise Refused(400, "The turn was cancelled.")  # Not 409, on which clients would try again.
    return event


async def _chunks(
    head: dict[str, Any], event: Event, events: AsyncIterator[Event], with_usage: bool
) -> AsyncIterator[str]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(delta: dict[str, str], reason: str | None = None) -> str:
        return server_sent(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk({"role": "assistant", "content": ""})
    try:
        while event["type"] == "token":
            yield chunk({"content": event["text"]})
            event = await _next_output(events)
    except Refused as error:
        yield server_sent({"error": {"message": str(error), "type": "server_error"}})
        return
    yield chunk({}, _finish_reason(event))
    if with_usage:
        yield server_sent(head | {"choices": [], "usage": _usage(event)})
    yield "data: [DONE]\n\n"


def _finish_reason(done: Event) -> str:
    return "length" if done["usage"]["cut"] else "stop"


def _usage(done: Event) -> dict[str, int]:
    prompt, reply = done["usage"]["prompt"], done["usage"]["reply"]
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}
