"""OpenAI's chat API, so that any chat client gains the memory."""

import time
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse, StreamingResponse

from ..runtime.events import Done, Token
from . import openai_turns
from .bodies import as_openai
from .errors import HttpError
from .openai_schema import Completion
from .openai_turns import Output, is_refusal, storage
from .requests import InScope, server_sent

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])


@router.post("/chat/completions", responses=as_openai("chat completion"))
async def complete(completion: Completion, context: InScope) -> Response:
    """Only the last user message and the reply are stored, and with `pagefault-readonly` nothing is."""
    outputs = await openai_turns.start(completion, context.of_user(completion.person or completion.speaker))
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": completion.model}
    if completion.stream:
        return StreamingResponse(_chunks(completion, head, outputs), media_type="text/event-stream")
    done = await openai_turns.last_of(outputs)
    content = None if done.tool_calls and not done.text else done.text
    message = {"role": "assistant", "content": content, "refusal": None}
    if is_refusal(completion, done):
        message |= {"content": None, "refusal": done.text}
    calls = {"tool_calls": _calls(done)} if done.tool_calls else {}
    choice = {"index": 0, "message": message | calls, "logprobs": None, "finish_reason": done.finish_reason}
    body = {"object": "chat.completion", "choices": [choice], "usage": _usage(done)}
    return JSONResponse(head | body | storage(done))


async def _chunks(
    completion: Completion, head: dict[str, Any], outputs: AsyncIterator[Output]
) -> AsyncIterator[str]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(delta: dict[str, Any], reason: str | None = None) -> str:
        return server_sent(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk({"role": "assistant", "content": ""})
    try:
        while isinstance(output := await anext(outputs), Token):
            yield chunk({"content": output.text})
    except HttpError as error:
        yield server_sent(error.body)
        return
    if is_refusal(completion, output):
        yield chunk({"refusal": output.text})
    for index, call in enumerate(_calls(output)):
        yield chunk({"tool_calls": [{"index": index, **call}]})
    head |= storage(output)
    yield chunk({}, output.finish_reason)
    if completion.stream_options and completion.stream_options.include_usage:
        yield server_sent(head | {"choices": [], "usage": _usage(output)})
    yield "data: [DONE]\n\n"


def _calls(done: Done) -> list[dict[str, Any]]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in done.tool_calls
    ]


def _usage(done: Done) -> dict[str, int]:
    prompt, reply = done.usage.prompt, done.usage.reply
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}
