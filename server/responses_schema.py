"""A request of OpenAI's Responses API, and the chat completion that it comes to."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ..kernel.validation import validate
from ..runtime.settings import Name
from .openai_schema import MODEL_NAMES, ChatMessage, Completion, Content, Function, Identified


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


class FunctionCall(BaseModel):
    type: Literal["function_call"]
    call_id: Name
    name: Name
    arguments: Content


class FunctionOutput(BaseModel):
    type: Literal["function_call_output"]
    call_id: Name
    output: Parts


class Reasoning(BaseModel):
    """Another model's, in a client's history. It is dropped."""

    type: Literal["reasoning"]


def _typed_items(given: Any) -> Any:
    """A string is one message of the user's, and an item without a type is a message."""
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    if not isinstance(items, list):
        return items
    return [{"type": "message"} | item if isinstance(item, dict) else item for item in items]


Item = Annotated[InputMessage | FunctionCall | FunctionOutput | Reasoning, Field(discriminator="type")]


class FunctionTool(Function):
    type: Literal["function"]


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
    tool_choice: Literal["none", "auto", "required"] | FunctionTool | None = None
    parallel_tool_calls: bool | None = None
    metadata: dict[str, str] | None = None
    # Declared so that they can be refused by name.
    background: Any = None
    conversation: Any = None
    prompt: Any = None
    top_logprobs: Any = None

    def completion(self, talk: Sequence[ChatMessage]) -> Completion:
        system = [ChatMessage(role="system", content=self.instructions)] if self.instructions else []
        text, choice = self.text or TextOptions(), self.tool_choice
        schema = {name: value for name, value in text.format.items() if name != "type"}
        fields = self.model_dump(include={"model", "temperature", "top_p", "parallel_tool_calls"}) | {
            "messages": [*system, *talk],
            "max_tokens": self.max_output_tokens,
            "response_format": {"type": text.format.get("type"), "json_schema": schema or None},
            "verbosity": text.verbosity,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "tools": list(map(_tool, self.tools or ())),
            "tool_choice": _tool(choice) if isinstance(choice, FunctionTool) else choice,
        }
        return validate(Completion, fields, "The request")


def as_messages(items: Sequence[Item]) -> list[ChatMessage]:
    messages: list[dict[str, Any]] = []
    for item in items:
        if isinstance(item, InputMessage):
            messages.append({"role": item.role, "content": [part.for_chat() for part in item.content]})
        elif isinstance(item, FunctionOutput):
            content = [part.for_chat() for part in item.output]
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": content})
        elif isinstance(item, FunctionCall):
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            call = {"id": item.call_id, "function": {"name": item.name, "arguments": item.arguments}}
            messages[-1].setdefault("tool_calls", []).append(call)
    return [validate(ChatMessage, message, "input") for message in messages]


def _tool(tool: FunctionTool) -> dict[str, Any]:
    return {"type": "function", "function": tool.model_dump(exclude={"type"})}
