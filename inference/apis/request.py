"""What goes to an API, and what comes back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...kernel.loop import ToolCall

# Added to the limit of a model whose thinking cannot be turned off, since thinking counts against it.
THINKING_TOKENS = 16_000

Json = dict[str, Any]


@dataclass(frozen=True)
class ApiRequest:
    messages: list[Json]
    max_tokens: int
    options: Mapping[str, Any]  # See `options.py`.
    image: tuple[str, str] | None = None  # Its media type and its base64. It goes with the user's message.

    @property
    def question_at(self) -> int:
        """Tool calls and their results may follow it."""
        return max(at for at, message in enumerate(self.messages) if message["role"] == "user")

    @property
    def schema(self) -> Json:
        """That of its `response_format`, in which OpenAI lets it be left out."""
        return dict(self.options["response_format"]["json_schema"].get("schema") or {"type": "object"})

    def with_part(self, part: Json) -> list[Json]:
        """The messages, with one more part before the text of the question."""
        messages, at = list(self.messages), self.question_at
        messages[at] = messages[at] | {"content": [part, {"type": "text", "text": messages[at]["content"]}]}
        return messages


@dataclass(frozen=True)
class Stopped:
    reason: str  # In the vendor's words.


def send_easing(
    send: Callable[[Json], Any], body: Json, refusal: type[Exception], ease: Callable[[Json, str], Json]
) -> Any:
    """Which settings a model takes changes with each release, and only its server knows.

    So after a refusal, `ease` gives the body without what the complaint names, until nothing is left to give.
    """
    while True:
        try:
            return send(body)
        except refusal as error:
            if (eased := ease(body, f"{error} {getattr(error, 'body', '')}".lower())) == body:
                raise
            body = eased


def without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


Chunks = Iterator[str | ToolCall | Stopped]  # Text is empty while the model thinks.
