"""Adding to the kernel's prompt what a client of the OpenAI API sent: history, documents and tool results."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..inference.endpoints import PromptTooLong
from ..kernel import Model, Profile, Reply
from ..kernel.loop import Finish
from ..kernel.profile import profile_of
from ..kernel.prompt import Message
from ..kernel.protocol import defuse
from ..kernel.window import estimate_tokens
from .errors import NothingToAdd
from .turns import BegunReply, ClientChat

_USE_TOOLS = "If one of your tools can find or do what is asked, call it."


@dataclass(frozen=True)
class ClientModel:
    model: Model
    client: ClientChat
    question: str
    history_tokens: int

    @property
    def profile(self) -> Profile:
        return profile_of(self.model)

    def reply(self, messages: Sequence[Message]) -> Reply:
        history = self._fitting(self.client.history)
        reply = self.model.reply(self._prompt(messages, history))

        def pieces() -> Iterator[str]:
            nonlocal history, reply
            while True:
                try:
                    yield from _noting_gap(reply.pieces, begun := self.client.begun)
                    if begun and begun.gap is None and not reply.finish().tool_calls:
                        raise NothingToAdd
                    return
                except PromptTooLong:  # Only the server knows the size of its context.
                    if not history:
                        raise
                    history = _from_a_question(history[len(history) // 2 + 1 :])
                    reply = self.model.reply(self._prompt(messages, history))

        def finish() -> Finish:
            return reply.finish()

        return Reply(pieces(), reply.fault_probability, finish)

    def _fitting(self, history: Sequence[Message]) -> Sequence[Message]:
        count, room, start = self.profile.count_tokens or estimate_tokens, self.history_tokens, len(history)
        for message in reversed(history):
            calls = message.get("tool_calls")
            if (room := room - count(message["content"] + (json.dumps(calls) if calls else ""))) < 0:
                break
            start -= 1
        return _from_a_question(history[start:])

    def _prompt(self, messages: Sequence[Message], history: Sequence[Message]) -> list[Message]:
        """Where not even one exchange fits, the kernel's excerpt of the last stays."""
        system, *recent, last = messages
        own = [_USE_TOOLS if "tools" in self.client.options else "", self.client.instructions]
        system = Message(role="system", content="\n\n".join(filter(None, [system["content"], *own])))
        if self.client.wrapped:
            before, _, after = last["content"].rpartition(defuse(self.question))
            last = Message(role="user", content=before + defuse(self.client.wrapped) + after)
        talk = [*(map(_defused, history) if history else recent), last]
        return alternating([system, *talk, *map(_defused, _since_question(self.client))])


def whole_chat(client: ClientChat, question: str) -> list[Message]:
    """The prompt for a client's own request, with nothing of ours in it."""
    system = [Message(role="system", content=client.instructions)] if client.instructions else []
    asked = Message(role="user", content=client.wrapped or question)
    return alternating([*system, *client.history, asked, *_since_question(client)])


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Some chat templates refuse two messages in a row from one side."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] != "tool" and "tool_calls" not in merged[-1]:
            text = f"{merged.pop()['content']}\n\n{message['content']}".strip()
            message = message | {"content": text}
        merged.append(message)
    return merged


def _since_question(client: ClientChat) -> list[Message]:
    begun = [Message(role="assistant", content=client.begun.text)] if client.begun else []
    return [*client.tool_messages, *begun]


def _noting_gap(pieces: Iterable[str], begun: BegunReply | None) -> Iterator[str]:
    gap = ""
    for piece in pieces:
        if begun and begun.gap is None:
            gap += piece.removesuffix(piece.lstrip())
            begun.gap = gap if piece.strip() else None
        yield piece


def _from_a_question(history: Sequence[Message]) -> Sequence[Message]:
    """A tool's result without its call would be refused."""
    return history[next((at for at, each in enumerate(history) if each["role"] == "user"), len(history)) :]


def _defused(message: Message) -> Message:
    return message | {"content": defuse(message["content"])}
