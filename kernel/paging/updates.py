"""Finding the statements that update a paged one, and those that it updates.

This is done when paging, and not when storing, because the question shows which two are about one thing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ..memory import MESSAGE, Memory
from ..store import Store
from ..store.traits import Flag
from .catalog import Floats, Places, View
from .linker import Linker, Pair
from .pool import NOT_STATEMENTS, Pool, pool_around
from .statements import Statement, compare, wording
from .vectors import Matrix

LIKELY, SURE = 0.15, 0.6  # From these chances on, a pair is loaded together, and is shown as a change.

_HOLDERS = 12  # How far back one word is followed.
_WORDS = 10  # Of a statement, to follow.
_TELLING_FLAGS = {
    flag.name.lower(): int(flag) for flag in (Flag.CHANGE, Flag.REBUTTAL, Flag.REQUEST, Flag.ASKS)
}


@dataclass(frozen=True)
class Option:
    """A statement that may be the other half of a change."""

    earlier: Memory
    later: Memory
    place: int
    is_later: bool  # Which of the two it is.
    pair: Pair

    @property
    def memory(self) -> Memory:
        return self.later if self.is_later else self.earlier

    @property
    def ids(self) -> tuple[str, str]:
        return self.earlier.id, self.later.id


@dataclass(frozen=True)
class Updates:
    """The search for one question."""

    store: Store
    view: View
    candidates: Places  # In order.
    matrix: Matrix | None
    linker: Linker
    relevance: Floats | None = None  # Of each candidate: its score, less the best.
    _read: dict[int, Statement] = field(default_factory=dict)  # By place, so that none is parsed twice.

    def links(self, place: int, only: Sequence[int] | None = None) -> list[tuple[Option, float]]:
        """Each option for the statement at this place, with its chance."""
        return [
            link
            for options in self.options(place, only)
            for link in zip(options, self.linker.chances([each.pair for each in options]), strict=True)
        ]

    def options(self, place: int, only: Sequence[int] | None = None) -> list[list[Option]]:
        """The speaker's few statements that are most like this one: those before it, and those after."""
        if (only is not None and not only) or not (statement := self._statements([place]).get(place)):
            return []
        holders, matrix = self._holders(statement), self.matrix if self.linker.centre else None
        pool = pool_around(
            self.view,
            place,
            self.candidates,
            self.relevance,
            list(holders.values()),
            self.cued(place),
            lambda places: self.linker.centred(matrix.take(self.view.rows[places])) if matrix else None,
        )
        rarity = {stem: max(len(found) - 1, 1) ** -0.5 for stem, found in holders.items()}
        others = self._statements(pool.shortlist(only)).items()
        options = [
            found for at, other in others if (found := self._option(pool, statement, at, other, rarity))
        ]
        sides = ([each for each in options if each.is_later == later] for later in (False, True))
        return [side for side in sides if side]

    def cued(self, place: int) -> list[int]:
        """The statements that were linked with this one by their wording, when they were stored."""
        view = self.view
        later = view.corrections.get(view.seq_at(place), [])[-2:]
        seqs = [*later, view["corrects"][place], view["corrects_too"][place]]
        return view.places(np.array(seqs, np.int64)).tolist() if any(seqs) else []

    def _holders(self, statement: Statement) -> dict[str, list[int]]:
        """For each of its words, the places of the latest statements that hold it."""
        subjects = islice(statement.subjects.items(), _WORDS)
        latest = {stem: self.store.index.latest(word, _HOLDERS) for stem, word in subjects}
        seqs = np.array([seq for found in latest.values() for seq in found], np.int64)
        places = self.view.locate(seqs)
        kept = (places >= 0) & (self.view["flags"][places] & NOT_STATEMENTS == 0)
        place_of = dict(zip(seqs[kept].tolist(), places[kept].tolist(), strict=True))
        return {stem: [place_of[seq] for seq in found if seq in place_of] for stem, found in latest.items()}

    def _option(
        self, pool: Pool, statement: Statement, place: int, other: Statement, rarity: dict[str, float]
    ) -> Option | None:
        ours, theirs = (self.view.records[self.view.rows[each]] for each in (pool.place, place))
        is_later = bool((theirs["at"], theirs["seq"]) > (ours["at"], ours["seq"]))
        order = 1 if is_later else -1
        earlier, later = [statement, other][::order]
        if later.repeats(earlier):
            return None
        shared = {stem: rarity.get(stem, 0.5) for stem in statement.subjects if stem in other.subjects}
        signals = compare(earlier, later, shared) | pool.signals(place, is_later=is_later)
        for name, record in zip(("earlier", "later"), (ours, theirs)[::order], strict=True):
            flags, signals[f"{name}_dated"] = int(record["flags"]), bool(record["first_day"])
            signals[f"{name}_past_tense"] = bool(record["past"])
            signals |= {f"{name}_{kind}": bool(flags & flag) for kind, flag in _TELLING_FLAGS.items()}
        if not self.linker.centre:
            signals |= wording(earlier, later)
        vectors = pool.vectors_of((pool.place, place)[::order])
        return Option(earlier.memory, later.memory, place, is_later, Pair(signals, vectors))

    def _statements(self, places: Sequence[int]) -> dict[int, Statement]:
        """Those of them that are current messages and state something."""
        view = self.view
        seqs = {place: view.seq_at(place) for place in places if not view["flags"][place] & NOT_STATEMENTS}
        asked = {place: view.seq_at(place - 2) for place in seqs if view.is_rebuttal(place)}
        memories = self.store.fetch([*seqs.values(), *asked.values()]) if seqs else {}
        statements = {}
        for place, seq in seqs.items():
            memory, question = memories.get(seq), memories.get(asked.get(place, 0))
            current = memory and memory.type == MESSAGE and memory.status == "active"
            if memory and current:
                statement = Statement(memory, question.content if question else "")
                statements[place] = self._read.setdefault(place, statement)
        return statements
