"""Remembering a model's replies, so that an evaluation resumes and never repeats its work.

A reply is filed under its exact prompt. Any change of data, pager or window size that alters a prompt
therefore asks the model again, and any change that does not costs nothing.
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from ..kernel import Model, Reply
from ..kernel.files import home
from ..kernel.prompt import Message

T = TypeVar("T")

BATCH_TOKENS = 5_000  # An 8B's cache of them takes 0.7 GB, and a batch holds up to four such copies.


class _Saved(NamedTuple):
    text: str
    probability: float | None
    seconds: float
    faulted: bool = False  # By the threshold.


class _Unanswered(Exception):
    """It carries a `SavedReplies`, and the prompt that it has no reply to yet."""


class SavedReplies:
    """A `Model` that loads the real one only when it meets a new prompt.

    A threshold only picks between a prompt's answer and its fault, so all thresholds share one `identity`.
    """

    def __init__(self, identity: object, load: Callable[[], Model], threshold: float | None = None) -> None:
        """With an `identity` of None nothing is written, since erasure does not reach these files."""
        self._load, self._threshold = cache(load), threshold
        self._path = None if identity is None else home() / "cache" / "replies" / f"{digest(identity)}.jsonl"
        self._saved: dict[str, list[_Saved]] = defaultdict(list)
        self.computed = 0
        for line in self._path.read_text().splitlines() if self._path and self._path.exists() else []:
            with suppress(TypeError, ValueError):  # A line torn by a kill is computed again.
                key, *fields = json.loads(line)
                self._saved[key].append(_Saved(*fields))

    def reply(self, messages: Sequence[Message]) -> Reply:
        return together([lambda: Recalling(self).reply(messages)])[0]

    def recall(self, messages: Sequence[Message]) -> _Saved:
        """For a task of `together`, which computes what is missing and runs the task again."""
        for saved in self._saved[digest(messages)]:
            if saved.faulted == self._faults(saved.probability):
                return saved
        raise _Unanswered(self, messages)

    def compute(self, prompts: Sequence[Sequence[Message]]) -> None:
        model, started = self._load(), time.monotonic()
        at_once = getattr(model, "replies", None)
        batched = at_once(prompts) if callable(at_once) else None
        share = (time.monotonic() - started) / len(prompts)
        for place, messages in enumerate(prompts):
            started = time.monotonic() - share
            reply = batched[place] if batched else model.reply(messages)
            text, probability = "".join(reply.pieces), reply.fault_probability
            saved = _Saved(text, probability, time.monotonic() - started, self._faults(probability))
            self._saved[key := digest(messages)].append(saved)
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a") as file:
                    file.write("\n" + json.dumps([key, *saved]))
            self.computed += 1

    def _faults(self, probability: float | None) -> bool:
        return self._threshold is not None and probability is not None and probability >= self._threshold


@dataclass
class Recalling:
    """A `Model` for one task of `together`. A reply counts for the seconds that it first took."""

    saved: SavedReplies
    seconds: float = 0.0

    def reply(self, messages: Sequence[Message]) -> Reply:
        saved = self.saved.recall(messages)
        self.seconds += saved.seconds
        return Reply([saved.text], saved.probability)


def together(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run each task until it needs a new reply, compute all of those as a batch, and run the tasks again.

    So the one loop serves a batch, unchanged. A task must be safe to repeat.
    """
    results: dict[int, T] = {}
    batch: list[int] = []
    while len(results) < len(tasks):
        needs: dict[int, tuple[SavedReplies, Sequence[Message]]] = {}
        for place in batch or [place for place in range(len(tasks)) if place not in results]:
            try:
                results[place] = tasks[place]()
            except _Unanswered as need:
                needs[place] = need.args
        # A batch runs to its end before the next begins, while the model still holds its caches.
        batch = list(needs)[: len(batch) or _batch_size([messages for _, messages in needs.values()])]
        wanted: dict[SavedReplies, dict[str, Sequence[Message]]] = defaultdict(dict)
        for saved, messages in map(needs.__getitem__, batch):
            wanted[saved][digest(messages)] = messages
        for saved, prompts in wanted.items():
            saved.compute(list(prompts.values()))
    return [results[place] for place in range(len(tasks))]


def _batch_size(prompts: Sequence[Sequence[Message]]) -> int:
    longest = max((sum(len(message["content"]) for message in prompt) for prompt in prompts), default=0)
    return max(1, 4 * BATCH_TOKENS // max(longest, 1))  # A token is about four characters.


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]
