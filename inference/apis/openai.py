"""OpenAI's chat completions, which most other servers speak too."""

from collections import defaultdict
from typing import Any
from uuid import uuid4

import openai

from ...kernel.loop import ToolCall
from ..endpoints import Endpoint
from .request import THINKING_TOKENS, ApiRequest, Chunks, Json, Stopped, send_easing, without


def stream(endpoint: Endpoint, client: Any, request: ApiRequest) -> Chunks:
    calls: dict[int, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    refused = False
    with endpoint.explained(openai), _create(endpoint, client, request) as chunks:
        for choice in (choice for chunk in chunks for choice in chunk.choices or ()):
            if delta := choice.delta:
                refused = refused or bool(delta.refusal)
                yield delta.content or delta.refusal or ""
                for part in delta.tool_calls or ():
                    call = calls[len(calls) if part.index is None else part.index]
                    call["id"] = part.id or call["id"]
                    if part.function:
                        call["name"] = part.function.name or call["name"]
                        call["arguments"] += part.function.arguments or ""
            if choice.finish_reason:
                yield Stopped("refusal" if refused else choice.finish_reason)
    for call in calls.values():
        yield ToolCall(call["id"] or f"call_{uuid4().hex}", call["name"], call["arguments"] or "{}")


def _create(endpoint: Endpoint, client: Any, request: ApiRequest) -> Any:
    messages = request.messages
    if request.image:
        url = "data:{};base64,{}".format(*request.image)
        messages = request.with_part({"type": "image_url", "image_url": {"url": url}})
    # OpenAI's newer models refuse the old name of the limit, and some other servers know only that one.
    limit = "max_completion_tokens" if endpoint.kind == "openai" else "max_tokens"

    def send(body: Json) -> Any:
        room = 0 if "temperature" in body else THINKING_TOKENS  # Only reasoning models take none.
        body = body | {limit: request.max_tokens + room}
        return client.chat.completions.create(
            model=endpoint.model, messages=messages, stream=True, extra_body=body
        )

    return send_easing(send, {"temperature": 0, **request.options}, openai.BadRequestError, _eased)


def _eased(body: Json, complaint: str) -> Json:
    refused = "temperature" in complaint or "top_p" in complaint
    return without(body, "temperature", "top_p") if refused else body
