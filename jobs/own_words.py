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
from .progress import Note, Progress, Report, silent

Example = dict[str, Any]  # A row of a prepared file.

OPEN = "open.jsonl"  # Rows with no written answer: advice, news and tasks.
_TOKENS = 64  # An answer that does not end within so many rambles.
_VALIDATION_SHARE = 0.1
# Only while sampling. Untuned, a model pads its answers and opens with "Based on the memories provided".
_MANNER = "Answer in one short sentence, after any working. Do not mention the memories."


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

        def say(messages: Sequence[Message]) -> str:
            return "".join(screen(model.reply(messages).pieces))

        def ending_in(reply: str) -> Example:
            return row | {"messages": [*prompt, Message(role="assistant", content=reply)]}

        if prompt[-1]["role"] == "user":  # It is taught the base model's distribution, so a cut does no harm.
            return ending_in(say(prompt)), "open", model.seconds
        if "question" not in row:
            return row, None, 0.0
        prompt, question = prompt[:-1], Question.from_dict(row["question"])
        for origin, (system, *turns) in (("own", prompt), ("helped", row["evidence"])):
            reply = say([system | {"content": f"{_MANNER}\n{system['content']}"}, *turns])
            if self.count_tokens(reply) < _TOKENS - 2 and grade(reply, question) == "right":
                return ending_in(reply), origin, model.seconds
        return row, "written", model.seconds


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
