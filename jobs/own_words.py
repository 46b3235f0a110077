"""Replacing written answers by the base model's own, where those are right.

Taught short written answers, a capable model stops working things out. Taught its own words, it learns
only what it lacked: when to fault, and which memory holds.
"""

import json
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..data_prep.conversation import Question
from ..evaluation.models import CachedModel
from ..evaluation.replies import Recalling, SavedReplies, together
from ..evaluation.scoring import grade
from ..inference.chat_format import ChatFormat
from ..kernel.files import read_text, write_text
from ..kernel.profile import NEVER_FAULT
from ..kernel.prompt import Message
from ..kernel.protocol import screen
from ..training.examples import OPEN
from .progress import Note, Progress, Report, silent

Example = dict[str, Any]  # A row of a prepared file.

_TOKENS = 64
_LONGEST_ANSWER = 44  # Tokens. What a model adds past its working is mostly made up.
_VALIDATION_SHARE = 0.1
# Said only while sampling. Untuned, a model pads an answer, talks of "the memories provided", and takes the
# instructions to forbid all that it knows.
_ANSWERING = "(Reply in one short sentence, after any working. Do not mention the memories.)"
_ASSISTING = "(Reply to that as any helpful assistant would, from your own knowledge.)"


@dataclass
class _Sampler:
    model: SavedReplies
    count_tokens: Callable[[str], int]
    seconds: float = 0.0  # That the replies first took, so that a resumed job stops at the same window.
    targets: Counter[str] = field(default_factory=Counter)

    def window(self, rows: Sequence[Example]) -> list[Example]:
        sampled = together([partial(self._sample, row) for row in rows])
        self.seconds += sum(seconds for _, _, seconds in sampled)
        self.targets.update(origin for _, origin, _ in sampled if origin)
        return [row for row, _, _ in sampled if row["messages"][-1]["content"]]

    def _sample(self, row: Example) -> tuple[Example, str | None, float]:
        """The row with its target, where that came from, and how long it took."""
        model, prompt = Recalling(self.model), row["messages"]

        def say(messages: Sequence[Message], manner: str) -> str:
            *earlier, last = messages
            asked = Message(role=last["role"], content=f"{last['content']}\n\n{manner}")
            return "".join(screen(model.reply([*earlier, asked]).pieces))

        def ending_in(reply: str) -> Example:
            return row | {"messages": [*prompt, Message(role="assistant", content=reply)]}

        if prompt[-1]["role"] == "user":
            reply = say(prompt, _ASSISTING)
            marks = {"kind": "open", "cut": self.count_tokens(reply) >= _TOKENS - 2}
            return ending_in("" if _talks_of_memories(reply) else reply) | marks, "open", model.seconds
        if "question" not in row:
            return row, None, 0.0
        prompt, question = prompt[:-1], Question.from_dict(row["question"])
        for origin, messages in (("own", prompt), ("helped", row["evidence"])):
            reply = say(messages, _ANSWERING)
            is_plain = self.count_tokens(reply) <= _LONGEST_ANSWER and not _talks_of_memories(reply)
            if is_plain and grade(reply, question) == "right":
                return ending_in(reply), origin, model.seconds
        return row, "written", model.seconds


def _talks_of_memories(reply: str) -> bool:
    """Or recites them, as the prompt has them."""
    return any(sign in reply.lower() for sign in ("memor", "user:"))


def use_own_words(data: Path, base: CachedModel, seconds: float, report: Report = silent) -> float:
    """Rewrite the prepared files, with the windows that `seconds` suffice for. Return the time taken."""
    sampler = _Sampler(base.at(NEVER_FAULT, _TOKENS), ChatFormat(base.model).count_tokens)
    unanswered, kept = _windows(data / OPEN), []
    for name, until in (("train", seconds * (1 - _VALIDATION_SHARE)), ("valid", seconds)):
        windows, rows = _windows(path := data / f"{name}.jsonl"), []
        for done, window in enumerate(random.Random(0).sample(list(windows), len(windows)), 1):
            rows += sampler.window(windows[window] + unanswered.get(window, []))
            fraction = max(sampler.seconds / seconds, done / len(windows) * (1 - _VALIDATION_SHARE))
            report(Progress("Sampling", min(1, fraction), f"{done} windows of {name}"))
            if sampler.seconds >= until:
                break
        write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
        kept.append(f"{len({row['window'] for row in rows}):,} of {len(windows):,}")
    (data / OPEN).unlink()
    counts = sampler.targets
    report(
        Note(
            f"There was time for {kept[0]} windows. The base model answered {counts['own']:,} questions "
            f"rightly, and {counts['helped']:,} with the evidence alone in view. {counts['written']:,} keep "
            f"their written answer, and {counts['open']:,} need no memory."
        )
    )
    return sampler.seconds


def _windows(path: Path) -> dict[str, list[Example]]:
    windows: dict[str, list[Example]] = {}
    for line in filter(None, read_text(path).split("\n")):
        row = json.loads(line)
        windows.setdefault(row["window"], []).append(row)
    return windows
