"""Remembering a model's replies, so that an evaluation resumes and never repeats its work.

A reply is filed under its exact prompt. Any change of data, pager or window size that alters a prompt
therefore asks the model again, and any change that does not costs nothing.
"""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from ..kernel import Model, Reply
from ..kernel.files import home
from ..kernel.prompt import Message


class SavedReplies:
    """A `Model` that loads the real one only when it meets a new prompt."""

    def __init__(self, identity: object, load: Callable[[], Model]) -> None:
        self._load = cache(load)
        self._path = home() / "cache" / "replies" / f"{digest(identity)}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._saved: dict[str, tuple[str, float | None, float]] = {}
        self.computed, self.seconds = 0, 0.0  # A saved reply counts for the seconds that it first took.
        for line in self._path.read_text().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A line torn by a kill is computed again.
                key, text, probability, seconds = json.loads(line)
                self._saved[key] = text, probability, seconds

    def reply(self, messages: Sequence[Message]) -> Reply:
        key = digest(messages)
        if key not in self._saved:
            model, started = self._load(), time.monotonic()
            reply = model.reply(messages)
            self._saved[key] = "".join(reply.pieces), reply.fault_probability, time.monotonic() - started
            with self._path.open("a") as file:
                file.write("\n" + json.dumps([key, *self._saved[key]]))
            self.computed += 1
        text, probability, seconds = self._saved[key]
        self.seconds += seconds
        return Reply([text], probability)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]
