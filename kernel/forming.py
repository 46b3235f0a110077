"""Forming identity, details and summaries from raw messages, one model call at a time.

Progress is kept in the store, so the work can stop anywhere and go on later, in any process.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .loop import Model
from .memory import DETAIL, IDENTITY, SUMMARY, Memory
from .notes import (
    IDENTITY_ATTRIBUTES,
    Fact,
    facts_prompt,
    parse_facts,
    parse_summary,
    statements,
    summary_prompt,
)
from .prompt import Message
from .protocol import screen
from .store import Store
from .store.derived import OUTDATED, READ, SUMMARIZED, mark, unmarked
from .store.rows import CURRENT, VISIBLE, among, fold

CHAT = "chat"  # The `source` of the turns that chat stores.

_MAX_INPUT = 4000  # Characters in one prompt.
_MAX_OUTPUT = 800
_TOPIC_DETAILS = 3  # Fewer need no summary.
_CHANGE = re.compile(
    r"\b(actually|changed?|correction|instead|moved|no longer|now|switched|updated?)\b", re.I
)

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
    origin = "1" if sources is None else f"coalesce(source, '') {among('sources')}"
    rows = store.execute(
        f"SELECT seq, session_id, length(content), "
        f"CASE WHEN {unmarked(READ)} THEN substr(content, 1, {_MAX_INPUT}) END, "
        f"{unmarked(SUMMARIZED)} AND {unmarked(OUTDATED)} "
        f"FROM memories WHERE {VISIBLE} AND {_SAID} AND {origin} ORDER BY at DESC, seq DESC",
        sources=list(sources or ()),
    )
    sessions: dict[str | None, list[Any]] = {}
    for seq, session, size, unread, unsummarized in rows:
        sessions.setdefault(session, []).append(
            (seq, size, bool(unread and statements(unread)), unsummarized)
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
    while tasks := pending(store, sources, open_session=open_session):  # New details make new topic tasks.
        for task in tasks:
            if not (inputs := _inputs(store, task)):
                continue
            text = (
                statements(inputs[0].content[:_MAX_INPUT]) if task.kind == "message" else _transcript(inputs)
            )
            prompt = facts_prompt(text) if task.kind == "message" else summary_prompt(text)
            if (reply := _generate(model, prompt, interrupted)) is None:
                return
            with store.transaction():
                # While the model ran, another process may have erased, corrected or formed these.
                formed = _keep(store, task, inputs, text, reply) if _inputs(store, task) == inputs else []
            yield formed


def _parts(sizes: Sequence[tuple[int, int]]) -> Iterator[tuple[int, ...]]:
    """Runs of memories that each fit one prompt."""
    part: list[int] = []
    total = 0
    for seq, size in sizes:
        if part and total + size > _MAX_INPUT:
            yield tuple(part)
            part, total = [], 0
        part.append(seq)
        total += size
    if part:
        yield tuple(part)


def _topic_tasks(store: Store) -> list[Task]:
    rows = store.execute(
        f"SELECT speaker, subject, seq, length(content), {unmarked(SUMMARIZED)} FROM memories "
        f"WHERE {VISIBLE} AND type = '{DETAIL}' AND subject NOT NULL AND {CURRENT} "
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
    due = store.select(f"{held} AND {unmarked(SUMMARIZED)}", limit=1, seqs=seqs)
    return store.select(held, "at, seq", seqs=seqs) if due else []


def _transcript(memories: Sequence[Memory]) -> str:
    return "\n".join(f"{each.speaker or 'User'}: {each.content[:_MAX_INPUT]}" for each in memories)


def _generate(model: Model, prompt: list[Message], interrupted: Callable[[], bool]) -> str | None:
    if interrupted():
        return None
    reply = ""
    for piece in screen(model.reply(prompt).pieces):
        reply += piece
        if interrupted():
            return None
        if len(reply) > _MAX_OUTPUT:
            break
    return reply


def _keep(store: Store, task: Task, inputs: list[Memory], text: str, reply: str) -> list[Memory]:
    if task.kind == "message":
        kept = [_keep_fact(store, inputs[0], fact) for fact in parse_facts(reply, text)]
    else:
        summary = parse_summary(reply, text)
        kept = [_keep_summary(store, task.kind, inputs, summary)] if summary else []
    mark(store, (each.id for each in inputs), READ if task.kind == "message" else SUMMARIZED)
    return [memory for memory in kept if memory]


def _keep_fact(store: Store, message: Memory, fact: Fact) -> Memory | None:
    """A fact replaces an earlier value if there can be only one, or if its message says that it changed."""
    identity = fact.attribute in IDENTITY_ATTRIBUTES
    memory = _formed(
        f"My {fact.attribute}: {fact.value}",
        [message],
        type=IDENTITY if identity else DETAIL,
        subtype=fact.attribute,
        subject=fact.topic,
        speaker=message.speaker,
        source_role=message.source_role,
    )
    if identity or _CHANGE.search(message.content):
        memory = replace(memory, metadata=memory.metadata | {"replaces": True})
    same = "type = :type AND subtype = :subtype AND speaker IS :speaker AND kind = :kind"
    alike = {name: getattr(memory, name) for name in ("type", "subtype", "speaker", "kind")}
    # A passing remark must not take a lasting fact with it when it expires.
    rivals = [
        each for each in store.select(f"{same} AND {CURRENT}", "at", **alike) if each.expiry == memory.expiry
    ]
    if any(fold(each.content) == fold(memory.content) for each in rivals):
        return None
    if any(each.when > memory.when and (identity or each.metadata.get("replaces")) for each in rivals):
        mark(store, [message.id], OUTDATED)  # Work goes newest first, so an old value can arrive last.
        return None
    earlier = [each for each in rivals if each.when <= memory.when]
    return store.put(
        replace(memory, id=earlier[-1].id) if earlier and "replaces" in memory.metadata else memory
    )


def _keep_summary(store: Store, kind: str, inputs: list[Memory], text: str) -> Memory:
    summary = _formed(text, inputs, type=SUMMARY, subtype=kind)
    if kind == "topic":
        summary = replace(summary, subject=inputs[0].subject, speaker=inputs[0].speaker, session_id=None)
        same = f"type = '{SUMMARY}' AND subtype = 'topic' AND subject = :subject AND speaker IS :speaker"
        for earlier in store.select(
            f"{same} AND {CURRENT}", subject=summary.subject, speaker=summary.speaker
        ):
            summary = replace(summary, id=earlier.id)
    return store.put(summary)


def _formed(content: str, sources: Sequence[Memory], **fields: Any) -> Memory:
    """A memory that names its sources, and outlives none of them."""
    last = sources[-1]
    return Memory(
        content,
        session_id=last.session_id,
        source="formed",
        source_timestamp=last.said_at or last.timestamp,
        metadata={"sources": [each.id for each in sources]},
        kind="session" if any(each.kind == "session" for each in sources) else "long_term",
        expires_at=min((each.expiry for each in sources if each.expiry), default=None),
        jurisdiction=next((each.jurisdiction for each in sources if each.jurisdiction), None),
        **fields,
    )
