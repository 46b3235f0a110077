"""Anthropic's Messages API."""

import json
from typing import Any

import anthropic

from ...kernel.loop import ToolCall
from ..endpoints import Endpoint
from .request import THINKING_TOKENS, ApiRequest, Chunks, Json, Stopped

_AS_THEY_ARE = ("temperature", "top_p", "top_k")
_CHOICES = {"auto": "auto", "required": "any", "none": "none"}


def stream(endpoint: Endpoint, client: Any, request: ApiRequest) -> Chunks:
    calls: dict[int, list[str]] = {}  # The id, the name, and the pieces of the arguments.
    with endpoint.explained(anthropic), _create(endpoint, client, request) as events:
        for event in events:
            if event.type == "content_block_start" and event.content_block.type == "tool_use":
                calls[event.index] = [event.content_block.id, event.content_block.name]
            elif event.type == "content_block_delta":
                if event.delta.type == "input_json_delta":
                    calls[event.index].append(event.delta.partial_json)
                yield event.delta.text if event.delta.type == "text_delta" else ""
            elif event.type == "message_delta" and event.delta.stop_reason:
                yield Stopped(event.delta.stop_reason)
    for id, name, *arguments in calls.values():
        yield ToolCall(id, name, "".join(arguments) or "{}")


def _create(endpoint: Endpoint, client: Any, request: ApiRequest) -> Any:
    messages = request.messages
    if request.image:
        source = {"type": "base64", "media_type": request.image[0], "data": request.image[1]}
        messages = request.with_part({"type": "image", "source": source})
    system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
    fields = {
        "model": endpoint.model,
        "system": system or anthropic.omit,
        "messages": [_message(each) for each in messages if each["role"] != "system"],
        "stream": True,
        "extra_body": _options(request),
    }
    try:
        return client.messages.create(**fields, max_tokens=request.max_tokens, thinking={"type": "disabled"})
    except anthropic.BadRequestError as error:
        if "thinking" not in str(error).lower():
            raise
        return client.messages.create(**fields, max_tokens=request.max_tokens + THINKING_TOKENS)


def _message(message: Json) -> Json:
    """The API joins messages of one role, so each result of a tool can be one."""
    text = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        return {"role": "user", "content": [result]}
    if not (calls := message.get("tool_calls")):
        return message
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    for call in calls:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"] or "{}")
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": "assistant", "content": blocks}


def _options(request: ApiRequest) -> Json:
    options = request.options
    body = {name: options[name] for name in _AS_THEY_ARE if name in options}
    if "stop" in options:
        body["stop_sequences"] = options["stop"]
    if "response_format" in options:
        schema = options["response_format"]["json_schema"]["schema"]
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if "reasoning_effort" in options:
        body.setdefault("output_config", {})["effort"] = options["reasoning_effort"]
    if "tools" in options:
        body["tools"] = [_tool(each["function"]) for each in options["tools"]]
        choice = options.get("tool_choice", "auto")
        body["tool_choice"] = (
            {"type": _CHOICES[choice]}
            if isinstance(choice, str)
            else {"type": "tool", "name": choice["function"]["name"]}
        )
        if choice != "none" and "parallel_tool_calls" in options:
            body["tool_choice"]["disable_parallel_tool_use"] = not options["parallel_tool_calls"]
    return body


def _tool(function: Json) -> Json:
    given = {name: function[name] for name in ("name", "description", "strict") if function.get(name)}
    return given | {"input_schema": function.get("parameters") or {"type": "object"}}
