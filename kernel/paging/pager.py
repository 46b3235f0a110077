"""From a question to memories in order of merit."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date

import numpy as np

from ..store import Store
from ..store.database import explained, snapshot
from ..store.traits import is_formed
from .beliefs import SURE, Beliefs
from .candidates import CANDIDATES, Candidates, gather, match_keywords, match_meaning
from .catalog import Catalog, View
from .hits import Hit, Request, in_turn
from .links import Linker, LinkSearch, shipped_linkers
from .models import Embedder
from .query import asks_to_resume, read_question
from .ranker import EMBEDDINGS, KEYWORDS, Ranker, shipped_rankers
from .signals import measure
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

    def hits(self, request: Request) -> Iterator[Hit]:
        """Best first. Memories are read from the store a few at a time, as they are asked for."""
        rankings = []
        if asks_to_resume(request.question):
            turns = self.store.last_session(request.wanted, request.recent, request.exclude)
            rankings.append(Hit(seq, memory, "last session") for seq, memory in turns.items())
        if not (readings := self.readings(request)):
            return in_turn(rankings)
        beliefs = self.beliefs(readings)
        beliefs.follow_links()
        about_the_past = beliefs.query.looks_back or beliefs.query.period is not None
        return in_turn([*rankings, beliefs.hits(request, outdated=about_the_past)])

    def matches(self, request: Request, *, outdated: bool) -> Iterator[Hit]:
        """By the question alone, in turn with the formed memories that hold its words."""
        holding = self.store.fetch(self.store.index.search(request.question, CANDIDATES)).items()
        formed = (
            Hit(seq, memory, "formed")
            for seq, memory in holding
            if is_formed(memory) and (outdated or memory.status != "superseded")
        )
        readings = self.readings(request)
        return in_turn([self.beliefs(readings).hits(request, outdated=outdated) if readings else (), formed])

    def readings(self, request: Request, *, driven: bool = False) -> list[Candidates]:
        """The candidates for each reading of the question, likeliest first.

        They come from the conversation or, if `driven`, from the memories of other drivers.
        """
        with self._reading():
            hidden = {
                *self.store.expired(),
                *(self.store.seqs(request.exclude).values() if request.exclude else ()),
            }
            if not len(view := self._view(hidden).halves[driven]):
                return []
        queries = read_question(
            request.question, request.recent, request.today or date.today(), view.speakers
        )
        # Between two reads: an embedder can take long to load, and an open read holds up an erasure.
        vectors = [
            self.vectors.embed_question(each.text, view.seqs) if self.vectors else None for each in queries
        ]
        readings = []
        with self._reading():
            view = self._view(hidden).halves[driven]
            for query, vector in zip(queries, vectors, strict=True) if len(view) else ():
                keywords, meaning = match_keywords(query, self.store.index, view), None
                if self.vectors and vector is not None and (matrix := self.vectors.matrix(view.seqs)):
                    meaning = match_meaning(vector, matrix, view, keywords)
                if len(places := gather(query, view, keywords, meaning, max(CANDIDATES, request.wanted))):
                    readings.append(measure(query, view, keywords, meaning, places))
        return sorted(readings, key=lambda found: -found.query.odds)

    def beliefs(self, readings: list[Candidates]) -> Beliefs:
        return Beliefs(readings, self.ranker_for, self._link_search(readings[0].view, readings[0].matrix))

    def ranker_for(self, found: Candidates) -> Ranker:
        """The embedder's own, or else the one that suits any."""
        if not found.matrix:
            return self.rankers[KEYWORDS]
        return self.rankers.get(self._embedder_name) or self.rankers[EMBEDDINGS]

    def updates_among(self, seqs: Collection[int]) -> list[tuple[str, str]]:
        """With no question to go by, the ids of each statement here and of a later one that updates it."""
        with self._reading():
            if not len(view := self._view(self.store.expired()).halves[False]):
                return []
            search = self._link_search(view, self.vectors.matrix(view.seqs) if self.vectors else None)
        given = view.places(np.array(list(seqs), np.int64)).tolist()
        return [
            link.ids for place in given for link in search.links(place, among=given) if link.replaces >= SURE
        ]

    def _link_search(self, view: View, matrix: Matrix | None) -> LinkSearch:
        name = self._embedder_name if matrix else KEYWORDS
        return LinkSearch(self.store, view, matrix, self.linkers.get(name, self.linkers[KEYWORDS]))

    @property
    def _embedder_name(self) -> str:
        return getattr(self.vectors.embedder, "name", "") if self.vectors else ""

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
