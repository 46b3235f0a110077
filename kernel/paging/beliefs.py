"""From scores to hits: as many as the pager believes in, each with what it needs beside it.

A *belief* is a memory's share of a softmax over the scores. It also passes along links.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..memory import Memory
from ..store.derived import sources
from ..store.traits import Flag
from .candidates import Candidates
from .catalog import Floats
from .hits import Depth, Hit, Request
from .links import Link, LinkSearch
from .ranker import Ranker
from .statements import Statement

WORTH_A_PLACE = 0.06  # The least belief that is loaded, times the size of the window.
ALWAYS = 2  # Hits that load however little is believed of them.
ANCHORS, ANCHOR_BELIEF = 4, 0.04  # The hits whose links are searched for with the question.
LEAST_LINK = 0.1
SURE, VERY_SURE = 0.45, 0.85  # From these chances, a change is marked: on the best hit, and on any other.
_LINKED = 30  # Hits that are checked for a later change.
_MOST_CHANGES = 8  # Of one value, that come with it.
_SHORT_HISTORY = 150  # Messages.
_SHORT_QUESTION = 12  # Words. A longer one often tells something in passing.
_SHORT_PERIOD, _QUIET_PERIOD = 2, 8  # All of a period is loaded if it has so few days, or so few statements.


class Beliefs:
    """By place, for one question."""

    def __init__(
        self, readings: Sequence[Candidates], ranker_for: Callable[[Candidates], Ranker], search: LinkSearch
    ) -> None:
        self.search, self.store, self.view, self.query = search, search.store, search.view, readings[0].query
        self._ranker, self.readings = ranker_for, readings
        self.beliefs: dict[int, float] = {}
        self._scored: dict[
            int, tuple[int, int, float]
        ] = {}  # Its best reading, its row there, and its score.
        self._links: dict[int, list[Link]] = {}
        self._led_by: dict[int, str] = {}
        total = sum(found.query.odds for found in readings)
        for number, found in enumerate(readings):
            scores, evidence = (
                self._ranker(found).score(found).astype(np.float64),
                self._may_be_evidence(found),
            )
            odds = np.exp(np.minimum(scores - scores[evidence].max(initial=scores.min()), 0)) * evidence
            shares = odds / max(odds.sum(), 1) * found.query.odds / total
            for row, (place, share) in enumerate(zip(found.places.tolist(), shares.tolist(), strict=True)):
                if share >= self.beliefs.setdefault(place, 0):
                    self._scored[place] = number, row, float(scores[row])
                self.beliefs[place] += share
        best = max(self.beliefs.values())
        self.relevance = {place: math.log(each / best) for place, each in self.beliefs.items() if each}

    def anchors(self) -> Iterator[int]:
        """The likeliest hit that has not been one yet, which may have been found by the last one's links."""
        seen: set[int] = set()
        while len(seen) < min(ANCHORS, len(self.beliefs)):
            place = max(self.beliefs.keys() - seen, key=lambda each: (self.beliefs[each], each))
            if not self.beliefs[place] or (seen and self.beliefs[place] < ANCHOR_BELIEF):
                return
            seen.add(place)
            yield place

    def follow_links(self) -> None:
        """So that "she doubled it" is believed nearly as much as the dose that it leans on."""
        for place in self.anchors():
            self._links[place] = self.search.links(place, self.relevance)
            for link in self._links[place]:
                passed = self.beliefs[place] * link.belongs
                if link.belongs >= LEAST_LINK and passed > self.beliefs.get(link.place, 0):
                    self.beliefs[link.place] = passed
                    self._led_by[link.place] = link.ids[not link.is_later]

    def hits(self, request: Request, *, outdated: bool) -> Iterator[Hit]:
        """A superseded version stands for the current one, and is itself a hit only if `outdated`."""
        parts = [self._ranker(found).contributions(found) for found in self.readings if request.explain]
        order, count = iter(self._order(request)), 0
        while places := list(islice(order, max(request.wanted, 8))):
            for place, memory in self._fetch(places).items():
                if request.depth is not Depth.ALL and self._misleads(place, memory):
                    continue
                hit = self._hit(place, memory, parts)
                if memory.status == "superseded":
                    yield from self._current_version(hit, outdated)
                else:
                    yield self._with_changes(place, hit, first=not count) if count < _LINKED else hit
                count += 1

    def _may_be_evidence(self, found: Candidates) -> NDArray[np.bool_]:
        """What the assistant recalled is not, nor a short question, unless they are what is asked about."""
        query, view, places = found.query, self.view, found.places
        evidence = ~view.among(places, view.rebuttals - 1 if query.asks_assistant else view.recalled)
        if query.context:  # They match themselves best of all, and are in the chat already.
            evidence &= ~np.isin(
                found.seqs, list(self.store.seqs(turn.id for turn in query.context).values())
            )
        if not query.asks_questions:
            asking = view["flags"][places] & (Flag.INQUIRY | Flag.ASSISTANT) == Flag.INQUIRY
            short = asking & (view["speaker"][places] == 0) & (view["length"][places] <= _SHORT_QUESTION)
            asked, earlier = Statement(Memory(query.text or "?")), self._fetch(places[short].tolist())
            evidence &= ~np.isin(
                places, [at for at, each in earlier.items() if Statement(each).adds_nothing(asked)]
            )
        return evidence

    def _order(self, request: Request) -> list[int]:
        beliefs = self.beliefs
        order = sorted(beliefs, key=lambda place: (-beliefs[place], -self._scored.get(place, (0, 0, 0))[2]))
        if request.depth is Depth.ALL:
            return order
        order = [place for place in order if beliefs[place]]
        if request.depth is Depth.EVIDENCE:
            return order
        # A count, a list or a long history spreads the belief thin, and a greeting spreads it evenly.
        spread = 4 if self.query.asks_several else min(4, max(1, len(self.view) / _SHORT_HISTORY))
        least = WORTH_A_PLACE / max(request.wanted, 1) / spread
        least, dated = (1 if self.query.only_greets else least), self._of_the_period(order)
        return [
            place for n, place in enumerate(order) if n < ALWAYS or beliefs[place] >= least or place in dated
        ]

    def _of_the_period(self, order: list[int]) -> set[int]:
        if not (period := self.query.period):
            return set()
        places, first, last = np.array(order, np.intp), period.first.toordinal(), period.last.toordinal()
        days = np.array([self.view[name][places] for name in ("day", "first_day", "last_day")])
        stated = self.view["flags"][places] & (Flag.ASSISTANT | Flag.INQUIRY) == 0
        within = places[((days >= first) & (days <= last)).any(axis=0) & stated]
        return set(within.tolist()) if period.days <= _SHORT_PERIOD or len(within) <= _QUIET_PERIOD else set()

    def _misleads(self, place: int, reply: Memory) -> bool:
        """A reply that the user called wrong, or a "noted, locker 214", which would outlive a change."""
        view = self.view
        if reply.source_role != "assistant" or not place or not view.continues[place - 1]:
            return False
        if reply.metadata.get("feedback") == "wrong":
            return True
        if not (values := Statement(reply).specifics) or view["flags"][place - 1] & (
            Flag.REQUEST | Flag.ASKS
        ):
            return False
        return any(values <= set(Statement(told).words) for told in self._fetch([place - 1]).values())

    def _hit(self, place: int, memory: Memory, parts: Sequence[Floats]) -> Hit:
        hit = Hit(self.view.seq_at(place), memory, "ranked", belief=self.beliefs[place])
        if place in self._led_by:
            return replace(hit, reason=f"goes with {self._led_by[place]}")
        number, row, score = self._scored[place]
        why = (
            dict(zip(self.readings[number].names, parts[number][row].tolist(), strict=True)) if parts else {}
        )
        return replace(hit, score=score, signals=why)

    def _current_version(self, hit: Hit, outdated: bool) -> Iterator[Hit]:
        last = max(self.store.versions([hit.seq]).get(hit.seq, [hit.seq]))
        for place, memory in self._fetch(self.view.places(np.array([last])).tolist()).items():
            if memory.status != "superseded":
                current = self._with_changes(place, replace(hit, seq=last, memory=memory), first=False)
                replacing = Hit(last, memory, f"replaces {hit.memory.id}")
                yield (
                    replace(hit, newer=[replacing, *current.newer], updates=current.updates)
                    if outdated
                    else current
                )

    def _with_changes(self, place: int, hit: Hit, *, first: bool) -> Hit:
        enough, newer, updates = SURE if first else VERY_SURE, dict[int, Hit](), list[tuple[str, str]]()
        waiting = [(place, hit.memory)]
        while waiting and len(newer) < _MOST_CHANGES:
            at, earlier = waiting.pop()
            if at not in self._links:
                self._links[at] = self.search.links(at)
            guessed = {
                link.place: link.later
                for link in self._links[at]
                if link.is_later and link.replaces >= enough
            }
            for onward, later in sorted((guessed | self._put_right(at)).items()):
                updates.append((earlier.id, later.id))
                if onward not in newer and onward != place:
                    newer[onward] = Hit(self.view.seq_at(onward), later, f"updates {earlier.id}")
                    waiting.append((onward, later))
        for link in self._links[place]:
            # Too unsure to mark, as among many alike. To load these can do no harm.
            announced = link.signals["later_change"] and link.signals["share_of_later"] >= 1
            likely = link.is_later and (announced or link.replaces >= SURE)
            if likely and link.place not in newer and len(newer) < _MOST_CHANGES:
                newer[link.place] = Hit(
                    self.view.seq_at(link.place), link.later, f"may update {hit.memory.id}"
                )

        related = []
        if self.view.is_rebuttal(place):  # Without its question, "no, 241" would say nothing.
            asked = self._fetch([place - 2]).items()
            related += [
                Hit(self.view.seq_at(at), each, f"is answered by {hit.memory.id}") for at, each in asked
            ]
        for link in sorted(self._links[place], key=lambda link: -link.belongs):
            if not link.is_later and link.replaces >= enough:
                related.append(
                    Hit(self.view.seq_at(link.place), link.memory, f"is updated by {hit.memory.id}")
                )
                updates.append(link.ids)
            elif first and link.belongs >= SURE and link.place not in newer:
                related.append(Hit(self.view.seq_at(link.place), link.memory, f"goes with {hit.memory.id}"))
        if self.query.period:  # What held then comes before what holds now.
            return replace(hit, related=[*newer.values(), *related], updates=updates)
        return replace(hit, newer=list(newer.values()), related=related, updates=updates)

    def _put_right(self, place: int) -> dict[int, Memory]:
        """The changes on record: a correction of a reply, or a new version of a fact formed from it."""
        view = self.view
        seqs = list(view.corrections_of(place))
        facts = view.facts_of(place)
        for seq, versions in (self.store.versions(facts) if facts else {}).items():
            last, current = max(versions.items())
            if current.status == "active" and current.content != versions[seq].content:
                # The user's edit has no sources, and speaks for itself.
                seqs += self.store.seqs(sources(current)).values() if sources(current) else [last]
        later = self._fetch([at for at in view.places(np.array(seqs, np.int64)).tolist() if at != place])
        return {at: memory for at, memory in later.items() if memory.status == "active"}

    def _fetch(self, places: Sequence[int]) -> dict[int, Memory]:
        """Less any that another process has just erased."""
        seqs = {place: self.view.seq_at(place) for place in places}
        memories = self.store.fetch(seqs.values()) if seqs else {}
        return {place: memories[seq] for place, seq in seqs.items() if seq in memories}
