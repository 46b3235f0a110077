"""Which statements lean on one another, and which replace an earlier one. A small network says so.

This is done when paging, and not when storing, because the question shows which two are about one thing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice

import numpy as np

from ..memory import Memory
from ..store import Store
from ..store.traits import Flag
from .catalog import Floats, Places, View
from .ranker import Network, shipped_weights
from .signals import Signals, around, rank
from .statements import Statement, compare
from .vectors import Matrix

NOT_STATEMENTS = Flag.ASSISTANT | Flag.INQUIRY | Flag.SUMMARY

_SHORTLIST, _SHORTLIST_UNASKED = 12, 4  # The statements that the network reads beside one.
_AROUND = 60  # Messages on each side, which are considered whatever they say.
_HOLDERS = 12  # How far back one word is followed.
_WORDS = 10  # Of a statement, to follow.
_IRRELEVANT = -9.0  # As log-odds against the best hit.
_TELLING_FLAGS = (Flag.CHANGE, Flag.REBUTTAL, Flag.REQUEST, Flag.ASKS)


@dataclass(frozen=True)
class Link:
    """From one statement to another."""

    place: int  # Of the other.
    earlier: Memory
    later: Memory
    is_later: bool  # Which of the two the other is.
    signals: Mapping[str, float]
    vectors: Floats  # What the network reads of theirs. Empty without an embedder.
    belongs: float = 0.0  # The chance that whoever needs the one needs the other too.
    replaces: float = 0.0  # The chance that the later changes what the earlier said.

    @property
    def memory(self) -> Memory:
        return self.later if self.is_later else self.earlier

    @property
    def ids(self) -> tuple[str, str]:
        return self.earlier.id, self.later.id


@dataclass(frozen=True)
class Linker:
    network: Network
    centre: Floats  # The average message's vector, which says nothing of any one. Empty for keywords alone.
    axes: Floats  # (width, components): the directions in which messages differ most.

    def judge(self, links: Sequence[Link]) -> list[Link]:
        if not links:
            return []
        chances = (1 + np.tanh(self.network(tabulate(self._columns, links)) / 2)) / 2
        return [
            replace(link, belongs=b, replaces=r) for link, (b, r) in zip(links, chances.tolist(), strict=True)
        ]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.network.names)}


def tabulate(columns: Mapping[str, int], links: Sequence[Link]) -> Floats:
    """A row for each: its signals in these columns, and then its vectors."""
    rows = np.zeros((len(links), len(columns) + len(links[0].vectors)), np.float32)
    for row, link in zip(rows, links, strict=True):
        known = [name for name in link.signals if name in columns]
        row[[columns[name] for name in known]] = [link.signals[name] for name in known]
        row[len(columns) :] = link.vectors
    return rows


@cache
def shipped_linkers() -> dict[str, Linker]:
    """By the name of the embedder whose vectors it reads, and one for keywords alone."""
    return {
        name: Linker(
            Network.from_dict(each["network"]),
            *(np.array(each[key], np.float32) for key in ("centre", "axes")),
        )
        for name, each in shipped_weights()["linkers"].items()
    }


@dataclass(frozen=True)
class LinkSearch:
    store: Store
    view: View
    matrix: Matrix | None
    linker: Linker
    _read: dict[int, Statement | None] = field(default_factory=dict)  # By place, so that none is read twice.

    def links(
        self, place: int, relevance: Mapping[int, float] | None = None, among: Collection[int] | None = None
    ) -> list[Link]:
        return self.linker.judge(self.shortlist(place, relevance, among))

    def shortlist(
        self, place: int, relevance: Mapping[int, float] | None = None, among: Collection[int] | None = None
    ) -> list[Link]:
        """The speaker's few statements that are most like this one.

        `relevance` is each candidate's log-odds against the best hit. Without it, only later ones are sought.
        """
        if not (statement := self._statements([place]).get(place)):
            return []
        subjects = islice(statement.subjects.items(), _WORDS)
        latest = {stem: self.store.index.latest(word, _HOLDERS) for stem, word in subjects}
        holders = {stem: self.view.places(np.array(seqs, np.int64)) for stem, seqs in latest.items()}
        pool = _Pool(self.view, place, holders, relevance, [*(relevance or ()), *(among or ())])
        if self.matrix and len(self.linker.centre):
            pool.vectors = around(self.linker.centre, self.matrix.take(self.view.rows[pool.places]))
        others = self._statements(pool.best(among))
        chosen = pool.places.searchsorted(list(others))
        signals = {name: values.tolist() for name, values in pool.signals(chosen).items()}
        own, *theirs = (
            np.zeros((1 + len(chosen), 0), np.float32)
            if pool.vectors is None
            else pool.vectors[[pool.own, *chosen]] @ self.linker.axes
        )
        links = []
        for number, (at, other) in enumerate(others.items()):
            order = 1 if signals["is_later"][number] else -1
            earlier, later = (statement, other)[::order]
            if not later.repeats(earlier):
                pair = compare(earlier, later, pool.rarity) | {
                    name: each[number] for name, each in signals.items()
                }
                vectors = np.concatenate([*(own, theirs[number])[::order], 10 * own * theirs[number]])
                links.append(Link(at, earlier.memory, later.memory, order > 0, pair, vectors))
        return links

    def _statements(self, places: Sequence[int]) -> dict[int, Statement]:
        """Those of them that are current and state something."""
        view = self.view
        new = [
            place for place in places if place not in self._read and not view["flags"][place] & NOT_STATEMENTS
        ]
        asked = {place: view.seq_at(place - 2) for place in new if view.is_rebuttal(place)}
        memories = self.store.fetch([*map(view.seq_at, new), *asked.values()]) if new else {}
        for place in new:
            memory, question = memories.get(view.seq_at(place)), memories.get(asked.get(place, 0))
            current = memory and memory.status == "active"
            self._read[place] = (
                Statement(memory, question.content if question else "") if memory and current else None
            )
        return {place: statement for place in places if (statement := self._read.get(place))}


class _Pool:
    """The statements that one might be linked with, and how each stands beside its rivals."""

    def __init__(
        self,
        view: View,
        place: int,
        holders: Mapping[str, Places],
        relevance: Mapping[int, float] | None,
        also: Sequence[int],
    ) -> None:
        flags, nothing = view["flags"], np.zeros(0, np.intp)
        holding = np.concatenate([nothing, *holders.values()])
        # To put right a reply that quotes the statement is to speak straight after the statement.
        replies, counts = np.unique(holding[flags[holding] & Flag.ASSISTANT > 0], return_counts=True)
        answering = replies[(counts > 1) & (replies < len(view) - 1)]
        answering = answering[view.continues[answering]] + 1
        near = np.arange(max(place - _AROUND, 0), min(place + _AROUND + 1, len(view)))
        places = np.unique(np.concatenate([holding, answering, near, np.array(also, np.intp)]))
        places = places[
            (flags[places] & NOT_STATEMENTS == 0) & (view["speaker"][places] == view["speaker"][place])
        ]
        self.view, self.places, self.own = view, places, int(places.searchsorted(place))

        stating = {stem: found[view.among(found, places)] for stem, found in holders.items()}
        self.rarity = {stem: max(len(found) - 1, 1) ** -0.5 for stem, found in stating.items()}
        shared = np.zeros(len(places))
        for stem, found in stating.items():
            shared[places.searchsorted(found)] += self.rarity[stem]
        self.shared = np.log1p(shared)
        self.order = np.lexsort((view.rows[places], view["at"][places])).argsort()  # In time.
        self.steps = self.order - self.order[self.own]
        self.same_session = view.session[places] == view.session[place]
        self.adjacent = self.same_session & (np.abs(self.steps) == 1) & (np.abs(places - place) <= 2)
        self.adjacent |= view.among(places, answering) & (self.steps > 0)
        self.asked = relevance is not None
        known = relevance or {}
        self.relevance = np.maximum([known.get(each, _IRRELEVANT) for each in places.tolist()], _IRRELEVANT)
        self.vectors: Floats | None = None

    def best(self, among: Collection[int] | None) -> list[int]:
        flags = self.view["flags"][self.places]
        rough = (
            self.shared
            + self.adjacent
            + self.relevance / 9
            + 0.3 * (flags & Flag.CHANGE > 0) * (self.steps > 0)
        )
        if self.vectors is not None:
            rough += 4 * (self.vectors @ self.vectors[self.own])
        allowed = self.steps != 0 if self.asked else self.steps > 0
        if among is not None:
            allowed &= np.isin(self.places, list(among))
        order = np.lexsort((-self.order, -rough))  # Of equals, the newest.
        return list(
            self.places[order[allowed[order]][: _SHORTLIST if self.asked else _SHORTLIST_UNASKED]].tolist()
        )

    def signals(self, chosen: Places) -> Signals:
        """Of the pair that each of these makes with the statement."""
        is_later = self.steps[chosen] > 0
        earlier, later = np.where(is_later, self.own, chosen), np.where(is_later, chosen, self.own)
        records = self.view.records.take(self.view.rows[self.places])
        rivals = np.ones((len(chosen), len(self.places)), bool)
        rivals[:, self.own] = rivals[np.arange(len(chosen)), chosen] = False
        signals = {
            "is_later": is_later,
            "adjacent": self.adjacent[chosen],
            "same_session": self.same_session[chosen],
            "has_speaker": records["speaker"][chosen] != 0,
            "shared_margin": self.shared[chosen] - (self.shared * rivals).max(axis=1, initial=0),
            "as_alike": np.log1p(
                ((self.shared >= np.maximum(self.shared[chosen, None] - 0.05, 0.1)) & rivals).sum(axis=1)
            ),
            "no_question": np.full(len(chosen), not self.asked),
        }
        for name, which in (("earlier", earlier), ("later", later)):
            signals |= {
                f"{name}_{flag.name.lower()}": records["flags"][which] & flag > 0 for flag in _TELLING_FLAGS
            }
            signals |= {
                f"{name}_{trait}": records[trait][which] > 0
                for trait in ("first_day", "past", "first_person")
            }
        if self.asked:
            signals |= {
                "own_relevance": np.full(len(chosen), self.relevance[self.own] / 3),
                "earlier_relevance": self.relevance[earlier] / 3,
                "later_relevance": self.relevance[later] / 3,
                "relevance_rank": rank(self.relevance)[chosen],
            }
        if self.vectors is not None:
            signals["alike"] = alike = 5 * self.vectors[chosen] @ self.vectors[self.own]
            # A message leans on what is most like it of all that came before, if on anything.
            sides = {
                "before": (later, self.order < self.order[later, None]),
                "after": (earlier, self.order > self.order[earlier, None]),
            }
            for name, (which, side) in sides.items():
                others = np.where(rivals & side, 5 * self.vectors[which] @ self.vectors.T, 0)
                signals[f"alike_margin_{name}"] = alike - others.max(axis=1, initial=0)
                signals[f"alike_rank_{name}"] = np.log1p(
                    ((others > alike[:, None]) & rivals & side).sum(axis=1)
                )
        return signals
