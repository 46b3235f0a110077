"""Choosing the questions that share a window, since a question costs far less than a window."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from ..kernel import Memory
from .conversation import Question


@dataclass(frozen=True)
class Need:
    """What one question asks of its window."""

    question: Question
    wanted: Sequence[Memory] = ()  # Its evidence, and the hits that it must be told from.
    hits: Sequence[Memory] = ()  # The rest of its own page, best first.
    banned: frozenset[str] = frozenset()  # What would give away an answer that is withheld.

    @property
    def ids(self) -> set[str]:
        return {memory.id for memory in self.wanted}


def take_group(waiting: list[Need], size: int, fits: Callable[[set[str]], bool], rng: Random) -> list[Need]:
    """Take the last need, and then those that add the fewest memories to it."""
    group = [waiting.pop()]
    wanted, banned = group[0].ids, set(group[0].banned)
    while len(group) < size:
        options = [
            (len(need.ids - wanted) + 1.5 * rng.random(), place)
            for place, need in enumerate(waiting)
            if not need.question.follows
            and banned.isdisjoint(need.ids)
            and wanted.isdisjoint(need.banned)
            and fits(wanted | need.ids)
        ]
        if not options:
            break
        group.append(need := waiting.pop(min(options)[1]))
        wanted, banned = wanted | need.ids, banned | need.banned
    return group


def shared_ranking(group: Sequence[Need]) -> list[Memory]:
    """What they want, then every first hit, then every second one, and so on."""
    banned = {id for need in group for id in need.banned}
    hits = (memory for tier in zip_longest(*(need.hits for need in group)) for memory in tier if memory)
    wanted = [memory for need in group for memory in need.wanted]
    return once([*wanted, *(memory for memory in hits if memory.id not in banned)])


def once(memories: Iterable[Memory]) -> list[Memory]:
    return list({memory.id: memory for memory in memories}.values())
