"""A local model in a child process, for work that runs unattended.

Metal ends the whole process when memory runs out or its watchdog fires, and nothing can catch that.
"""

import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from ..kernel import PagefaultError, Reply
from ..kernel.prompt import Message
from .generation import LocalModel

_ATTEMPTS = 3


class _Child:
    def __init__(self) -> None:
        self._pipe: Connection | None = None

    def ask(self, request: object) -> Any:
        """It raises EOFError or OSError if the child died. The next call starts another."""
        pipe, self._pipe = self._pipe or _start(), None
        pipe.send(request)
        answer, self._pipe = pipe.recv(), pipe
        if isinstance(answer, str):
            raise PagefaultError(answer)
        return answer


@dataclass(frozen=True)
class IsolatedModel:
    child: _Child
    source: tuple[str, Path | None, int]
    threshold: float | None = None
    max_tokens: int = LocalModel.max_tokens

    @classmethod
    def open(cls, model: str, adapter: Path | None, *, bits: int) -> "IsolatedModel":
        return cls(_Child(), (model, adapter, bits))

    def reply(self, messages: Sequence[Message]) -> Reply:
        return self.replies([messages])[0]

    def replies(self, prompts: Sequence[Sequence[Message]]) -> list[Reply]:
        """After a crash they are asked one at a time, which takes the least memory."""
        for _ in range(_ATTEMPTS):
            with suppress(EOFError, ConnectionError):
                written = self.child.ask((self.source, self.threshold, self.max_tokens, prompts))
                return [Reply([text], probability) for text, probability in written]
            if len(prompts) > 1:
                return [self.reply(messages) for messages in prompts]
        raise PagefaultError(f"The model crashed {_ATTEMPTS} times on one prompt. The same command goes on.")


def _start() -> Connection:
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()], process_group=0)

    def end() -> None:
        process.kill()
        process.wait()

    weakref.finalize(ours, end)
    return ours


def _serve(pipe: Connection) -> None:
    load = cache(lambda name, adapter, bits: LocalModel.open(name, adapter, bits=bits))
    with suppress(EOFError, ConnectionError):
        while True:
            source, threshold, max_tokens, prompts = pipe.recv()
            try:
                replies = replace(load(*source), threshold=threshold, max_tokens=max_tokens).replies(prompts)
                pipe.send([("".join(reply.pieces), reply.fault_probability) for reply in replies])
            except PagefaultError as error:
                pipe.send(str(error))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
