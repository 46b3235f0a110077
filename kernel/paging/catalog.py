"""A scope's traits in memory, as columns, so that a question can weigh every memory at once."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..store.index import SearchIndex
from ..store.traits import LAYOUT, Flag
from ..text.passages import LONG

Floats = NDArray[np.float32]
Places = NDArray[np.intp]

RECORD = np.dtype([(name, f"<{code}") for name, code in LAYOUT.items()])
_TERSE, _BRIEF = 5, 50  # Words.
_PAUSE = 15 * 60  # Seconds of silence that end a burst.


@dataclass(frozen=True)
class View:
    """The memories that count for a question, in reading order: session by session, turn by turn.

    A *row* is a memory's index in the catalog, and a *place* is its index here.
    """

    records: NDArray[Any]
    seqs: NDArray[np.int64]  # By row.
    rows: Places  # By place.
    formed: Places  # The rows of formed facts and summaries. They have no place, and lead to their sources.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A trait, by place."""
        if name not in self._columns:
            self._columns[name] = self.records[name][self.rows]
        return self._columns[name]

    def places(self, seqs: NDArray[np.int64]) -> Places:
        """Of those among `seqs` that are in view."""
        places = self.locate(seqs)
        return places[places >= 0]

    def locate(self, seqs: NDArray[np.int64]) -> Places:
        """The place of each, or -1."""
        rows = np.minimum(self.seqs.searchsorted(seqs), len(self.seqs) - 1)
        return np.where(self.seqs[rows] == seqs, self._place_of_row[rows], -1)

    def led_to(self, seqs: NDArray[np.int64]) -> Places:
        """In order, the places of these memories and of those that they lead to."""
        lenders, borrowers = self.leads
        led = borrowers[np.isin(self.seqs[lenders], seqs)]
        return np.union1d(self.places(seqs), led) if len(led) else np.sort(self.places(seqs))

    def summarised(self, seqs: NDArray[np.int64]) -> Places:
        """The sessions that the summaries among these are of."""
        summaries, sources = self._summaries
        return np.unique(self.session[sources[np.isin(self.seqs[summaries], seqs)]])

    def facts_of(self, place: int) -> list[int]:
        """The seqs of the facts that were formed from it."""
        facts, sources = self._facts
        return list(self.seqs[facts[sources == place]].tolist())

    def corrections_of(self, place: int) -> list[int]:
        """The seqs of the right answers that the user gave to replies that were taken from it."""
        corrections, corrected = self._corrections
        return list(self.seqs[corrections[corrected == place]].tolist())

    @staticmethod
    def among(places: Places, ordered: Places) -> NDArray[np.bool_]:
        """`np.isin`, in a time that does not grow with `ordered`."""
        return np.asarray(ordered.searchsorted(places, "right") > ordered.searchsorted(places))

    def seq_at(self, place: int) -> int:
        return int(self.seqs[self.rows[place]])

    def is_rebuttal(self, place: int) -> bool:
        return bool(len(self.rebuttals) and self.among(np.array([place]), self.rebuttals)[0])

    def flagged(self, flag: Flag) -> NDArray[np.bool_]:
        return np.asarray(self["flags"] & int(flag) > 0)

    @cached_property
    def halves(self) -> tuple["View", "View"]:
        """The conversation, and what belongs to other drivers."""
        driven = self.flagged(Flag.DRIVEN)
        return replace(self, rows=self.rows[~driven]), replace(
            self, rows=self.rows[driven], formed=self.formed[:0]
        )

    @cached_property
    def continues(self) -> NDArray[np.bool_]:
        """For each place but the first, whether it is in the same session as the one before."""
        return np.asarray(self["session"][1:] == self["session"][:-1])

    @cached_property
    def session(self) -> Places:
        """Sessions numbered from 0, by place."""
        return np.cumsum(np.concatenate([[False], ~self.continues]))

    @cached_property
    def burst(self) -> Places:
        """Numbered likewise: each run of messages that one speaker sent in one go."""
        voice = self["speaker"] ^ self.flagged(Flag.ASSISTANT)
        goes_on = self.continues & (voice[1:] == voice[:-1]) & (np.abs(np.diff(self["at"])) < _PAUSE)
        return np.cumsum(np.concatenate([[False], ~goes_on]))

    @cached_property
    def leads(self) -> tuple[Places, Places]:
        """Rows whose words and meaning count for another memory too, and the place of that one.

        A formed fact leads to its sources, and a question to the "no, 241" that put its answer right.
        """
        facts, sources = self._facts
        return np.concatenate([facts, self.rows[self.rebuttals - 2]]), np.concatenate(
            [sources, self.rebuttals]
        )

    @cached_property
    def session_starts(self) -> Places:
        return np.flatnonzero(np.diff(self.session, prepend=-1))

    @cached_property
    def session_sizes(self) -> Places:
        return np.bincount(self.session)

    @cached_property
    def brevity(self) -> Floats:
        """BM25's weight for one occurrence of a word."""
        length = self["length"].astype(np.float32)
        return np.asarray(2.2 / (1 + 1.2 * (0.5 + 0.5 * length / max(length.mean(), 1))), np.float32)

    @cached_property
    def bare_questions(self) -> Places:
        """Questions that state nothing, and are not about the person they are put to."""
        return np.flatnonzero(self.flagged(Flag.ONLY_ASKS) & (self["second_person"] == 0))

    @cached_property
    def long(self) -> Places:
        """The messages that have passages."""
        return np.flatnonzero(self["length"] > LONG)

    @cached_property
    def answers(self) -> Places:
        """The assistant's replies to bare questions of fact."""
        replies = self.flagged(Flag.ASSISTANT)
        asked = self.flagged(Flag.INQUIRY) & ~replies
        return np.flatnonzero(asked[:-1] & replies[1:] & self.continues) + 1

    @cached_property
    def rebuttals(self) -> Places:
        """What the user said straight after one of `answers` to put it right, such as "no, 241"."""
        after = self.answers[self.answers < len(self) - 1]
        after = after[self.continues[after]] + 1
        flags, terse = self["flags"][after], self["length"][after] <= _TERSE
        opposes = (flags & (Flag.REBUTTAL | Flag.CHANGE) > 0) | (terse & (flags & Flag.NUMBER > 0))
        return np.asarray(after[opposes & (flags & (Flag.ASSISTANT | Flag.INQUIRY | Flag.REQUEST) == 0)])

    @cached_property
    def recalled(self) -> Places:
        """The `answers` that can only have come from memory or a guess. A long one explains something."""
        personal = (self["first_person"][self.answers - 1] > 0) & self.flagged(Flag.OWN_REPLY)[self.answers]
        return np.asarray(self.answers[personal | (self["length"][self.answers] <= _BRIEF)])

    @cached_property
    def speaker_shares(self) -> dict[int, float]:
        keys, counts = np.unique(self["speaker"], return_counts=True)
        return dict(zip(keys.tolist(), (counts / len(self)).tolist(), strict=True))

    @cached_property
    def speakers(self) -> frozenset[int]:
        return frozenset(self.speaker_shares) - {0}

    @cached_property
    def repeated(self) -> Places:
        """The memories that were said again later, word for word."""
        return self._all_but_the_last(self["copy"])

    @cached_property
    def repeated_within_a_day(self) -> Places:
        return self._all_but_the_last(self["copy"] ^ self["day"])

    @cached_property
    def _facts(self) -> tuple[Places, Places]:
        return self._about(self.formed[self.records["flags"][self.formed] & Flag.SUMMARY == 0])

    @cached_property
    def _summaries(self) -> tuple[Places, Places]:
        return self._about(self.formed[self.records["flags"][self.formed] & Flag.SUMMARY > 0])

    @cached_property
    def _corrections(self) -> tuple[Places, Places]:
        return self._about(self.rows[self["about"] > 0])

    def _about(self, rows: Places) -> tuple[Places, Places]:
        """These rows, once for each memory in view that they are about, and its place."""
        places = self.locate(np.concatenate([self.records[name][rows] for name in ("about", "about_too")]))
        return np.tile(rows, 2)[places >= 0], places[places >= 0]

    def _all_but_the_last(self, keys: NDArray[np.int64]) -> Places:
        ordered = np.sort(keys)
        places = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
        places = places[np.lexsort((self.rows[places], self["at"][places], keys[places]))]
        return np.asarray(places[:-1][keys[places[1:]] == keys[places[:-1]]])

    @cached_property
    def _place_of_row(self) -> Places:
        places = np.full(len(self.seqs), -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return {}


class Catalog:
    """It follows the index, whichever process writes to it."""

    def __init__(self, index: SearchIndex) -> None:
        self.index = index
        self.forget()

    def forget(self) -> None:
        self.generation: bytes | None = None
        self._data = b""
        self._whole = self._view = _arrange(self._data)
        self._hidden: frozenset[int] = frozenset()

    def view(self, hidden: Collection[int]) -> View:
        """Everything, as if the memories with these seqs had never been stored."""
        self.generation = self.index.generation()
        last = int(self._whole.seqs[-1]) if self._data else 0
        if self.generation and (new := list(self.index.records(last))):
            self._data = b"".join([self._data, *new])
            self._whole = self._view = _arrange(self._data)
            self._hidden = frozenset()
        if not hidden or not self._data:
            return self._whole
        if self._hidden != frozenset(hidden):
            self._hidden, whole = frozenset(hidden), self._whole
            rows = np.delete(whole.rows, whole.places(np.fromiter(hidden, np.int64)))
            formed = whole.formed[~np.isin(whole.seqs[whole.formed], list(hidden))]
            self._view = replace(whole, rows=rows, formed=formed)
        return self._view


def _arrange(data: bytes) -> View:
    records = np.frombuffer(data, RECORD)
    rows, formed = np.argsort(records["session"], kind="stable"), records["flags"] & Flag.FORMED > 0
    return View(records, records["seq"].copy(), rows[~formed[rows]], np.flatnonzero(formed))
