"""Version 2's hits: as many as the ranker believes in, each with what updates it and what it updates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..drivers import Depth, Hit
from ..memory import Memory
from ..store import Store
from ..store.traits import Flag
from .candidates import Candidates, Context, fetch_hits, with_newer
from .ranker import Ranker
from .statements import Statement
from .updates import LIKELY, SURE, Option, Updates

LEAST_BELIEF = 0.001  # A hit with less is not worth its place.
_ALWAYS = 4  # Hits that load however little is believed of them.
_ANCHORS, _ANCHOR_BELIEF = 3, 0.05  # The hits whose updates are searched for.
_UNLIKELY = 0.01
_VERY_SURE = 0.85  # For a mark on any hit but the best, which is less likely to help.
_HOPS = 2  # From an update on to its own.
_SHORT_QUESTION = 12  # Words. A longer one often tells something in passing.
_SHORT_PERIOD = 2  # Days, of which everything is loaded.


class Selection:
    def __init__(
        self, store: Store, found: Candidates, context: Context, ranker: Ranker, updates: Updates
    ) -> None:
        self.store, self.found, self.context, self.ranker = store, found, context, ranker
        self.scores = ranker.score(found.names, found.values)
        # What the assistant recalled is no evidence. Asked for its own words, it is, unless it was put right.
        view = context.view
        self.evidence = ~view.among(
            context.places, view.rebuttals - 1 if context.query.asks_assistant else view.recalled
        )
        self.evidence[self._empty_questions()] = False
        relevance = self.scores - (self.scores[self.evidence] if self.evidence.any() else self.scores).max()
        odds = np.exp(np.minimum(relevance, 0)) * self.evidence
        self.beliefs = odds / max(odds.sum(), 1)
        best = np.argsort(-self.beliefs, kind="stable")[:_ANCHORS].tolist()
        self.anchors = best[:1] + [column for column in best[1:] if self.beliefs[column] >= _ANCHOR_BELIEF]
        in_order = np.argsort(context.places)
        self.updates = replace(updates, candidates=context.places[in_order], relevance=relevance[in_order])

    def hits(
        self, batch: int, depth: Depth, *, outdated: bool = False, explain: bool = False
    ) -> Iterator[Hit]:
        order, column_of = self._order(depth), {seq: column for column, seq in enumerate(self.found.seqs)}
        explainer = self.ranker if explain else None
        for hit in fetch_hits(self.store, self.found, order, self.scores, batch, explainer):
            column = column_of[hit.seq]
            place, hit = int(self.context.places[column]), replace(hit, belief=float(self.beliefs[column]))
            if depth is not Depth.ALL and self._only_echoes(place, hit.memory):
                continue
            if settled := with_newer(self.store, hit, self.found, outdated):
                if hit.memory.status != "superseded":
                    settled = self._linked(settled, column)
                yield settled

    def _empty_questions(self) -> list[int]:
        """The user's short questions. They match well, and tell nothing but any name or number in them."""
        query, view = self.context.query, self.context.view
        if query.asks_questions:
            return []
        records = view.records.take(view.rows[self.context.places])
        asked = records["flags"] & (Flag.INQUIRY | Flag.ASSISTANT) == Flag.INQUIRY
        columns = np.flatnonzero(asked & (records["speaker"] == 0) & (records["length"] <= _SHORT_QUESTION))
        if not (column_of := {self.found.seqs[column]: int(column) for column in columns}):
            return []
        question, earlier = Statement(Memory(query.text)), self.store.fetch(column_of)
        return [column_of[seq] for seq, each in earlier.items() if _adds_nothing(each, question)]

    def _order(self, depth: Depth) -> list[int]:
        order = np.lexsort((-self.scores, ~self.evidence))
        if depth is not Depth.ALL:
            order = order[: self.evidence.sum()]
        if depth is Depth.BELIEVED:
            order = order[(np.arange(len(order)) < _ALWAYS) | self._wanted()[order]]
        return list(order.tolist())

    def _wanted(self) -> NDArray[np.bool_]:
        """A count or a list spreads the belief thin, and a question about a day wants all of that day."""
        query, view = self.context.query, self.context.view
        wanted = self.beliefs >= LEAST_BELIEF / (4 if query.asks_several else 1)
        if (period := query.period) and (period.last - period.first).days < _SHORT_PERIOD:
            records = view.records.take(view.rows[self.context.places])
            first, last = period.first.toordinal(), period.last.toordinal()
            said = (records["day"] >= first) & (records["day"] <= last)
            named = (records["first_day"] >= first) & (records["last_day"] <= last)
            wanted |= (said | named) & (records["flags"] & (Flag.ASSISTANT | Flag.INQUIRY) == 0)
        return np.asarray(wanted)

    def _only_echoes(self, place: int, reply: Memory) -> bool:
        """As in "noted, locker 214", which would outlive a change of locker."""
        view = self.context.view
        if reply.source_role != "assistant" or not place or not view.continues[place - 1]:
            return False
        if not (values := _values(reply)) or view["flags"][place - 1] & (Flag.REQUEST | Flag.ASKS):
            return False
        told = self.store.fetch([view.seq_at(place - 1)]).values()
        return any(values <= set(Statement(each).words) for each in told)

    def _linked(self, hit: Hit, column: int) -> Hit:
        place, is_anchor = int(self.context.places[column]), column in self.anchors
        enough = SURE if column == self.anchors[0] else _VERY_SURE
        links = self.updates.links(place, None if is_anchor else self.updates.cued(place))
        sure = last = [option for option, chance in links if chance >= enough]
        for _ in range(_HOPS if is_anchor else 0):
            onward = (link for option in last if option.is_later for link in self.updates.links(option.place))
            last = [option for option, chance in onward if option.is_later and chance >= enough]
            sure = sure + last
        likely = [
            option for option, chance in links if is_anchor and option.is_later and LIKELY <= chance < enough
        ]
        # Wording alone linked these when they were stored. It takes a clear no to part them.
        parted = {option.later.id for option, chance in links if option.is_later and chance < _UNLIKELY}
        newer = {each.seq: each for each in hit.newer if each.memory.id not in parted}
        newer |= {each.seq: each for each in self._hits(sure, hit, "updates", later=True)}
        related = self._question_answered(hit, place)
        if self.context.query.period:  # What held then comes before what holds now.
            newer, related = {}, [*newer.values(), *related]
        related += self._hits(sure, hit, "is updated by", later=False)
        related += self._hits(likely, hit, "may update", later=True)
        return replace(hit, newer=list(newer.values()), related=related, updates=[each.ids for each in sure])

    def _hits(self, options: list[Option], hit: Hit, reason: str, *, later: bool) -> list[Hit]:
        seq_at, why = self.context.view.seq_at, f"{reason} {hit.memory.id}"
        return [Hit(seq_at(each.place), each.memory, why) for each in options if each.is_later == later]

    def _question_answered(self, hit: Hit, place: int) -> list[Hit]:
        """Without it, "no, 241" would say nothing."""
        view = self.context.view
        asked = self.store.fetch([view.seq_at(place - 2)]) if view.is_rebuttal(place) else {}
        return [Hit(seq, memory, f"is answered by {hit.memory.id}") for seq, memory in asked.items()]


def _adds_nothing(earlier: Memory, asked: Statement) -> bool:
    return _values(earlier) <= set(asked.words) and Statement(earlier).amounts.keys() <= asked.amounts.keys()


def _values(memory: Memory) -> set[str]:
    """Its numbers and names."""
    statement = Statement(memory)
    names = {name.lower() for name in statement.values["name"]}
    return names | {word for word in statement.words if not word.isalpha()}
