"""From a question to memories in order of merit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

import numpy as np

from ..drivers import Depth, Hit, in_turn
from ..memory import Memory
from ..store import Store
from ..store.database import explained, snapshot
from ..store.rows import CURRENT, among
from .candidates import Candidates, Context, fetch_hits, with_newer
from .casual import match_casual_keywords, match_casual_meaning
from .catalog import Catalog, Places, View
from .linker import Linker, shipped_linkers
from .models import Embedder
from .more_signals import measure_more
from .query import asks_to_resume, looks_back, read_casual_query
from .ranker import EMBEDDINGS, KEYWORDS, Ranker, shipped_rankers
from .selection import Selection
from .signals import CANDIDATES, gather
from .updates import SURE, Updates
from .vectors import Matrix, Vectors


class Pager:
    def __init__(self, store: Store, embedder: Embedder | str | None) -> None:
        self.store = store
        self.rankers: Mapping[str, Ranker] = shipped_rankers()
        self.linkers: Mapping[str, Linker] = shipped_linkers()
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
        depth: Depth = Depth.ALL,
    ) -> Iterator[Hit]:
        """Best first. Memories are read from the store `wanted` at a time, as they are asked for."""
        found = self.candidates(
            question, max(CANDIDATES, wanted), recent=recent, today=today, exclude=exclude
        )
        selection = self.selection(found)
        ranked = (
            selection.hits(wanted, depth, outdated=looks_back(question), explain=explain) if selection else ()
        )
        resumed = self._last_session(wanted, recent, exclude) if asks_to_resume(question) else ()
        return in_turn([resumed, ranked])

    def candidates(
        self,
        question: str,
        count: int = CANDIDATES,
        *,
        recent: Sequence[Memory] = (),
        today: date | None = None,
        exclude: Collection[str] = (),
        driven: bool = False,
    ) -> Candidates:
        """From the conversation or, if `driven`, from the memories of other drivers."""
        with self._reading():
            hidden = {*self._expired(), *(self.store.seqs(exclude).values() if exclude else ())}
            if not len(view := self._view(hidden).halves[driven]):
                return Candidates()
        query = read_casual_query(question, recent, today or date.today(), view.speakers)
        # Between two reads: an embedder can take long to load, and an open read holds up an erasure.
        vector = self.vectors.embed_question(query.text) if self.vectors else None
        with self._reading():
            if not len(view := self._view(hidden).halves[driven]):
                return Candidates()
            keywords, meaning = match_casual_keywords(query, self.store.index, view), None
            if self.vectors and vector is not None and (matrix := self.vectors.matrix(view.seqs)):
                meaning = match_casual_meaning(vector, matrix, view, keywords)
        if not len(places := gather(query, view, keywords, meaning, count)):
            return Candidates()
        places = places[np.argsort(-view.rows[places])]
        signals = measure_more(query, view, keywords, meaning, places)
        seqs, values = view.seqs[view.rows[places]].tolist(), np.array(list(signals.values()), np.float32)
        ranker = EMBEDDINGS if meaning else KEYWORDS
        context = Context(query, view, places, meaning)
        return Candidates(seqs, list(signals), values, ranker, view.corrections, hidden, context)

    def ranked(
        self, found: Candidates, batch: int, *, outdated: bool = False, explain: bool = False
    ) -> Iterator[Hit]:
        """A superseded version stands for the current one, and is itself a hit only if `outdated`."""
        if found.seqs:
            ranker = self.rankers[found.ranker]
            scores = ranker.score(found.names, found.values)
            order = np.argsort(-scores, kind="stable").tolist()
            for hit in fetch_hits(self.store, found, order, scores, batch, ranker if explain else None):
                if settled := with_newer(self.store, hit, found, outdated):
                    yield settled

    def selection(self, found: Candidates) -> Selection | None:
        """None if there are no candidates."""
        if not (context := found.context):
            return None
        matrix = context.meaning.matrix if context.meaning else None
        updates = self._updates(context.view, context.places, matrix)
        return Selection(self.store, found, context, self.rankers[found.ranker], updates)

    def updates_among(self, seqs: Collection[int]) -> list[tuple[str, str]]:
        """With no question to go by, the ids of each statement here and of a later one that updates it."""
        with self._reading():
            if not len(view := self._view(self._expired()).halves[False]):
                return []
            matrix = self.vectors.matrix(view.seqs) if self.vectors else None
        given = view.places(np.array(list(seqs), np.int64)).tolist()
        updates = self._updates(
            view, np.union1d(np.array(given, np.intp), np.arange(len(view))[-CANDIDATES:]), matrix
        )
        links = (link for place in given for link in updates.links(place, only=given))
        return [option.ids for option, chance in links if chance >= SURE]

    def _updates(self, view: View, places: Places, matrix: Matrix | None) -> Updates:
        """The search for updates among these candidates, with the weights that suit the embedder."""
        name = getattr(self.vectors.embedder, "name", "") if self.vectors and matrix else ""
        return Updates(self.store, view, places, matrix, self.linkers.get(name, self.linkers[KEYWORDS]))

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
