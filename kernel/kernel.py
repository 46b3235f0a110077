"""The kernel's front door: one scope of one store, its pager and the loop."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Self

from .drivers import Driver, conversation
from .errors import PagefaultError
from .handlers import Handler
from .loop import Answer, Event, Model, run_loop
from .memory import Memory
from .paging.highlight import highlighted
from .paging.hits import Depth, Hit, Request, in_turn
from .paging.models import Embedder
from .paging.packing import Packer, pinned_hits
from .paging.query import second_query
from .profile import Limits, Profile, profile_of
from .prompt import DEFAULT_VERSION, PromptTurn, prompt_format
from .resident import with_room
from .store import Store
from .text.distances import Distances
from .window import CountTokens, Window, estimate_tokens

if TYPE_CHECKING:
    from .paging.pager import Pager

_CATCH_UP = 64  # Memories without a vector that one `add` embeds beside its own.


class Kernel:
    def __init__(
        self,
        store: Store,
        count_tokens: CountTokens,
        embedder: Embedder | str | None = None,
        drivers: Sequence[Driver] = (conversation,),
    ) -> None:
        self.store, self.count_tokens, self.embedder, self.drivers = store, count_tokens, embedder, drivers
        self.prompt_version, self.highlights = DEFAULT_VERSION, False

    @classmethod
    def open(
        cls,
        path: str | Path,
        *,
        scope: str = "user:default",
        embedder: Embedder | str | None = "default",
        count_tokens: CountTokens = estimate_tokens,
        drivers: Sequence[Driver] = (conversation,),
    ) -> Self:
        """`embedder` is a name or a folder, loaded on first use, an object, or None for keywords only."""
        if not isinstance(embedder, str | None) and not all(hasattr(embedder, a) for a in ("name", "embed")):
            raise PagefaultError(
                "An embedder is a name, None, or an object with `name` and `embed(texts, query=)`."
            )
        return cls(Store(path, scope), count_tokens, embedder, drivers)

    @cached_property
    def pager(self) -> "Pager":
        from .paging.pager import Pager  # Late, because it brings NumPy.

        return Pager(self.store, self.embedder)

    def using(self, profile: Profile) -> Self:
        """The same memories, paged in the prompt format of `profile` and counted in its tokens."""
        view = copy(self)
        view.pager, view.prompt_version = self.pager, profile.prompt_version
        view.count_tokens = profile.count_tokens or self.count_tokens
        view.highlights = profile.limits.highlight
        return view

    def add(self, memories: Iterable[Memory]) -> list[Memory]:
        """Store the memories and return the new ones. If the embedder fails, their vectors come later."""
        added = self.store.add(memories)
        if self.embedder is not None and (vectors := self.pager.vectors):
            try:
                vectors.fill(len(added) + _CATCH_UP)
            except PagefaultError as error:
                vectors.report(str(error))
        return added

    def fill_vectors(self, limit: int | None = None) -> int:
        """Embed the memories that lack a vector from this embedder, and return how many there were.

        Without a `limit`, it then deletes the vectors of any other embedder.
        """
        if self.embedder is None or (vectors := self.pager.vectors) is None:
            return 0
        filled = vectors.fill(limit)
        if limit is None:
            vectors.drop_other_spaces()
        return filled

    def rank(
        self, question: str, limit: int = 100, *, exclude: Collection[str] = (), today: date | None = None
    ) -> list[Memory]:
        """The best memories first, ranked as if those with an id in `exclude` had never been stored."""
        ranked: dict[int, Memory] = {}
        for hit in self._hits(Request(question, limit, today=today, exclude=exclude)):
            ranked |= {each.seq: each.memory for each in (*hit.newer, hit, *hit.related)}
            if len(ranked) >= limit:
                break
        return list(ranked.values())[: max(limit, 0)]

    def search(self, query: str, limit: int, *, superseded: bool = False) -> list[Memory]:
        """For looking memories up: the best matches, formed ones too, and not what only goes with them.

        A match on an old version finds the current one, and with `superseded` the old one too.
        """
        if limit < 0:
            raise PagefaultError(f"A limit cannot be negative, and this one is {limit}.")
        request, found = Request(query, limit), dict[int, Memory]()
        others = (driver(self, request) for driver in self.drivers if driver is not conversation)
        for hit in in_turn([self.pager.matches(request, outdated=superseded), *others]):
            if len(found) >= limit:
                break
            found |= {each.seq: each.memory for each in (hit, *hit.newer)}
        return list(found.values())[:limit]

    def pack(
        self,
        ranked: Iterable[Memory],
        limit: int = 30,
        budget: int = 3000,
        *,
        recent: Sequence[Memory] = (),
        question: str = "",
        today: date | None = None,
    ) -> Window:
        """A window of the first memories in `ranked` that fit, with any distances that `question` needs."""
        memories = list(ranked)
        seqs = self.store.seqs(memory.id for memory in memories)
        last = max(seqs.values(), default=0)  # One that was never stored goes after those said with it.
        hits = [Hit(seqs.get(memory.id, last + 1), memory, "given") for memory in memories]
        if question:
            hits = [replace(hit, belief=1 / place) for place, hit in enumerate(hits, 1)]
        window = self._packer(limit, budget, question, today).pack(hits, recent=recent)
        loaded = [seqs[memory.id] for memory in window.memories if memory.id in seqs]
        if len(loaded) < 2 or not (updates := self.pager.updates_among(loaded)):
            return window
        return self._packer(limit, budget, question, today).pack(
            (replace(hit, updates=updates) for hit in hits), recent=recent
        )

    def highlight(
        self,
        window: Window,
        question: str,
        *,
        today: date | None = None,
        exclude: Collection[str] = (),
    ) -> Window:
        """A packed window with the highlight that paging would give it, if the profile has highlights."""
        if not self.highlights:
            return window
        hits = self._hits(Request(question, 1, window.recent, today, exclude, depth=Depth.EVIDENCE))
        return self._highlighted(window, question, hits)

    def page(
        self,
        question: str,
        limit: int = 30,
        budget: int = 3000,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
    ) -> Window:
        """At most `limit` memories and `recent` turns, and `budget` tokens. Pins count only as tokens."""
        return self._page(question, limit, budget, recent, today, explain=False)[0]

    def explain(
        self,
        question: str,
        limit: int = 30,
        budget: int = 3000,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
    ) -> tuple[Window, list[Hit]]:
        """The window that `page` gives, and why each memory is in it, in the order of loading."""
        return self._page(question, limit, budget, recent, today, explain=True)

    def reload(
        self,
        question: str,
        topic: str,
        loaded: Sequence[Window],
        limits: Limits,
        *,
        today: date | None = None,
        exclude: Collection[str] = (),
    ) -> Window:
        """Memories on the question and a fault's topic that are in none of the `loaded` windows."""
        seen = [memory for window in loaded for memory in (*window.memories, *window.recent)]
        recent = loaded[0].recent if loaded else []
        packer = self._packer(limits.reload_memories, limits.reload_tokens, question, today, topic)
        packer.skip(seen)
        wanted = len(seen) + limits.reload_memories
        request = Request(second_query(question, topic), wanted, recent, today, exclude, depth=Depth.EVIDENCE)
        hits, ranked = tee(self._hits(request))
        return self._highlighted(packer.pack(hits), question, ranked)

    def ask(
        self,
        question: str,
        model: Model,
        *,
        profile: Profile | None = None,
        limits: Limits | None = None,
        recent: Sequence[Memory] = (),
        handlers: Sequence[Handler] = (),
        today: date | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
        exclude: Collection[str] = (),
        brief: bool = False,
        earlier: Sequence[PromptTurn] = (),
    ) -> Answer:
        """Answer through the fault-and-reload loop. It writes nothing.

        The model's own profile holds, but for a `profile` or `limits` given here. Memories with an id in
        `exclude`, such as the stored question itself, are not paged. `brief` asks for a few words.
        `earlier` is the last answer's `turns`, which stay resident while there is room.
        """
        profile = profile or profile_of(model, limits)
        if profile.scope not in (None, self.store.scope):
            raise PagefaultError(
                "This adapter was tuned on another person's memories, and answers only them."
            )
        kernel, limits = self.using(profile), limits or profile.limits
        window, _ = kernel._page(question, limits.memories, limits.tokens, recent, today, False, exclude)
        return run_loop(
            question,
            model,
            window,
            lambda topic, loaded: kernel.reload(
                question, topic, loaded, limits, today=today, exclude=exclude
            ),
            max_reloads=limits.reloads,
            handlers=profile.handlers(handlers),
            today=today,
            on_event=on_event,
            brief=brief,
            earlier=with_room(earlier, limits, kernel.count_tokens),
        )

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _page(
        self,
        question: str,
        limit: int,
        budget: int,
        recent: Sequence[Memory],
        today: date | None,
        explain: bool,
        exclude: Collection[str] = (),
    ) -> tuple[Window, list[Hit]]:
        packer = self._packer(limit, budget, question, today)
        request = Request(question, limit, recent, today, exclude, explain, depth=Depth.BELIEVED)
        hits, ranked = tee(self._hits(request))
        window = packer.pack(hits, pinned_hits(self.store), recent)
        return self._highlighted(window, question, ranked), [hit for hit, _ in packer.loaded]

    def _highlighted(self, window: Window, question: str, hits: Iterable[Hit]) -> Window:
        if not self.highlights or not (window.lines or window.recent):
            return window
        return highlighted(window, question, hits, self.count_tokens)

    def _hits(self, request: Request) -> Iterator[Hit]:
        return in_turn([driver(self, request) for driver in self.drivers])

    def _packer(
        self, limit: int, budget: int, question: str = "", today: date | None = None, topic: str = ""
    ) -> Packer:
        if limit < 0 or budget < 0:
            raise PagefaultError(f"A window cannot hold {limit} memories in {budget} tokens.")
        distances, weekdays = Distances.asked(question, today), prompt_format(self.prompt_version).weekdays
        return Packer(
            self.count_tokens, limit, budget, topic or question, distances, self.prompt_version, weekdays
        )
