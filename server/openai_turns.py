"""From a request in OpenAI's words to a turn, and the part of its events that such a client can use."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic import BaseModel

from ..kernel.prompt import Message
from ..runtime.events import Cancelled, Done, Event, Failed, Faulted, Handled, Token
from ..runtime.templates import is_task, unwrap
from ..runtime.turns import MAX_CHARACTERS, BegunReply, ClientChat, TurnRequest
from .errors import HttpError
from .openai_schema import MODEL_NAMES, AllowedChoice, ChatMessage, Completion, ModelOptions
from .requests import Caller

Output = Token | Done

_SYSTEM = ("system", "developer")
_CALL: dict[str, Any] = {"id": True, "type": True, "function": {"name", "arguments"}}
_UNSUPPORTED = ("logprobs", "top_logprobs", "audio", "functions", "prediction", "web_search_options")
# Front ends send these whether or not anyone chose them, and they ask for nothing.
_NEUTRAL = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repeat_penalty": 1,
    "min_p": 0,
    "top_k": 0,
    "logit_bias": {},
    "stop": [],
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "response_format": {"type": "text"},
}


async def start(completion: Completion, context: Caller) -> AsyncIterator[Output]:
    """It returns with the first token: until then a failure can be an HTTP error, which clients show best."""
    turn, client = _read(completion)
    events = await context.start_turn(turn, client)
    outputs = _outputs(events, whole="response_format" in client.options)
    outputs = _continuing(client.begun, outputs) if client.begun else outputs
    first = await anext(outputs)

    async def all_outputs() -> AsyncIterator[Output]:
        yield first
        async for output in outputs:
            yield output

    return all_outputs()


async def last_of(outputs: AsyncIterator[Output]) -> Done:
    while not isinstance(output := await anext(outputs), Done):
        pass
    return output


def is_refusal(completion: Completion, done: Done) -> bool:
    """Where JSON is expected, a refusal has a field of its own."""
    return done.refused and "response_format" in _options(completion)


def storage(done: Done) -> dict[str, Any]:
    """A field of our own, for the end of a response."""
    return {"pagefault": {"stored": done.stored, "reason": done.not_stored}}


def require_model(name: str) -> None:
    if name not in MODEL_NAMES:
        raise HttpError(404, f"The models here are {' and '.join(MODEL_NAMES)}.", "model", "model_not_found")


def refuse_any(request: BaseModel, names: Sequence[str]) -> None:
    for name in names:
        if getattr(request, name) not in (None, False, []):
            raise HttpError(400, f"pagefault does not support `{name}`.", name, "unsupported_parameter")


def _read(completion: Completion) -> tuple[TurnRequest, ClientChat]:
    require_model(completion.model)
    refuse_any(completion, _UNSUPPORTED)
    messages, ordered = _with_order_last([each for each in completion.messages if not _is_blank_reply(each)])
    instructions = "\n\n".join(each.text for each in messages if each.role in _SYSTEM)
    talk = [each for each in messages if each.role not in _SYSTEM]
    at = max((at for at, each in enumerate(talk) if each.role == "user"), default=None)
    if at is None or not (talk[at].text or talk[at].images):
        raise HttpError(400, "The chat needs a message of the user's that is not empty.", "messages")
    begun = BegunReply(talk.pop().text) if talk[-1].role == "assistant" and not talk[-1].tool_calls else None
    if talk[-1].tool_calls or talk[-1].role == "function":
        raise HttpError(400, "A tool call must be followed by its result, as a `tool` message.", "messages")

    said, tool_messages = talk[at], _messages(talk[at + 1 :])
    text = said.text or "[image]"
    own, task = unwrap(text), ordered or is_task(instructions, text, alone=at == 0)
    question = text[:MAX_CHARACTERS] if task else own.question
    if len(question) > MAX_CHARACTERS or len(said.images) > 1:
        problem = f"A message may have at most {MAX_CHARACTERS:,} characters and one image."
        raise HttpError(400, problem, "messages")

    limit, options = completion.max_completion_tokens or completion.max_tokens or 0, _options(completion)
    open_ended = not begun and "response_format" not in options  # Or a notice of ours would spoil the reply.
    turn = TurnRequest(
        text=question,
        image=next(iter(said.images), None),
        privacy=MODEL_NAMES[completion.model],
        max_tokens=min(limit, 100_000) if limit > 0 else None,
    )
    return turn, ClientChat(
        instructions,
        _messages(talk[:at], said.name),
        task,
        wrapped=text if text != question else "",
        tool_messages=tool_messages,
        options=options,
        typed=own.typed and not tool_messages and (open_ended or question.startswith("/")),
        begun=begun,
    )


def _with_order_last(messages: list[ChatMessage]) -> tuple[list[ChatMessage], bool]:
    """A last system message is the request itself if no one else awaits a reply, or if it is a known task."""
    roles = [each.role for each in messages if each.role not in _SYSTEM]
    if messages and (last := messages[-1]).role in _SYSTEM:
        unasked = roles[-1:] in ([], ["assistant"])
        if unasked or is_task("", last.text, alone=False):
            return [*messages[:-1], ChatMessage(role="user", content=last.text)], True
    return messages, False


def _is_blank_reply(message: ChatMessage) -> bool:
    """Some front ends send the placeholder that they are about to fill."""
    return message.role == "assistant" and not (message.text or message.tool_calls)


def _messages(talk: Sequence[ChatMessage], speaker: str | None = None) -> list[Message]:
    """What someone other than `speaker` said begins with their name, since few models see that field."""
    messages = []
    for each in talk:
        message: dict[str, Any] = {"role": each.role, "content": each.text}
        if each.role == "assistant" and each.tool_calls:
            calls = [call.model_dump(include=_CALL) for call in each.tool_calls]
            messages.append(message | {"tool_calls": calls})
        elif each.role == "tool" and each.tool_call_id:
            messages.append(message | {"tool_call_id": each.tool_call_id})
        elif each.role in ("user", "assistant") and (each.text or each.images):
            name = f"{each.name}: " if each.role == "user" and each.name not in (None, "", speaker) else ""
            messages.append(message | {"content": name + (each.text or "[image]")})
    return cast(list[Message], messages)


def _options(completion: Completion) -> dict[str, Any]:
    options = completion.model_dump(include=set(ModelOptions.model_fields), exclude_none=True, by_alias=True)
    if isinstance(choice := completion.tool_choice, AllowedChoice):  # Few servers know it, but all know this.
        allowed = {each.function.name for each in choice.allowed_tools.tools}
        options["tools"] = [each for each in options.get("tools", ()) if each["function"]["name"] in allowed]
        options["tool_choice"] = choice.allowed_tools.mode
    if "stop" in options:
        stops = options["stop"]
        options["stop"] = list(filter(None, [stops] if isinstance(stops, str) else stops))
    called = any(each.tool_calls for each in completion.messages)  # Then some APIs want them declared.
    if not options.get("tools") or (options.get("tool_choice") == "none" and not called):
        options = {name: value for name, value in options.items() if "tool" not in name}
    return {name: value for name, value in options.items() if value != _NEUTRAL.get(name)}


async def _outputs(events: AsyncIterator[Event], *, whole: bool) -> AsyncIterator[Output]:
    """These clients cannot take back what came before a fault. So JSON is sent `whole`, at the end."""
    spoke = False
    async for event in events:
        match event:
            case Failed(message, error):
                raise HttpError.of(error, message)
            case Cancelled():
                raise HttpError(400, "The turn was cancelled.")  # Not 409, on which clients would try again.
            case Token() if not whole:
                spoke = True
                yield event
            case Faulted() | Handled() if spoke:
                spoke = False
                yield Token("\n\n")
            case Done():
                if whole and event.text and not event.refused:
                    yield Token(event.text)
                yield event


async def _continuing(begun: BegunReply, outputs: AsyncIterator[Output]) -> AsyncIterator[Output]:
    """A client joins this to what it has, so the space between them must come too."""
    first = True
    async for output in outputs:
        gap = begun.gap if begun.gap and (first or isinstance(output, Done)) else ""
        first = False
        yield replace(output, text=gap + output.text)
