"""Fitting pinned memories, recent turns and ranked hits into one window, never past its budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..memory import Memory
from ..protocol import defuse
from ..store import Store
from ..store.derived import sources
from ..store.traits import is_formed
from ..text.distances import Distances
from ..text.passages import LONG, excerpt
from ..window import CountTokens, Window, estimate_tokens, header, lay_out, line, marked
from .hits import Hit

_PINNED_SHARE = 2 / 3  # Of the tokens, at first. Each gets more if the hits leave room.
_RECENT_SHARE = 1 / 2  # Of what the pinned memories leave.
_MISSES = 20  # Hits in a row that did not fit, after which the window counts as full.
_PASSAGE_TOKENS = 90  # The least of a long message that is loaded.
_LARGEST_SHARE = 1 / 2  # Of the budget, for one message.


def pinned_hits(store: Store) -> list[Hit]:
    """The user's own before formed ones, and then the newest first."""
    hits = [Hit(seq, memory, "pinned") for seq, memory in store.pinned().items()]
    return sorted(hits, key=lambda hit: (not hit.memory.pinned and is_formed(hit.memory), -hit.seq))


def pins_left_out(store: Store, budget: int, count_tokens: CountTokens = estimate_tokens) -> list[Memory]:
    """The pinned and identity memories that a full window has no room for, whole."""
    pinned, packer = pinned_hits(store), Packer(count_tokens, 0, budget)
    packer.load_pinned(pinned, _PINNED_SHARE)
    whole = {_key(hit.memory) for hit, text in packer.loaded if text == line(hit.memory)}
    return [hit.memory for hit in pinned if _key(hit.memory) not in whole]


class Packer:
    """`limit` counts hits and recent turns. Pinned memories take tokens, and none of those places."""

    def __init__(
        self,
        count_tokens: CountTokens,
        limit: int,
        budget: int,
        question: str = "",
        distances: Distances | None = None,
        prompt_version: int = 1,  # Only noted in the window.
        weekdays: bool = False,
    ) -> None:
        self.prompt_version, self.weekdays = prompt_version, weekdays
        self.count_tokens, self.budget, self.question, self.distances = (
            count_tokens,
            budget,
            question,
            distances,
        )
        self.loaded: list[tuple[Hit, str]] = []  # Each with its line, in the order of loading.
        self._places, self._tokens = limit, budget  # What is left. `_window` counts the whole again.
        self._turns: list[Memory] = []
        self._updates: dict[tuple[str, str], None] = {}
        self._headers: set[str] = set()
        self._ids: set[str] = set()  # In this window, or in an earlier one.
        self._keys: set[str] = set()

    def pack(self, hits: Iterable[Hit], pinned: Sequence[Hit] = (), recent: Sequence[Memory] = ()) -> Window:
        self.load_pinned(pinned, _PINNED_SHARE)
        recent = [turn for turn in recent if turn.id not in self._ids]
        self._keep_turns(recent, _RECENT_SHARE)
        self._load_hits(hits)
        self.load_pinned(pinned, 1)
        self._keep_turns(recent, 1)
        return self._window()

    def skip(self, memories: Iterable[Memory]) -> None:
        """These are loaded already, so neither they nor their copies will be."""
        for memory in memories:
            self._ids.add(memory.id)
            self._keys.add(_key(memory))

    def load_pinned(self, pinned: Sequence[Hit], share: float) -> None:
        room = int(self._tokens * share)
        kept = self._tokens - room
        for hit in pinned:
            if self._tokens > kept and self._is_new(hit.memory):
                self._load(hit, self._line(hit.memory, room), kept)

    def _load_hits(self, hits: Iterable[Hit]) -> None:
        room, misses = self._tokens, 0
        for hit in hits if self._places > 0 and room > 0 else ():
            self._updates |= dict.fromkeys(hit.updates)
            # What is newer comes first, so whatever part of the group fits is safe to load.
            group = [*sorted([*hit.newer, hit], key=lambda each: each.order, reverse=True), *hit.related]
            if self.distances:
                self.distances.relate((each.memory for each in group), hit.updates)
            for each in (each for each in group if self._places and self._is_new(each.memory)):
                if not self._load(each, self._line(self._passage(each.memory, hit.belief), room)):
                    misses += 1
                    break
                self._places, misses = self._places - 1, 0
            if not self._places or misses == _MISSES:
                return

    def _is_new(self, memory: Memory) -> bool:
        return memory.id not in self._ids and _key(memory) not in self._keys

    def _load(self, hit: Hit, text: str, kept: int = 0) -> bool:
        if (cost := self._cost(hit.memory, text)) > self._tokens - kept:
            return False
        self._tokens -= cost
        self.loaded.append((hit, text))
        self._headers.add(self._header(hit.memory))
        self.skip([hit.memory])
        return True

    def _passage(self, memory: Memory, belief: float | None) -> Memory:
        """The more the ranker believes in a long message, the more of it is loaded."""
        if belief is None or len(memory.content) <= 5 * LONG:
            return memory
        return self._cut(memory, int(max(_PASSAGE_TOKENS, self.budget * min(belief, _LARGEST_SHARE))))

    def _cut(self, memory: Memory, tokens: int) -> Memory:
        def fits(text: str) -> bool:
            return len(text) < 20 * tokens and self.count_tokens(defuse(text)) <= tokens

        part = None if fits(memory.content) else excerpt(memory.content, self.question, fits)
        return replace(memory, content=part) if part else memory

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

    def _write(self, memory: Memory) -> str:
        return line(memory, self.distances.dating(memory)) if self.distances else line(memory)

    def _header(self, memory: Memory) -> str:
        return (
            self.distances.header(memory, self.weekdays) if self.distances else header(memory, self.weekdays)
        )

    def _cost(self, memory: Memory, text: str) -> int:
        above = self._header(memory)
        is_new = memory.said_at and above not in self._headers
        return self.count_tokens(f"{above}\n{text}\n" if is_new else f"{text}\n")

    def _keep_turns(self, recent: Sequence[Memory], share: float) -> None:
        """The latest turns, with no gap. Older ones are demoted: they stay in the store, and can be paged."""
        places, room = round(self._places * share), int(self._tokens * share)
        for turn in list(reversed(recent))[len(self._turns) :][:places]:
            if turn.id in self._ids:
                return
            kept = turn if self._turns else self._cut(turn, room)
            if (cost := self.count_tokens(defuse(kept.content))) > room:
                return
            room, self._tokens, self._places = room - cost, self._tokens - cost, self._places - 1
            self._turns.insert(0, kept)
            self.skip([turn])

    def _window(self) -> Window:
        # A formed fact gives way to the words that it rests on, and to whatever has changed those.
        words = self._ids | {earlier for earlier, later in self._updates if later in self._ids}
        self.loaded = [
            (hit, text)
            for hit, text in self.loaded
            if hit.reason != "pinned" or not is_formed(hit.memory) or words.isdisjoint(sources(hit.memory))
        ]
        spoken = sum(self.count_tokens(defuse(turn.content)) for turn in self._turns)
        # A tokenizer need not count a text as the sum of its lines, so the whole has the last word.
        while (window := self._written(spoken)).tokens > self.budget and self.loaded:
            self._ids.discard(self.loaded.pop()[0].memory.id)
        return window

    def _written(self, spoken: int) -> Window:
        updates = [pair for pair in self._updates if self._ids.issuperset(pair)]
        marks = {later: "later" for _, later in updates} | {earlier: "earlier" for earlier, _ in updates}
        entries = [
            (hit.memory, marked(text, marks[hit.memory.id]) if hit.memory.id in marks else text)
            for hit, text in sorted(self.loaded, key=lambda entry: entry[0].order)
        ]
        believed = sorted((hit for hit, _ in self.loaded if hit.belief), key=lambda hit: -(hit.belief or 0))
        notes = self.distances.between([hit.memory for hit in believed]) if self.distances else []
        text = "\n".join([lay_out(entries, self._header), *notes])
        return Window(
            [memory for memory, _ in entries],
            text,
            spoken + (self.count_tokens(text) if text else 0),
            self._turns,
            self.prompt_version,
            updates,
            {memory.id: (self._header(memory), text) for memory, text in entries},
        )


def _key(memory: Memory) -> str:
    """Equal for copies. The same words on another day may be another event, or a value that came back."""
    return (
        f"{header(memory)} {memory.speaker} {memory.source_role} {memory.subject} {memory.content}".casefold()
    )
