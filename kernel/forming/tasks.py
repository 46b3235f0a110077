"""Forming identity, details and summaries from raw messages, one task at a time.

Waiting is kept in the store, so the work can stop anywhere and go on later, in any process.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from ..errors import PagefaultError
from ..loop import Model
from ..memory import Memory
from ..store import Store
from ..store.derived import OUTDATED, READ, STATES, SUMMARIZED, mark, sources
from ..store.formed import Backlog, Waiting
from .asking import MAX_INPUT
from .facts import Reading, ends, is_own, proposed_facts, same_attribute
from .summaries import summarize

CHAT = "chat"  # The `source` of the turns that chat stores.
TYPED = (CHAT, "feedback")  # What is formed without being asked for.

_SUMMARY_NOTES = 3  # Fewer need no summary.
_FIRST, _LAST = 2, 3  # Earlier messages shown with one. A scene tends to be set at the start of a session.
_RIVALS = 4
_HARMLESS = Reading(Memory("I keep bees."))

log = logging.getLogger("pagefault")


@dataclass(frozen=True)
class Task:
    """Work on a "message", a part of a "session", or the details of a "topic"."""

    kind: str
    seqs: tuple[int, ...]


@dataclass
class _Formed:
    memories: list[Memory] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)  # For the task's inputs.


def pending(
    store: Store,
    sources: Sequence[str] | None = TYPED,
    *,
    open_session: str | None = None,
    said_to: str | None = None,
) -> list[Task]:
    """The work left on messages from these sources, or from any: the newest session first, summaries last.

    Nothing of the open session is summarised yet. With `said_to`, only what was said to that model counts.
    """
    backlog = Backlog(store, sources, said_to)
    sessions: dict[str | int, list[Waiting]] = {}
    for each in backlog.messages():
        sessions.setdefault(each.session or each.seq, []).append(each)
    tasks, summaries = [], []
    for session, messages in reversed(sessions.items()):
        tasks += [Task("message", (each.seq,)) for each in messages if each.unread]
        if session != open_session:
            summaries += [("session", part) for part in _parts([m for m in messages if m.unsummarized])]
    for details in backlog.topics():
        newest = next(_parts(details))
        if any(each.unsummarized and (each.session or "") != open_session for each in newest):
            summaries.append(("topic", newest))
    worthwhile = ((kind, part) for kind, part in summaries if len(part) >= _SUMMARY_NOTES)
    return tasks + [Task(kind, tuple(each.seq for each in part)) for kind, part in worthwhile]


def form(
    store: Store,
    model: Model,
    sources: Sequence[str] | None = TYPED,
    *,
    open_session: str | None = None,
    said_to: str | None = None,
) -> Iterator[list[Memory]]:
    """Do what is pending, and yield what each task formed. One that is cut short stays pending."""
    backlog = Backlog(store, sources, said_to)
    # New details make new topic tasks.
    while tasks := pending(store, sources, open_session=open_session, said_to=said_to):
        for task in tasks:
            read, done = (
                (backlog.unread, READ) if task.kind == "message" else (backlog.unsummarized, SUMMARIZED)
            )
            rewrites = store.changes().rewrites
            if not (inputs := read(task.seqs)):
                continue
            formed, kept = _attempt(model, backlog, task, inputs), []
            with store.transaction():
                # While the model ran, another process may have erased, corrected or formed what it was shown.
                if store.changes().rewrites == rewrites and read(task.seqs) == inputs:
                    kept = [store.put(each) for each in formed.memories]
                    for name in (done, *formed.marks):
                        mark(store, (each.id for each in inputs), name)
            yield kept


def _parts(notes: Sequence[Waiting]) -> Iterator[list[Waiting]]:
    """Runs of memories that each fit one prompt."""
    part: list[Waiting] = []
    total = 0
    for each in notes:
        if part and total + each.size > MAX_INPUT:
            yield part
            part, total = [], 0
        part.append(each)
        total += each.size
    yield part


def _attempt(model: Model, backlog: Backlog, task: Task, inputs: list[Memory]) -> _Formed:
    """A text that the model fails on, while it answers another, forms nothing and holds nothing up."""

    def work(*, alone: bool) -> _Formed:
        if task.kind == "message":
            return _read(model, backlog, inputs[0], alone)
        return _summarize(model, backlog, task.kind, inputs)

    with suppress(PagefaultError):
        return work(alone=False)
    proposed_facts(model, _HARMLESS)  # A model that is down raises here too.
    try:
        return work(alone=True)  # It may be an earlier message that the model fails on.
    except PagefaultError as error:
        log.warning("Forming skipped a %s that the model fails on (%s). %s", task.kind, inputs[0].id, error)
        return _Formed()


def _read(model: Model, backlog: Backlog, message: Memory, alone: bool) -> _Formed:
    """Each fact is new, or the next version of one that it ends, or has been ended by a later one."""
    earlier, only_facts = backlog.before(message, _FIRST, _LAST)
    known, formed = backlog.facts(message.speaker), _Formed()
    reading = Reading(message, () if alone else earlier, known, may_be_staged=not only_facts)

    def said(fact: Memory) -> tuple[datetime, int]:
        """Messages that share a time, as in an import with dates only, go in the order of storing."""
        return fact.when, max(backlog.store.seqs(sources(fact) or [fact.id]).values(), default=0)

    for claim, fact in proposed_facts(model, reading):
        formed.marks.add(STATES)
        if not is_own(model, reading, claim, fact):
            continue
        # A passing remark must not take a lasting fact with it when it expires.
        alike = (each for each in known if (each.kind, each.expiry) == (fact.kind, fact.expiry))
        rivals = [each for each in alike if same_attribute(each, fact)][-_RIVALS:]
        if any(ends(model, each, fact) for each in rivals if said(each) > said(fact)):
            formed.marks.add(OUTDATED)
            continue
        # One with no sources is the user's own correction, which no model's reading replaces.
        older = (each for each in rivals if said(each) < said(fact) and sources(each))
        if ended := next((each for each in older if ends(model, fact, each)), None):
            known = [each for each in known if each is not ended]
            fact = replace(fact, id=ended.id, pinned=ended.pinned)
        formed.memories.append(fact)
    return formed


def _summarize(model: Model, backlog: Backlog, kind: str, notes: list[Memory]) -> _Formed:
    summary = summarize(model, notes, kind)
    if summary and kind == "topic":
        id = (backlog.topic_summary(notes[0]) or summary).id
        summary = replace(summary, id=id, subject=notes[0].subject, speaker=notes[0].speaker, session_id=None)
    return _Formed([summary] if summary else [])
