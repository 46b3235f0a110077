"""Finding all that a request to forget would erase, and erasing what the user then picks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..kernel import Kernel, Memory
from ..kernel.memory import DRIVEN, MESSAGE, SUMMARY
from ..kernel.store import Store, derived, erasure
from ..kernel.store.rows import among, fold
from ..kernel.text.words import stems, telling_words
from .subjects import Subject, holds, is_anothers, is_code

MAX_ITEMS = 40  # A longer list would be confirmed unread.
_MAX_OFFERED = 5
_CLOSEST = 3
_CANDIDATES = 500
_OWN = f"type NOT GLOB '{DRIVEN}*'"  # Indexed code is no part of the conversation.
_SEVERAL = re.compile(r"(?:,? and|,) (?=(?:my|our|the) )", re.IGNORECASE)
_REFERS_BACK = re.compile(r"\b(?:it|that|meant|typo)\b", re.IGNORECASE)

Found = dict[int, Memory]  # By `seq`.


@dataclass(frozen=True)
class Item:
    """A numbered entry of the list that the user is shown."""

    seq: int
    memory: Memory
    dependents: Found  # Its other versions, what was formed from it, and the replies that repeat it.
    proposed: bool  # A plain yes erases it. Otherwise it is only offered, and goes by its number.


@dataclass(frozen=True)
class Proposal:
    items: list[Item]
    unlisted: int = 0  # Matches beyond `MAX_ITEMS`.


def propose(kernel: Kernel, text: str) -> Proposal:
    """What is stored about the subject that `text` names, or about each of several."""
    parts = _SEVERAL.split(text)
    found = [_find(kernel, part) for part in parts]
    sure, unsure = ({seq: m for each in tier for seq, m in each.items()} for tier in zip(*found, strict=True))
    return _list(kernel.store, sure, unsure)


def propose_messages(store: Store, messages: Mapping[int, Memory]) -> Proposal:
    """These messages, and other copies of any code in them."""
    copies = (
        _holding(store, code) for each in messages.values() if not _is_reply(each) for code in _codes(each)
    )
    found = {seq: memory for each in (messages, *copies) for seq, memory in each.items()}
    return _list(store, found, {})


def erase(store: Store, roots: Iterable[int], shown: Iterable[int], newest: int) -> list[Memory]:
    """Erase what was `shown`, and what has come of the `roots` since the store's `newest` memory then."""
    doomed = dict(store.scan(f"seq {among('seqs')}", expired=True, seqs=list(shown)))
    for root in store.fetch(roots).values():
        doomed |= {seq: each for seq, each in erasure.doomed_with(store, root.id).items() if seq > newest}
    with store.transaction():
        doomed |= derived.withdraw(store, {seq: each for seq, each in doomed.items() if each.type != SUMMARY})
    erasure.erase(store, doomed, "delete")
    return list(doomed.values())


def _find(kernel: Kernel, text: str) -> tuple[Found, Found]:
    """What is surely about one subject, and what may be."""
    store, subject = kernel.store, Subject.of(text)
    candidates = _candidates(store, subject)
    sure, unsure = _sort_matches(subject, {s: m for s, m in candidates.items() if subject.is_in(m.content)})
    sure |= _sources(store, sure)
    sure |= (follow_ups := _follow_ups(store, subject, sure))

    values = set(subject.codes).union(
        *(subject.values(m.content) for m in sure.values() if not _is_derived(m))
    )
    values |= {_last_word(memory) for memory in follow_ups.values()}
    for value in sorted(values):
        (sure if is_code(value) else unsure).update(_holding(store, value))
    unsure |= _related(kernel, subject, text, sure, candidates)
    return ({}, sure | unsure) if subject.is_former else (sure, unsure)


def _candidates(store: Store, subject: Subject) -> Found:
    """The index knows word forms, and the scan misses no copy and no other spelling, such as Wi-Fi."""
    if not subject.terms:
        return {}
    terms = {f"term{at}": term for at, term in enumerate(subject.terms[:8])}
    spelled = " AND ".join(f"instr(replace(lower(content), '-', ''), :{name})" for name in terms)
    values = {"indexed": store.index.search(subject.query, _CANDIDATES), **terms}
    return dict(store.scan(f"{_OWN} AND (seq {among('indexed')} OR ({spelled}))", **values))  # type: ignore[arg-type]


def _sort_matches(subject: Subject, matches: Found) -> tuple[Found, Found]:
    """Those about this very thing, and those about another of its kind, such as a sister's."""
    qualifiers = {seq: subject.qualifier(memory.content) for seq, memory in matches.items()}
    stated = {qualifiers[seq] for seq, memory in matches.items() if _is_statement(memory)}
    meant: set[frozenset[str]] = {frozenset()}
    if len(stated) == 1 and not any(map(is_anothers, stated)):
        meant |= stated  # "My locker" is the gym locker, if there is no other.
    sure = {seq: memory for seq, memory in matches.items() if qualifiers[seq] in meant}
    return sure, {seq: memory for seq, memory in matches.items() if seq not in sure}


def _sources(store: Store, found: Found) -> Found:
    """The messages that facts were formed from. A summary's sources are about many things."""
    ids = [id for memory in found.values() if memory.type != SUMMARY for id in derived.sources(memory)]
    return store.fetch(store.seqs(ids).values())


def _follow_ups(store: Store, subject: Subject, found: Found) -> Found:
    """The messages that give a value without naming the subject: "sorry, it's 241"."""
    following = (
        "session_id = :session AND source_role IS NOT 'assistant' AND "
        "position - (SELECT position FROM memories WHERE seq = :seq) BETWEEN 1 AND 2"
    )
    follow_ups: Found = {}
    queue = list(found.items())[-MAX_ITEMS:]
    for seq, memory in queue:
        for at, later in store.scan(following, limit=1, session=memory.session_id, seq=seq):
            if at not in found and at not in follow_ups and _gives_value(later, memory, subject):
                follow_ups[at] = later
                queue.append((at, later))
    return follow_ups


def _related(kernel: Kernel, subject: Subject, text: str, sure: Found, candidates: Found) -> Found:
    """What may be meant too: corrections, a value beside part of the name, or else the pager's best."""
    hits = [hit for hit in kernel.explain(text, 30, 100_000)[1] if hit.reason != "pinned" or hit.seq in sure]
    related = {each.seq: each.memory for hit in hits if hit.seq in sure for each in hit.newer}
    related |= {seq: memory for seq, memory in candidates.items() if _may_give_value(memory, subject)}
    if not any(map(_is_statement, sure.values())):
        related |= [(hit.seq, hit.memory) for hit in hits if _is_statement(hit.memory)][:_CLOSEST]
    return {
        seq: each
        for seq, each in related.items()
        if _is_statement(each) and not subject.qualifier(each.content)
    }


def _list(store: Store, sure: Found, unsure: Found) -> Proposal:
    """What people said comes first, so that what rests on it is listed under it."""
    items: list[Item] = []
    listed: set[int] = set()
    unlisted = 0
    for found, proposed, most in (
        (sure, True, MAX_ITEMS),
        (unsure, False, _MAX_OFFERED if sure else MAX_ITEMS),
    ):
        end = len(items) + most
        for seq, memory in sorted(
            found.items(), key=lambda e: (_is_derived(e[1]), not _is_statement(e[1]), e[0])
        ):
            if seq in listed or (seq in sure and not proposed):
                continue
            if len(items) == end:
                unlisted += proposed
                continue
            dependents = _dependents(store, seq, memory, sure)
            items.append(Item(seq, memory, dependents, proposed))
            listed |= {seq, *dependents}
    return Proposal(items, unlisted)


def _dependents(store: Store, seq: int, memory: Memory, sure: Found) -> Found:
    """As for `memory delete`, but sparing a reply whose shared words it had from a memory that stays."""
    doomed = erasure.doomed_with(store, memory.id)
    told = set().union(
        *(stems(each.content) for each in doomed.values() if each is memory or not _is_derived(each))
    )

    def repeats(reply: Memory) -> bool:
        seen = store.fetch(store.seqs(reply.metadata.get("loaded", ())).values())
        staying = [
            each for at, each in seen.items() if at not in sure and at not in doomed and not _is_reply(each)
        ]
        return bool((stems(reply.content) & told).difference(*(stems(each.content) for each in staying)))

    return {
        at: each
        for at, each in doomed.items()
        if at != seq and (not _is_reply(each) or at in sure or _is_reply(memory) or repeats(each))
    }


def _holding(store: Store, value: str) -> Found:
    where = f"{_OWN} AND (instr(lower(content), :value) OR seq {among('indexed')})"
    found = store.scan(where, expired=False, value=value, indexed=store.index.search(value, _CANDIDATES))
    return {seq: memory for seq, memory in found if holds(memory.content, value)}


def _codes(memory: Memory) -> Sequence[str]:
    return sorted(Subject.of(memory.content).codes)[:_CLOSEST] if len(memory.content) < 1000 else ()


def _gives_value(memory: Memory, before: Memory, subject: Subject) -> bool:
    """Whether it is little more than a value like the one `before`, and names nothing else that has one."""
    text, value = memory.content, _last_word(memory)
    if len(text) > 80 or not _is_statement(memory) or len(value) < 2 or not re.search(r"\d", value):
        return False
    earlier = subject.values(before.content) or {_last_word(before)}
    alike = any(abs(len(each) - len(value)) <= 2 and each.isdigit() == value.isdigit() for each in earlier)
    if not alike and re.search(r"\d", before.content):
        return False
    if re.search(r"(?i)\b(?:my|our|the)\b", text):
        return subject.touches(text) and not subject.qualifier(text)
    return len(text.split()) == 1 or bool(_REFERS_BACK.search(text) and len(telling_words(text)) <= 5)


def _may_give_value(memory: Memory, subject: Subject) -> bool:
    """As "the wifi is otter77" and "the password is otter" do, for a wifi password."""
    values = subject.values(memory.content)
    return bool(values) and (subject.terms[-1] in stems(memory.content) or any(map(is_code, values)))


def _last_word(memory: Memory) -> str:
    return fold(memory.content).split()[-1].strip(".!\"'")


def _is_reply(memory: Memory) -> bool:
    return memory.type == MESSAGE and memory.source_role == "assistant"


def _is_derived(memory: Memory) -> bool:
    return _is_reply(memory) or bool(derived.sources(memory))


def _is_statement(memory: Memory) -> bool:
    return not (_is_derived(memory) or memory.driven or memory.content.rstrip().endswith("?"))
