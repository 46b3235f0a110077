"""Fitting pinned memories, recent turns and ranked hits into one window, never past its budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from ..memory import Memory
from ..protocol import defuse
from ..window import CountTokens, Window, header, lay_out, line
from .excerpts import excerpt

_PINNED_SHARE = 2 / 3  # Of the window, at first. Each gets more if the hits leave room.
_RECENT_SHARE = 1 / 2  # Of what the pinned memories leave.
_MISSES = 20  # Hits in a row that did not fit, after which the window counts as full.


class Depth(Enum):
    """How far down the ranking to go."""

    BELIEVED = "until the ranker's belief runs out"
    EVIDENCE = "all but the answers that the assistant recalled"
    ALL = "those too, at the end"


@dataclass(frozen=True)
class Hit:
    """A memory that the pager would load, and why."""

    seq: int
    memory: Memory
    reason: str
    score: float | None = None
    signals: Mapping[str, float] = field(default_factory=dict)  # What each added to the score, if asked.
    newer: Sequence["Hit"] = ()  # It is loaded with these, or not at all.
    related: Sequence["Hit"] = ()  # These follow it, if there is room.
    updates: Sequence[tuple[str, str]] = ()  # Among all of them: the ids of a statement and of its update.
    belief: float | None = None  # Its share of the ranker's belief.


class Packer:
    def __init__(
        self, count_tokens: CountTokens, limit: int, budget: int, question: str = "", prompt_version: int = 1
    ) -> None:
        self.prompt_version = prompt_version
        self.count_tokens, self.limit, self.budget, self.question = count_tokens, limit, budget, question
        self.hits: list[Hit] = []  # In the order of loading.
        self._lines: list[str] = []
        self._turns: list[Memory] = []
        self._tokens = 0  # The sum of the parts. `window` counts the whole.
        self._headers: set[str] = set()
        self._ids: set[str] = set()
        self._texts: set[str] = set()

    def pack(self, hits: Iterable[Hit], pinned: Sequence[Hit] = (), recent: Sequence[Memory] = ()) -> Window:
        self._load_all(pinned, _PINNED_SHARE)
        self._keep_turns(recent, _RECENT_SHARE)
        self._load_all(hits, 1)
        self._load_all(pinned, 1)
        self._keep_turns(recent, 1)
        return self._window()

    def skip(self, memories: Iterable[Memory]) -> None:
        """These are loaded already, so neither they nor their copies will be."""
        for memory in memories:
            self._ids.add(memory.id)
            self._texts.add(self._key(memory, line(memory)))

    def _room(self, share: float) -> tuple[int, int]:
        """A share of the memories and tokens that are left."""
        places = self.limit - len(self.hits) - len(self._turns)
        return round(places * share), int((self.budget - self._tokens) * share)

    def _load_all(self, hits: Iterable[Hit], share: float) -> None:
        places, room = self._room(share)
        full, ceiling, misses = len(self.hits) + places, self._tokens + room, 0
        for hit in hits if places > 0 and room > 0 else ():
            group = self._group(hit, room)
            # What is newer comes first, so whatever part of the group fits is safe to load.
            for member, text in group:
                if len(self.hits) == full or not self._load(member, text, ceiling):
                    misses += 1
                    break
                misses = 0
            if len(self.hits) == full or misses == _MISSES:
                return

    def _group(self, hit: Hit, room: int) -> list[tuple[Hit, str]]:
        newest_first = sorted([*hit.newer, hit], key=lambda each: -each.seq)
        return [
            (each, self._line(each.memory, room)) for each in newest_first if each.memory.id not in self._ids
        ]

    def _key(self, memory: Memory, text: str) -> str:
        """Equal for copies."""
        return text.casefold()

    def _write(self, memory: Memory) -> str:
        return line(memory)

    def _header(self, memory: Memory) -> str:
        return header(memory)

    def _lay_out(self, loaded: list[tuple[Hit, str]]) -> str:
        return lay_out((hit.memory, text) for hit, text in loaded)

    def _line(self, memory: Memory, room: int) -> str:
        """The whole memory, or its relevant part if the whole could never fit."""
        text = self._write(memory)
        if len(text) < room // 4 or self._cost(memory, text) <= room:
            return text

        def fits(part: str) -> bool:
            return self._cost(memory, self._write(replace(memory, content=part))) <= max(
                room // 2, min(room, 60)
            )

        part = excerpt(memory.content, self.question, fits)
        return self._write(replace(memory, content=part)) if part else text

    def _cost(self, memory: Memory, text: str) -> int:
        above = self._header(memory)
        is_new = memory.said_at and above not in self._headers
        return self.count_tokens(f"{above}\n{text}\n" if is_new else f"{text}\n")

    def _load(self, hit: Hit, text: str, ceiling: int) -> bool:
        if hit.memory.id in self._ids or (folded := self._key(hit.memory, text)) in self._texts:
            return True
        if self._tokens + (cost := self._cost(hit.memory, text)) > ceiling:
            return False
        self._tokens += cost
        self.hits.append(hit)
        self._lines.append(text)
        self._ids.add(hit.memory.id)
        self._texts.add(folded)
        self._headers.add(self._header(hit.memory))
        return True

    def _keep_turns(self, recent: Sequence[Memory], share: float) -> None:
        """The latest turns, with no gap. Older ones are demoted: they stay in the store, and can be paged."""
        places, room = self._room(share)
        for turn in list(reversed(recent))[len(self._turns) :][: max(places, 0)]:
            if turn.id in self._ids:
                return
            kept = turn if self._turns else self._shortened(turn, room)
            if (cost := self.count_tokens(defuse(kept.content))) > room:
                return
            room -= cost
            self._tokens += cost
            self._turns.insert(0, kept)
            self.skip([turn])

    def _shortened(self, turn: Memory, room: int) -> Memory:
        def fits(text: str) -> bool:
            return self.count_tokens(defuse(text)) <= room

        part = None if fits(turn.content) else excerpt(turn.content, self.question, fits)
        return replace(turn, content=part) if part else turn

    def _window(self) -> Window:
        """A tokenizer need not count a text as the sum of its lines, so the whole has the last word."""
        spoken = sum(self.count_tokens(defuse(turn.content)) for turn in self._turns)
        while True:
            loaded = sorted(
                zip(self.hits, self._lines, strict=True), key=lambda e: (e[0].memory.when, e[0].seq)
            )
            text = self._lay_out(loaded)
            tokens = spoken + (self.count_tokens(text) if text else 0)
            if tokens <= self.budget or not loaded:
                return Window(
                    [hit.memory for hit, _ in loaded], text, tokens, self._turns, self.prompt_version
                )
            del self.hits[-1], self._lines[-1]
