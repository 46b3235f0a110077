"""Anthropic's Messages API."""

import json
from typing import Any

import anthropic

from ...kernel.loop import ToolCall
from ..endpoints import Endpoint
from .request import THINKING_TOKENS, ApiRequest, Chunks, Json, Stopped, send_easing, without

_SAMPLING = ("temperature", "top_p", "top_k")
_EFFORTS = {"none": "low", "minimal": "low"}  # OpenAI's levels that Claude lacks.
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

    def send(body: Json) -> Any:
        return client.messages.create(
            model=endpoint.model,
            system=system or anthropic.omit,
            messages=[_message(each) for each in messages if each["role"] != "system"],
            max_tokens=request.max_tokens + (0 if "thinking" in body else THINKING_TOKENS),
            stream=True,
            extra_body=body,
        )

    body = _options(request) | {"thinking": {"type": "disabled"}}
    return send_easing(send, body, anthropic.BadRequestError, _eased)


def _eased(body: Json, complaint: str) -> Json:
    """Newer models take no sampling settings and must think. Older ones know fewer levels of effort."""
    if any(name in body and name in complaint for name in _SAMPLING):
        return without(body, *_SAMPLING)
    if "thinking" in body and "thinking" in complaint:
        return without(body, "thinking")
    if "effort" in (output := body.get("output_config", {})) and "effort" in complaint:
        highest = output["effort"] in ("xhigh", "max")
        output = output | {"effort": "high"} if highest else without(output, "effort")
        return without(body, "output_config") | ({"output_config": output} if output else {})
    return body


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
    body = {name: options[name] for name in _SAMPLING if name in options}
    if "stop" in options:
        body["stop_sequences"] = options["stop"]
    if "response_format" in options:
        body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    if effort := options.get("reasoning_effort"):
        body.setdefault("output_config", {})["effort"] = _EFFORTS.get(effort, effort)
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
