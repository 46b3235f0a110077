"""Forming identity, details and summaries from raw messages, one model call at a time.

Progress is kept in the store, so the work can stop anywhere and go on later, in any process.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..errors import EmptyReply, PagefaultError
from ..loop import Model
from ..memory import DETAIL, SUMMARY, Memory
from ..prompt import Message
from ..protocol import screen
from ..store import Store
from ..store.derived import OUTDATED, READ, SUMMARIZED, formed, mark, unmarked
from ..store.rows import CURRENT, VISIBLE, among
from .notes import (
    MAX_INPUT,
    facts_prompt,
    has_run_away,
    opening,
    parse_facts,
    parse_summary,
    statements,
    summary_prompt,
)
from .revision import keep_fact, recheck, retract

CHAT = "chat"  # The `source` of the turns that chat stores.

_MAX_OUTPUT = 800
_TOPIC_DETAILS = 3  # Fewer need no summary.
_SKIMMED_AT_ONCE = 200
_HARMLESS = "I keep bees."

log = logging.getLogger("pagefault")

# What people said. A reply only repeats what they said, or what the model made up.
_SAID = f"type = 'message' AND source_role IS NOT 'assistant' AND {CURRENT}"


@dataclass(frozen=True)
class Task:
    """One model call: on a "message", a part of a "session", or the details of a "topic"."""

    kind: str
    seqs: tuple[int, ...]


def pending(
    store: Store, sources: Sequence[str] | None = (CHAT,), *, open_session: str | None = None
) -> list[Task]:
    """The work left on messages from these sources, or from any, newest first.

    The open session is not summarised yet.
    """
    rows = store.execute(
        f"SELECT seq, session_id, length(content), "
        f"CASE WHEN {unmarked(READ)} THEN substr(content, 1, {MAX_INPUT + 1}) END, "
        f"{unmarked(SUMMARIZED)} AND {unmarked(OUTDATED)} "
        f"FROM memories WHERE {VISIBLE} AND {_SAID} AND {_origin(sources)} ORDER BY at DESC, seq DESC",
        sources=list(sources or ()),
    )
    sessions: dict[str | None, list[Any]] = {}
    for seq, session, size, unread, unsummarized in rows:
        sessions.setdefault(session, []).append(
            (seq, size, bool(unread and statements(opening(unread))), unsummarized)
        )
    tasks = []
    for session, messages in sessions.items():
        tasks += [Task("message", (seq,)) for seq, _, unread, _ in messages if unread]
        if session not in (None, open_session):
            sizes = [(seq, size) for seq, size, _, unsummarized in reversed(messages) if unsummarized]
            tasks += [Task("session", part) for part in _parts(sizes)]
    return tasks + _topic_tasks(store)


def form(
    store: Store,
    model: Model,
    sources: Sequence[str] | None = (CHAT,),
    *,
    open_session: str | None = None,
    interrupted: Callable[[], bool] = lambda: False,
) -> Iterator[list[Memory]]:
    """Do what is pending, and yield what each model call formed.

    `interrupted` is asked between tokens. Once it is true this returns, and that call's task stays pending.
    """
    recheck(store)
    # New details make new topic tasks.
    while _skim(store, sources, interrupted) and (
        tasks := pending(store, sources, open_session=open_session)
    ):
        for task in tasks:
            if not (inputs := _inputs(store, task)):
                continue
            if (reply := _ask(model, task, inputs, interrupted)) is None:
                return
            with store.transaction():
                # While the model ran, another process may have erased, corrected or formed these.
                kept = _keep(store, task, inputs, reply) if _inputs(store, task) == inputs else []
            yield kept


def _origin(sources: Sequence[str] | None) -> str:
    return "1" if sources is None else f"coalesce(source, '') {among('sources')}"


def _skim(store: Store, sources: Sequence[str] | None, interrupted: Callable[[], bool]) -> bool:
    """Do what needs no model: apply denials, and pass over messages with no fact. False if interrupted."""
    unread, last = f"{_SAID} AND {_origin(sources)} AND {unmarked(READ)} AND seq > :last", 0
    while not interrupted():
        with store.transaction():
            batch = dict(store.scan(unread, limit=_SKIMMED_AT_ONCE, sources=list(sources or ()), last=last))
            for message in batch.values():
                retract(store, message)
            mark(store, (each.id for each in batch.values() if not statements(opening(each.content))), READ)
        if len(batch) < _SKIMMED_AT_ONCE:
            return True
        last = max(batch)
    return False


def _parts(sizes: Sequence[tuple[int, int]]) -> Iterator[tuple[int, ...]]:
    """Runs of memories that each fit one prompt."""
    part: list[int] = []
    total = 0
    for seq, size in sizes:
        if part and total + size > MAX_INPUT:
            yield tuple(part)
            part, total = [], 0
        part.append(seq)
        total += size
    if part:
        yield tuple(part)


def _topic_tasks(store: Store) -> list[Task]:
    rows = store.execute(
        f"SELECT speaker, subject, seq, length(content), {unmarked(SUMMARIZED)} FROM memories "
        f"WHERE {VISIBLE} AND type = '{DETAIL}' AND subject NOT NULL AND status = 'active' "
        "AND kind = 'long_term' AND expires IS NULL ORDER BY seq DESC"
    )
    topics: dict[tuple[str | None, str], list[Any]] = {}
    for speaker, subject, *rest in rows:
        topics.setdefault((speaker, subject), []).append(rest)
    tasks = []
    for details in topics.values():
        newest = next(_parts([(seq, size) for seq, size, _ in details]))
        if len(newest) >= _TOPIC_DETAILS and any(new for *_, new in details[: len(newest)]):
            tasks.append(Task("topic", newest[::-1]))
    return tasks


def _inputs(store: Store, task: Task) -> list[Memory]:
    """The task's memories that still hold. Empty if it has been done."""
    seqs, held = list(task.seqs), f"seq {among('seqs')} AND {CURRENT}"
    if task.kind == "message":
        return store.select(f"{held} AND {unmarked(READ)}", seqs=seqs)
    held += f" AND {unmarked(OUTDATED)}" if task.kind == "session" else ""
    unsummarized = store.select(f"{held} AND {unmarked(SUMMARIZED)}", limit=1, seqs=seqs)
    return store.select(held, "at, seq", seqs=seqs) if unsummarized else []


def _transcript(memories: Sequence[Memory]) -> str:
    """One line each, so that no text can pass for another speaker's."""
    return "\n".join(
        f"{each.speaker or 'User'}: {' '.join(opening(each.content).split())}" for each in memories
    )


def _ask(model: Model, task: Task, inputs: list[Memory], interrupted: Callable[[], bool]) -> str | None:
    """The model's reply, which is empty if it fails on this text and no other. None if interrupted."""
    if task.kind == "message":
        prompt = facts_prompt(statements(opening(inputs[0].content)))
    else:
        prompt = summary_prompt(_transcript(inputs))
    with suppress(PagefaultError):
        return _generate(model, prompt, interrupted)
    # A model that is down raises here too, and the task stays pending.
    if _generate(model, facts_prompt(_HARMLESS), interrupted) is None:
        return None
    try:
        return _generate(model, prompt, interrupted)
    except PagefaultError as error:
        log.warning("Forming skipped a %s that the model fails on (%s). %s", task.kind, inputs[0].id, error)
        return ""


def _generate(model: Model, prompt: list[Message], interrupted: Callable[[], bool]) -> str | None:
    if interrupted():
        return None
    text = ""
    try:
        reply = model.reply(prompt)
        for piece in screen(reply.pieces):
            text += piece
            if interrupted():
                return None
            if has_run_away(text):
                return text
            if len(text) > _MAX_OUTPUT:
                break
    except EmptyReply:  # It would never go otherwise, and must not hold up the tasks behind it.
        return ""
    is_whole = len(text) <= _MAX_OUTPUT and reply.finish().reason == "stop"
    return text if is_whole else text.rpartition("\n")[0]  # The last line is cut short.


def _keep(store: Store, task: Task, inputs: list[Memory], reply: str) -> list[Memory]:
    if task.kind == "message":
        kept = [keep_fact(store, inputs[0], fact) for fact in parse_facts(reply, opening(inputs[0].content))]
    else:
        summary = parse_summary(reply, _transcript(inputs))
        kept = [_keep_summary(store, task.kind, inputs, summary)] if summary else []
    mark(store, (each.id for each in inputs), READ if task.kind == "message" else SUMMARIZED)
    return [memory for memory in kept if memory]


def _keep_summary(store: Store, kind: str, inputs: list[Memory], text: str) -> Memory:
    summary = formed(text, inputs, type=SUMMARY, subtype=kind)
    if kind == "topic":
        summary = replace(summary, subject=inputs[0].subject, speaker=inputs[0].speaker, session_id=None)
        same = f"type = '{SUMMARY}' AND subtype = 'topic' AND subject = :subject AND speaker IS :speaker"
        for earlier in store.select(
            f"{same} AND {CURRENT}", subject=summary.subject, speaker=summary.speaker
        ):
            summary = replace(summary, id=earlier.id)
    return store.put(summary)
