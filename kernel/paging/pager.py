"""From a question to memories in order of merit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from itertools import islice

import numpy as np

from ..memory import Memory
from ..store import Store
from ..store.database import explained, snapshot
from ..store.rows import CURRENT, among
from .catalog import Catalog, Floats, View
from .matching import match_keywords, match_meaning
from .models import Embedder
from .packing import Hit
from .query import asks_to_resume, is_small_talk, looks_back, read_query
from .ranker import EMBEDDINGS, KEYWORDS, Ranker, shipped_rankers
from .signals import CANDIDATES, gather, measure
from .vectors import Vectors

_MAX_CORRECTIONS = 3  # Of a value that keeps changing, the newest are enough.


@dataclass(frozen=True)
class Candidates:
    """The memories that might answer a question, newest first, and their signals."""

    seqs: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    values: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # (signals, candidates)
    ranker: str = KEYWORDS  # The set of weights that suits these signals.
    corrections: Mapping[int, list[int]] = field(default_factory=dict)
    hidden: Collection[int] = ()


class Pager:
    def __init__(self, store: Store, embedder: Embedder | str | None) -> None:
        self.store = store
        self.rankers: Mapping[str, Ranker] = shipped_rankers()
        self.catalog = Catalog(store.index)
        self.vectors = None if embedder is None else Vectors(store, embedder)
        store.index.on_removal = self.forget

    def forget(self) -> None:
        """Drop all that is held in memory."""
        self.catalog.forget()
        if self.vectors:
            self.vectors.forget()

    def hits(
        self,
        question: str,
        wanted: int,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
        exclude: Collection[str] = (),
        explain: bool = False,
    ) -> Iterator[Hit]:
        """Best first. Memories are read from the store `wanted` at a time, as they are asked for."""
        if is_small_talk(question):
            return iter(())
        if asks_to_resume(question):
            return self._last_session(wanted, recent, exclude)
        found = self.candidates(
            question, max(CANDIDATES, wanted), recent=recent, today=today, exclude=exclude
        )
        return self.ranked(found, wanted, outdated=looks_back(question), explain=explain)

    def candidates(
        self,
        question: str,
        count: int = CANDIDATES,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
        exclude: Collection[str] = (),
    ) -> Candidates:
        with self._reading():
            hidden = {*self._expired(), *(self.store.seqs(exclude).values() if exclude else ())}
            if not len(view := self._view(hidden)):
                return Candidates()
        query = read_query(question, recent, today or date.today(), view.speakers)
        # Between two reads: an embedder can take long to load, and an open read holds up an erasure.
        vector = self.vectors.embed_question(query.text) if self.vectors else None
        with self._reading():
            if not len(view := self._view(hidden)):
                return Candidates()
            keywords, meaning = match_keywords(query, self.store.index, view), None
            if self.vectors and vector is not None and (matrix := self.vectors.matrix(view.seqs)):
                meaning = match_meaning(vector, matrix, view, keywords)
        if not len(places := gather(query, view, keywords, meaning, count)):
            return Candidates()
        places = places[np.argsort(-view.rows[places])]
        signals = measure(query, view, keywords, meaning, places)
        seqs, values = view.seqs[view.rows[places]].tolist(), np.array(list(signals.values()), np.float32)
        return Candidates(
            seqs, list(signals), values, EMBEDDINGS if meaning else KEYWORDS, view.corrections, hidden
        )

    def ranked(
        self, found: Candidates, batch: int, *, outdated: bool = False, explain: bool = False
    ) -> Iterator[Hit]:
        """A superseded version stands for the current one, and is itself a hit only if `outdated`."""
        if not found.seqs:
            return
        ranker = self.rankers[found.ranker]
        scores = ranker.score(found.names, found.values)
        parts = ranker.contributions(found.names, found.values) if explain else None
        order = iter(np.argsort(-scores, kind="stable").tolist())
        while columns := list(islice(order, max(batch, 8))):
            memories = self.store.fetch(found.seqs[column] for column in columns)
            for column in columns:
                seq = found.seqs[column]
                if seq not in memories:  # Another process has just erased it.
                    continue
                why = {} if parts is None else dict(zip(found.names, parts[:, column].tolist(), strict=True))
                memory, newer = memories[seq], self._newer(seq, memories[seq], found)
                if memory.status == "superseded" and not (outdated and newer):
                    if not newer:
                        continue
                    seq, memory, newer = newer[0].seq, newer[0].memory, newer[1:]
                yield Hit(seq, memory, "ranked", float(scores[column]), why, newer)

    def _newer(self, seq: int, memory: Memory, found: Candidates) -> list[Hit]:
        """What must be loaded with a memory: its current version first, then what corrects it."""
        newer, waiting, later = [], [seq], set[int]()
        if memory.status == "superseded":
            current, version = [*self.store.versions([seq]).get(seq, {seq: memory}).items()][-1]
            if current == seq or current in found.hidden:
                return []
            newer, waiting = [Hit(current, version, f"replaces {memory.id}")], [current]
        while waiting:
            fresh = set(found.corrections.get(waiting.pop(), ())) - later
            later |= fresh
            waiting += fresh
        for other, correction in (
            self.store.fetch(sorted(later)[-_MAX_CORRECTIONS:]) if later else {}
        ).items():
            if correction.status == "superseded":
                newer += self._newer(other, correction, found)
            else:
                newer.append(Hit(other, correction, f"may correct {memory.id}"))
        return newer

    def _last_session(self, count: int, recent: Sequence[Memory], exclude: Collection[str]) -> Iterator[Hit]:
        """Its last turns first. The session that is under way is the last only if there is no other."""
        live = [turn.session_id for turn in recent if turn.session_id is not None]
        turns = f"position NOT NULL AND NOT refused AND {CURRENT} AND id NOT {among('exclude')}"
        newest, skipped = "at DESC, seq DESC", list(exclude)
        earlier = f"{turns} AND (session_id IS NULL OR session_id NOT {among('live')})"
        last = self.store.select(earlier, newest, 1, live=live, exclude=skipped)
        for turn in last or self.store.select(turns, newest, 1, exclude=skipped):
            where = f"{turns} AND session_id IS :session"
            rows = list(
                self.store.scan(where, "position DESC", count, session=turn.session_id, exclude=skipped)
            )
            yield from (Hit(seq, memory, "last session") for seq, memory in rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        tentative = self.store.db.in_transaction
        with explained(self.store.path), snapshot(self.store.db):
            yield
        if tentative:  # The caller's writes may yet roll back, and their seqs be used again.
            self.forget()

    def _view(self, hidden: Collection[int]) -> View:
        if self.store.index.generation() != self.catalog.generation:
            self.forget()
        return self.catalog.view(hidden)

    def _expired(self) -> list[int]:
        sql = "SELECT seq FROM memories WHERE scope = :scope AND expires <= :now"
        return [seq for (seq,) in self.store.execute(sql)]
