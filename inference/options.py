"""What a client may ask of a model, by the names of OpenAI's chat API, and which model can do what."""

from collections.abc import Mapping
from typing import Any

from ..kernel import PagefaultError
from .endpoints import is_remote

Options = Mapping[str, Any]

_LOCAL = {"temperature", "top_p", "stop", "seed"}
_TOOLS = {"tools", "tool_choice"}
_PENALTIES = {"frequency_penalty", "presence_penalty", "repeat_penalty"}
_REMOTE = {"temperature", "top_p", "top_k", "stop", "response_format", "reasoning_effort", *_TOOLS}
# Any other server is sent them all, and refuses for itself.
_SUPPORTED = {
    "claude": {*_REMOTE, "parallel_tool_calls"},
    "ollama": {*_REMOTE, *_PENALTIES, "seed", "min_p"},
}


class Unsupported(PagefaultError):
    def __init__(self, model: str, option: str, detail: str = "") -> None:
        super().__init__(f"{model} does not support `{option}`{detail}. Leave it out, or switch models.")
        self.option = option


def check_options(model: str, options: Options) -> None:
    """Refuse by name what this model would otherwise ignore."""
    vendor = model.partition(":")[0]
    supported = _SUPPORTED.get(vendor, options.keys()) if is_remote(model) else _LOCAL
    for name in options:
        if name not in supported:
            raise Unsupported(model, name)
    if vendor == "claude" and options.get("response_format", {}).get("type") == "json_object":
        raise Unsupported(model, "response_format", " without a schema")
    if vendor == "ollama" and options.get("tool_choice", "auto") not in ("auto", "none"):
        raise Unsupported(model, "tool_choice", " that forces a call")
