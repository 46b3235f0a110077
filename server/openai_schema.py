"""A request of OpenAI's chat API. Its parts are the `openai` package's, where we accept what OpenAI does."""

from typing import Annotated, Any, Literal

from openai.types.chat import ChatCompletionFunctionTool, ChatCompletionMessageFunctionToolCall
from openai.types.shared import ResponseFormatJSONObject, ResponseFormatJSONSchema, ResponseFormatText
from pydantic import BaseModel, ConfigDict, Field

from ..runtime.settings import Name, Privacy
from ..runtime.turns import MAX_CHARACTERS

MODEL_NAMES: dict[str, Privacy] = {"pagefault": "persistent", "pagefault-readonly": "paused"}

Content = Annotated[str, Field(max_length=10 * MAX_CHARACTERS)]
Stop = Annotated[str, Field(max_length=1000)]
ToolMode = Literal["none", "auto", "required"]


class ImageUrl(BaseModel):
    url: str = Field(min_length=1)


class Part(BaseModel):
    type: Literal["text", "image_url", "refusal"]
    text: Content = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content | list[Part] | None = None
    name: str | None = Field(default=None, description="On the last user message, it stands in for `user`.")
    tool_calls: list[ChatCompletionMessageFunctionToolCall] | None = None
    tool_call_id: Name | None = None

    @property
    def text(self) -> str:
        parts = self.content
        return ("\n".join(part.text for part in parts) if isinstance(parts, list) else parts or "").strip()

    @property
    def images(self) -> list[str]:
        parts = self.content if isinstance(self.content, list) else []
        return [part.image_url.url for part in parts if part.image_url]


class AllowedTools(BaseModel):
    mode: Literal["auto", "required"]
    tools: list[ChatCompletionFunctionTool]


class AllowedChoice(BaseModel):
    type: Literal["allowed_tools"]
    allowed_tools: AllowedTools


class StreamOptions(BaseModel):
    include_usage: bool = False


class Account(BaseModel):
    """How Open WebUI names a user to a pipeline."""

    id: str


class Identified(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    user: str | Account | None = Field(default=None, description="Each user has a memory of their own.")
    safety_identifier: str | None = Field(default=None, description="Stands in for `user`.")

    @property
    def person(self) -> str | None:
        return (self.user.id if isinstance(self.user, Account) else self.user) or self.safety_identifier


class ModelOptions(BaseModel):
    """These go to the model. One that it does not support is refused."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = None
    min_p: float | None = None
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=32)] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repeat_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    reasoning_effort: Name | None = None
    verbosity: Name | None = None
    response_format: ResponseFormatText | ResponseFormatJSONObject | ResponseFormatJSONSchema | None = Field(
        default=None, discriminator="type"
    )
    tools: list[ChatCompletionFunctionTool] | None = None
    tool_choice: ToolMode | ChatCompletionFunctionTool | AllowedChoice | None = None
    parallel_tool_calls: bool | None = None


class Completion(ModelOptions, Identified):
    model: Name = Field(examples=list(MODEL_NAMES))
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(
        default=None, description="Below 1, which some clients send, means the default."
    )
    max_completion_tokens: int | None = None
    n: Literal[1] | None = None
    modalities: list[Literal["text"]] | None = None
    # Declared so that they can be refused by name.
    logprobs: Any = None
    top_logprobs: Any = None
    audio: Any = None
    functions: Any = None
    prediction: Any = None
    web_search_options: Any = None

    @property
    def speaker(self) -> str | None:
        """The name on the last message of a user."""
        return next((each.name for each in reversed(self.messages) if each.role == "user"), None)
