"""A request of OpenAI's Responses API, and the chat completion that it comes to."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from openai.types.responses import FunctionTool, ResponseFunctionToolCall, ToolChoiceAllowed
from pydantic import BaseModel, BeforeValidator, Field

from ..kernel.validation import validate
from ..runtime.settings import Name
from .openai_schema import MODEL_NAMES, ChatMessage, Completion, Content, Identified, ToolMode


class InputPart(BaseModel):
    type: Literal["input_text", "output_text", "refusal", "input_image"]
    text: Content = ""
    image_url: str = ""

    def for_chat(self) -> dict[str, Any]:
        if self.type == "input_image":
            return {"type": "image_url", "image_url": {"url": self.image_url}}
        return {"type": "text", "text": self.text}


Parts = Annotated[
    list[InputPart],
    BeforeValidator(
        lambda given: [{"type": "input_text", "text": given}] if isinstance(given, str) else given
    ),
]


class InputMessage(BaseModel):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: Parts


class ItemReference(BaseModel):
    """Stands for a message or a call of an earlier response."""

    type: Literal["item_reference"]
    id: Name


class FunctionOutput(BaseModel):
    type: Literal["function_call_output"]
    call_id: Name
    output: Parts


class Reasoning(BaseModel):
    """Another model's, in a client's history. It is dropped."""

    type: Literal["reasoning"]


def _typed_items(given: Any) -> Any:
    """A string is one message of the user's, and a message or a reference may lack its type."""
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not isinstance(items, list):
        return items
    return [_with_type(item) if isinstance(item, dict) else item for item in items]


def _with_type(item: dict[str, Any]) -> dict[str, Any]:
    implied = "item_reference" if "id" in item and "role" not in item else "message"
    return item | {"type": item.get("type") or implied}


Item = Annotated[
    InputMessage | ResponseFunctionToolCall | FunctionOutput | ItemReference | Reasoning,
    Field(discriminator="type"),
]


class TextOptions(BaseModel):
    format: dict[str, Any] = {"type": "text"}
    verbosity: Name | None = None


class ReasoningOptions(BaseModel):
    effort: Name | None = None


class ResponseRequest(Identified):
    model: Name = Field(examples=list(MODEL_NAMES))
    input: Annotated[list[Item], BeforeValidator(_typed_items)] = Field(description="Or a string.")
    instructions: Content | None = None
    previous_response_id: Name | None = None
    store: bool | None = Field(default=None, description="False: it cannot be a `previous_response_id`.")
    stream: bool | None = None
    max_output_tokens: int | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    tools: list[FunctionTool] | None = None
    tool_choice: ToolMode | FunctionTool | ToolChoiceAllowed | None = None
    parallel_tool_calls: bool | None = None
    metadata: dict[str, str] | None = None
    # Declared so that they can be refused by name.
    background: Any = None
    conversation: Any = None
    prompt: Any = None
    top_logprobs: Any = None

    def completion(self, talk: Sequence[ChatMessage]) -> Completion:
        system = [ChatMessage(role="system", content=self.instructions)] if self.instructions else []
        text = self.text or TextOptions()
        details = {name: value for name, value in text.format.items() if name != "type"}
        schema = {"json_schema": details} if details else {}
        fields = self.model_dump(include={"model", "temperature", "top_p", "parallel_tool_calls"}) | {
            "messages": [*system, *talk],
            "max_tokens": self.max_output_tokens,
            "response_format": {"type": text.format.get("type")} | schema,
            "verbosity": text.verbosity,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "tools": [_tool(each.model_dump()) for each in self.tools or ()],
            "tool_choice": _choice(self.tool_choice),
        }
        return validate(Completion, fields, "The request")


def as_messages(items: Sequence[Item], find: Callable[[str], Item | None]) -> list[ChatMessage]:
    """A reference that `find` no longer knows is left out, or a restart would end every client's chats."""
    resolved = [find(item.id) if isinstance(item, ItemReference) else item for item in items]
    called = {item.call_id for item in resolved if isinstance(item, ResponseFunctionToolCall)}
    messages: list[dict[str, Any]] = []
    for item in resolved:
        if isinstance(item, InputMessage):
            messages.append({"role": item.role, "content": [part.for_chat() for part in item.content]})
        elif isinstance(item, FunctionOutput) and (item.call_id in called or None not in resolved):
            content = [part.for_chat() for part in item.output]
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": content})
        elif isinstance(item, ResponseFunctionToolCall):
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            function = {"name": item.name, "arguments": item.arguments}
            call = {"id": item.call_id, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
    return [validate(ChatMessage, message, "input") for message in messages]


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = {name: tool.get(name) for name in ("name", "description", "parameters", "strict")}
    return {"type": tool.get("type"), "function": function}


def _choice(choice: ToolMode | FunctionTool | ToolChoiceAllowed | None) -> object:
    if isinstance(choice, ToolChoiceAllowed):
        allowed = {"mode": choice.mode, "tools": list(map(_tool, choice.tools))}
        return {"type": "allowed_tools", "allowed_tools": allowed}
    return _tool(choice.model_dump()) if isinstance(choice, FunctionTool) else choice
