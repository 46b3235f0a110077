"""Version 2's packing: it says which of two statements is later, and loads a long message in part."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..memory import Memory
from ..store.passages import LONG
from ..text.distances import Distances
from ..window import CountTokens, Window, header, lay_out, line, marked
from .excerpts import excerpt
from .packing import Hit, Packer

_PASSAGE_TOKENS = 90
_LARGEST_SHARE = 1 / 2  # Of the budget, for one message.
_LONG_CHARACTERS = 5 * LONG


class MarkingPacker(Packer):
    def __init__(
        self,
        count_tokens: CountTokens,
        limit: int,
        budget: int,
        question: str,
        prompt_version: int,
        distances: Distances | None,
    ) -> None:
        super().__init__(count_tokens, limit, budget, question, prompt_version)
        self.distances = distances
        self._updates: dict[tuple[str, str], None] = {}
        self._shown: set[str] = set()  # In this window, or in an earlier one.
        self._entries: list[tuple[Memory, str]] = []  # As last laid out.

    def pack(self, hits: Iterable[Hit], pinned: Sequence[Hit] = (), recent: Sequence[Memory] = ()) -> Window:
        window = super().pack(hits, pinned, recent)
        lines = {memory.id: (self._header(memory), text) for memory, text in self._entries}
        return replace(window, updates=self._shown_updates(window.memories), lines=lines)

    def skip(self, memories: Iterable[Memory]) -> None:
        super().skip(memories := list(memories))
        self._shown |= {memory.id for memory in memories}

    def _group(self, hit: Hit, room: int) -> list[tuple[Hit, str]]:
        self._updates |= dict.fromkeys(hit.updates)
        group = [
            *sorted([*hit.newer, hit], key=lambda each: (each.memory.when, each.seq), reverse=True),
            *hit.related,
        ]
        if self.distances:
            self.distances.relate((each.memory for each in group), hit.updates)
        return [
            (each, self._line(self._passage(each.memory, hit.belief), room))
            for each in group
            if each.memory.id not in self._ids
        ]

    def _passage(self, memory: Memory, belief: float | None) -> Memory:
        """The more the ranker believes in a long message, the more of it is loaded."""
        if belief is None or len(memory.content) <= _LONG_CHARACTERS:
            return memory
        tokens = max(_PASSAGE_TOKENS, self.budget * min(belief, _LARGEST_SHARE))
        if len(memory.content) < 10 * tokens and self.count_tokens(memory.content) <= tokens:
            return memory
        part = excerpt(memory.content, self.question, lambda text: self.count_tokens(text) <= tokens)
        return replace(memory, content=part) if part else memory

    def _key(self, memory: Memory, text: str) -> str:
        """The same words on another day may be another event, or a value that came back."""
        who = f"{memory.speaker} {memory.source_role} {memory.subject}"
        return f"{header(memory)} {who} {memory.content}".casefold()

    def _write(self, memory: Memory) -> str:
        return line(memory, self.distances.dating(memory)) if self.distances else line(memory)

    def _header(self, memory: Memory) -> str:
        return self.distances.header(memory) if self.distances else header(memory)

    def _lay_out(self, loaded: list[tuple[Hit, str]]) -> str:
        updates = self._shown_updates([hit.memory for hit, _ in loaded])
        marks = {later: "later" for _, later in updates} | {earlier: "earlier" for earlier, _ in updates}
        self._entries = [
            (hit.memory, marked(text, marks[hit.memory.id]) if hit.memory.id in marks else text)
            for hit, text in loaded
        ]
        text = lay_out(self._entries, self._header)
        believed = sorted((hit for hit in self.hits if hit.belief), key=lambda hit: -(hit.belief or 0))
        notes = self.distances.between([hit.memory for hit in believed]) if self.distances else []
        return "\n".join([text, *notes])

    def _shown_updates(self, loaded: Iterable[Memory]) -> list[tuple[str, str]]:
        ids = self._shown.union(memory.id for memory in loaded)
        return [pair for pair in self._updates if ids.issuperset(pair)]
