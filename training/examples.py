"""Reading examples, tokenized and grouped by the window that they share."""

import copy
import hashlib
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import datasets
from datasets.exceptions import DatasetGenerationError
from mlx_lm.utils import common_prefix_len

from ..inference.adapters import stored_limits
from ..inference.chat_format import ChatFormat
from ..kernel import Limits, PagefaultError
from ..kernel.files import home, parse_json, read_json, read_text
from ..kernel.prompt import FORMATS
from ..kernel.protocol import MARKER
from ..kernel.validation import validate
from .rows import Row, by_window, parse_rows, read_lines
from .turns import Exchange, encode_turns, join_turns

OPEN = "open.jsonl"  # Prepared rows with no written reply: advice, news and tasks.
_CACHE_VERSION = 4  # Raise it when the same file would be encoded differently.
_TOKENS = datasets.List(datasets.Value("int32"))
_FEATURES = datasets.Features(
    prefix=_TOKENS,
    branches=datasets.List(
        {"question": _TOKENS, "reply": _TOKENS, "kind": datasets.Value("string"), "unscored": _TOKENS}
    ),
    last_turn=datasets.Value("int32"),
    longest=datasets.Value("int32"),
    line=datasets.Value("int32"),  # Of the longest example. The windows of one chat share it.
    faults=datasets.Value("bool"),
)


@dataclass(frozen=True)
class Branch:
    """One example, less the prefix."""

    question: list[int]
    reply: list[int]
    kind: str = "answer"
    unscored: list[int] = field(default_factory=list)  # Places in `reply` that hold what others said.

    @property
    def scored(self) -> list[int]:
        return sorted(set(range(len(self.reply))).difference(self.unscored))

    @property
    def targets(self) -> list[int]:
        return [self.reply[place] for place in self.scored]


@dataclass(frozen=True)
class SharedWindow:
    prefix: list[int]
    branches: list[Branch]
    last_turn: int = 0  # Where in the prefix the last user turn starts.

    @property
    def tokens(self) -> int:
        """How many go through the model. A reply's last token is only predicted."""
        return len(self.prefix) + sum(len(b.question) + len(b.reply) - 1 for b in self.branches)

    @property
    def scored(self) -> int:
        """How many get logits."""
        return sum(len(branch.scored) for branch in self.branches)


@dataclass(frozen=True)
class Provenance:
    """What `prepare` recorded. Examples from elsewhere may come without it."""

    limits: Limits = field(default_factory=Limits)
    prompt_version: int = 1
    train_conversations: list[str] = field(default_factory=lambda: ["unrecorded data"])
    valid_conversations: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # Beside the conversations.
    scope: str | None = None  # Set for a person's own text, whose tokens are cached beside it alone.
    prepared: bool = False
    teaches_faults: bool = False


class Examples:
    """One JSONL file's windows. `datasets` caches the tokens on disk, so a restart is quick."""

    def __init__(
        self,
        path: Path,
        chat: ChatFormat,
        max_tokens: int,
        *,
        skip_long: bool = False,
        join: bool = True,
        cache: Path | None = None,
        unanswered: Path | None = None,
    ) -> None:
        """With `join`, a chat's turns are one sequence where they can be."""
        lines = read_lines(path) + (_openings(unanswered) if unanswered and unanswered.exists() else [])
        self.hash = _digest(filter(str.strip, lines))
        datasets.disable_progress_bars()
        try:
            self._windows = datasets.Dataset.from_generator(
                lambda: _encode_windows(lines, path, chat, join),
                _FEATURES,
                cache_dir=str(cache or home() / "cache" / "examples"),
                fingerprint=f"{_digest(lines)}-{chat.fingerprint}-{join}-{_CACHE_VERSION}",
            )
        except DatasetGenerationError as error:
            raise error.__cause__ or error from None
        lengths = list(self._windows["longest"])
        fitting = [index for index, length in enumerate(lengths) if length <= max_tokens]
        self.skipped = len(lengths) - len(fitting)
        if self.skipped and not (skip_long and fitting):
            longest = self._windows[lengths.index(max(lengths))]
            raise PagefaultError(
                f"{path}, line {longest['line']} has {longest['longest']:,} tokens, and max_tokens is "
                f"{max_tokens:,}. Raise --max-tokens, or leave such examples out with --skip-long."
            )
        self._windows = self._windows.select(fitting, keep_in_memory=True)

    @property
    def has_faults(self) -> bool:
        return any(self._windows["faults"])

    def split(self, most: int, seed: int) -> tuple[Self, Self]:
        """The rest, and a tenth of the rows but at most `most`. A chat's turns stay together."""
        lines = list(self._windows["line"])
        rows = sorted(set(lines))
        held = set(random.Random(seed).sample(rows, min(most, len(rows) // 10)))
        parts = copy.copy(self), copy.copy(self)
        for part, is_held in zip(parts, (False, True), strict=True):
            chosen = [index for index, line in enumerate(lines) if (line in held) == is_held]
            part._windows = self._windows.select(chosen, keep_in_memory=True)
        parts[1].skipped = 0
        return parts

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, index: int) -> SharedWindow:
        row = self._windows[index]
        return SharedWindow(row["prefix"], [Branch(**branch) for branch in row["branches"]], row["last_turn"])

    def __iter__(self) -> Iterator[SharedWindow]:
        return (self[index] for index in range(len(self)))

    def balanced_draw(self, count: int, marker: int, seed: int) -> list[SharedWindow]:
        """Windows with a fault and without one in turn, because a plain draw holds too few faults."""
        shuffled = random.Random(seed).sample(list(self), len(self))
        faulting = [w for w in shuffled if any(branch.reply[0] == marker for branch in w.branches)]
        answering = [w for w in shuffled if all(branch.reply[0] != marker for branch in w.branches)]
        return [w for pair in zip_longest(faulting, answering) for w in pair if w][:count]


def read_provenance(data: Path) -> Provenance:
    path = data / "manifest.json"
    fields = read_json(path) if path.exists() else {}
    if isinstance(fields, dict):
        known = fields.keys() & Provenance.__annotations__
        fields = {key: fields[key] for key in known} | {"prepared": "limits" in known}
        if isinstance(fields.get("limits"), dict):
            fields["limits"] = stored_limits(fields["limits"])
    provenance = validate(Provenance, fields, path)
    if provenance.prompt_version not in FORMATS:
        raise PagefaultError(
            f"{data} was made for prompt version {provenance.prompt_version}. Prepare it again."
        )
    return provenance


def _openings(path: Path) -> list[str]:
    """Rows with no written reply. One token stands in, where the base model's distribution is taught."""
    rows = (parse_json(line, str(path)) for line in read_text(path).split("\n") if line.strip())
    reply = {"role": "assistant", "content": "."}
    return [json.dumps(row | {"messages": [*row["messages"], reply], "cut": True}) for row in rows]


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _encode_windows(
    lines: Sequence[str], path: Path, chat: ChatFormat, join: bool
) -> Iterator[dict[str, Any]]:
    rows = parse_rows(lines, path)
    faults = any(
        row.messages[n]["content"].startswith(MARKER) for row in rows if row.messages for n in row.learned
    )
    for group in by_window(rows):
        if len(group) > 1:
            windows = [[(row, turn) for row in group for turn in encode_turns(row, chat, path)]]
        else:
            turns = encode_turns(group[0], chat, path)
            # Whether to fault is scored at a reply's first token, so each such turn stays an example.
            windows = [[(group[0], turn)] for turn in (join_turns(turns) if join and not faults else turns)]
        yield from (_share_prefix(examples) | {"faults": faults} for examples in windows)


def _share_prefix(examples: Sequence[tuple[Row, Exchange]]) -> dict[str, Any]:
    first = examples[0][1]
    # Each branch keeps a token of its prompt, because that position predicts the reply.
    shared = min(common_prefix_len(first.prompt, turn.prompt[:-1]) for _, turn in examples)
    longest, line = max((len(turn.prompt) + len(turn.reply), row.line) for row, turn in examples)
    return {
        "prefix": first.prompt[:shared],
        "branches": [
            {
                "question": turn.prompt[shared:],
                "reply": turn.reply[:-1]
                if row.record.get("cut")
                else turn.reply,  # It must not learn to stop there.
                "kind": row.kind,
                "unscored": turn.unscored,
            }
            for row, turn in examples
        ],
        "last_turn": min(shared, first.last_turn),
        "longest": longest,
        "line": line,
    }
