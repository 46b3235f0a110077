"""The kernel's front door: one scope of one store, its pager and the loop."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Self

from .loop import Answer, Event, Limits, Model, run_loop
from .memory import Memory
from .store import Store
from .window import CountTokens, Window, estimate_tokens, render


class Kernel:
    def __init__(self, store: Store, count_tokens: CountTokens) -> None:
        self.store = store
        self.count_tokens = count_tokens

    @classmethod
    def open(
        cls,
        path: str | Path,
        *,
        scope: str = "user:default",
        embedder: object = "default",
        count_tokens: CountTokens = estimate_tokens,
    ) -> Self:
        return cls(Store(path, scope), count_tokens)

    def add(self, memories: Iterable[Memory]) -> list[Memory]:
        return self.store.add(memories)

    def rank(self, question: str, limit: int = 100, *, exclude: Collection[str] = ()) -> list[Memory]:
        """The best memories first, ranked as if those with an id in `exclude` had never been stored."""
        found = self.store.fetch(self.store.index.search(question, limit + len(exclude))).values()
        return [memory for memory in found if memory.id not in exclude][:limit]

    def pack(
        self, ranked: Iterable[Memory], limit: int = 30, budget: int = 3000, *, recent: Sequence[Memory] = ()
    ) -> Window:
        """A window of the first memories in `ranked` that fit."""
        window = Window(recent=list(recent))
        for memory in ranked:
            if len(window.memories) == limit:
                break
            memories = sorted([*window.memories, memory], key=lambda m: (str(m.said_at), len(m.id), m.id))
            text = render(memories)
            if (tokens := self.count_tokens(text)) <= budget:
                window = Window(memories, text, tokens, list(recent))
        return window

    def page(
        self,
        question: str,
        limit: int = 30,
        budget: int = 3000,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
    ) -> Window:
        return self.pack(self.rank(question), limit, budget, recent=recent)

    def reload(self, question: str, topic: str, loaded: Sequence[Window], limits: Limits) -> Window:
        """Memories on a fault's topic that are in none of the `loaded` windows."""
        seen = {memory.id for window in loaded for memory in (*window.memories, *window.recent)}
        fresh = (memory for memory in self.rank(topic) if memory.id not in seen)
        return self.pack(fresh, limits.reload_memories, limits.reload_tokens)

    def ask(
        self,
        question: str,
        model: Model,
        *,
        limits: Limits = Limits(),
        recent: Sequence[Memory] = (),
        today: date | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> Answer:
        """Answer through the fault-and-reload loop. It writes nothing."""
        return run_loop(
            question,
            model,
            self.page(question, limits.memories, limits.tokens, recent=recent, today=today),
            lambda topic, loaded: self.reload(question, topic, loaded, limits),
            max_reloads=limits.reloads,
            today=today,
            on_event=on_event,
        )

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
