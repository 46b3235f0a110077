"""Choosing the questions that share a window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from random import Random

from ..kernel import Memory
from .conversation import Question
from .words import stems_of

Hits = Mapping[int, Sequence[Memory]]  # Each question's own ranking, by its index.
OVERLAP_DEPTH = 5


def pair_twins(questions: Sequence[Question]) -> list[list[Question]]:
    """Sets that stay together: an answerable question, then the unanswerable ones that resemble it."""
    sets = {question.index: [question] for question in questions if question.answer is not None}
    answerable = [members[0] for members in sets.values()]
    for trap in questions:
        if trap.answer is None:
            sharing = [question for question in answerable if set(question.evidence) & set(trap.evidence)]
            twin = max(sharing, key=lambda other: _likeness(trap, other), default=trap)
            sets.setdefault(twin.index, []).append(trap)
    return list(sets.values())


def group_questions(
    sets: Sequence[list[Question]], hits: Hits, size: int, fits: Callable[[set[str]], bool], rng: Random
) -> Iterator[list[Question]]:
    """Grow each group from a random set, by those that overlap it most and need the fewest new memories."""
    waiting = [
        (
            members,
            {id for question in members for id in question.evidence},
            {memory.id for question in members for memory in hits[question.index][:OVERLAP_DEPTH]},
        )
        for members in rng.sample(sets, len(sets))
    ]
    while waiting:
        group, needed, near = waiting.pop()
        while options := [
            (len(its_near & near) / OVERLAP_DEPTH - len(its_needs - needed) + rng.random(), number)
            for number, (members, its_needs, its_near) in enumerate(waiting)
            if len(group) + len(members) <= size and fits(needed | its_needs)
        ]:
            members, its_needs, its_near = waiting.pop(max(options)[1])
            group, needed, near = group + members, needed | its_needs, near | its_near
        yield group


def interleave(rankings: Sequence[Sequence[Memory]]) -> list[Memory]:
    """Every ranking's first memory, then every second one, and so on, each memory once."""
    ordered = (memory for tier in zip_longest(*rankings) for memory in tier if memory)
    return list({memory.id: memory for memory in ordered}.values())


def _likeness(trap: Question, other: Question) -> tuple[bool, int]:
    return trap.twin == other.index, len(stems_of(trap.text) & stems_of(other.text))
