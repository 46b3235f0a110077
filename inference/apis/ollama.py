"""Ollama's own API. The one that it has for OpenAI's clients cannot set the size of the context."""

import json
from typing import Any
from uuid import uuid4

import openai

from ...kernel.loop import ToolCall
from ...kernel.window import estimate_tokens
from ..endpoints import Endpoint, RemoteError
from .request import THINKING_TOKENS, ApiRequest, Chunks, Json, Stopped, send_easing

_SMALLEST_CONTEXT, _LARGEST_KEPT = 8192, 32_768
_IN_OPTIONS = (
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty"),
)
_THINK: dict[str, str | bool] = {"none": False, "minimal": "low", "xhigh": "high"}  # OpenAI's words.
# What to try when a model or an older Ollama refuses a level.
_LOWER: dict[str | bool, str | bool] = {"max": "high", "high": True, "medium": True, "low": True, True: False}
_contexts: dict[tuple[str, str], int] = {}  # The largest so far, since each change loads the model again.


def stream(endpoint: Endpoint, client: Any, request: ApiRequest) -> Chunks:
    url = f"{endpoint.url.removesuffix('/v1')}/api/chat"
    # OpenAI's client brings the retries, the time-outs and the errors. The reply is JSON Lines.
    raw = {"cast_to": object, "stream": True, "stream_cls": openai.Stream[object]}

    def send(think: Json) -> Any:
        return client.post(url, body=_body(endpoint, request, think["think"]), **raw)

    think = {"think": _level(endpoint, request)}
    with endpoint.explained(openai), send_easing(send, think, openai.BadRequestError, _eased) as reply:
        for chunk in map(json.loads, filter(None, reply.response.iter_lines())):
            if "error" in chunk:
                raise RemoteError(f"{endpoint.name}: the reply broke off: {chunk['error']:.400}")
            message = chunk.get("message", {})
            yield message.get("content", "")
            for call in message.get("tool_calls", ()):
                name, arguments = call["function"]["name"], json.dumps(call["function"]["arguments"])
                yield ToolCall(call.get("id") or f"call_{uuid4().hex}", name, arguments)
            if chunk.get("done"):
                yield Stopped(chunk.get("done_reason", "stop"))


def _level(endpoint: Endpoint, request: ApiRequest) -> str | bool:
    effort = request.options.get("reasoning_effort", "none")
    # gpt-oss cannot stop thinking, and takes only a level.
    return _THINK.get(effort, effort) or ("gpt-oss" in endpoint.model and "low")


def _eased(body: Json, complaint: str) -> Json:
    return {"think": _LOWER.get(body["think"], body["think"])} if "think" in complaint else body


def _body(endpoint: Endpoint, request: ApiRequest, think: str | bool) -> Json:
    options = request.options
    limit = request.max_tokens + (THINKING_TOKENS if think else 0)
    body: Json = {"model": endpoint.model, "messages": _messages(request), "think": think}
    if "tools" in options and options.get("tool_choice") != "none":
        body["tools"] = options["tools"]
    if format := options.get("response_format"):
        body["format"] = request.schema if format["type"] == "json_schema" else "json"

    prompt = json.dumps([request.messages, body.get("tools")], ensure_ascii=False)
    needed = 1 << (estimate_tokens(prompt) + limit).bit_length()
    key = (endpoint.url, endpoint.model)
    context = max(needed, _contexts.get(key, _SMALLEST_CONTEXT))
    _contexts[key] = min(context, _LARGEST_KEPT)
    sampling = {"temperature": 0} | {name: options[name] for name in _IN_OPTIONS if name in options}
    # Unless told not to, Ollama silently drops what does not fit.
    return body | {"truncate": False, "options": sampling | {"num_predict": limit, "num_ctx": context}}


def _messages(request: ApiRequest) -> list[Json]:
    messages, names = [], {}
    for each in request.messages:
        message = {"role": each["role"], "content": each["content"]}
        for call in each.get("tool_calls", ()):
            name = names[call["id"]] = call["function"]["name"]
            function = {"name": name, "arguments": json.loads(call["function"]["arguments"] or "{}")}
            message.setdefault("tool_calls", []).append({"id": call["id"], "function": function})
        if each["role"] == "tool":
            message |= {
                "tool_call_id": each["tool_call_id"],
                "tool_name": names.get(each["tool_call_id"], ""),
            }
        messages.append(message)
    if request.image:
        messages[request.question_at]["images"] = [request.image[1]]
    return messages
