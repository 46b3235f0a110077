"""Which formed facts are current. The outcome is the same in whatever order their messages are read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any
from uuid import uuid4

from ..memory import DETAIL, IDENTITY, Memory
from ..people import relation_of
from ..store import Store
from ..store.derived import CHECKED, DENIES, FORMED, OUTDATED, formed, mark, sources, unmarked, withdraw
from ..store.rows import CURRENT, VISIBLE, digest, fold
from ..text.words import stem, stems, vocabulary, words
from .assertions import assertions
from .facts import Fact, denied_by
from .notes import opening, parse_facts

_FACTS = f"type IN ('{IDENTITY}', '{DETAIL}')"
_NOT_REJECTED = "json_extract(metadata, '$.unsupported') IS NULL"
_LINKING_WORDS = vocabulary("at for in my of on our the")


def keep_fact(store: Store, message: Memory, fact: Fact) -> Memory | None:
    """Store it in place of the values that it ends. None if it is not news, or a later one has ended it."""
    attribute, topic = fact.attribute.casefold(), stems(fact.topic)
    if (
        not (fact.is_identity or fact.quote)
        and topic
        and topic <= stems(opening(message.content)) - stems(fact.text)
    ):
        attribute = f"{fact.topic} {attribute}"  # "I joined a gym. My locker is 51."
    memory = formed(
        fact.text,
        [message],
        type=IDENTITY if fact.is_identity else DETAIL,
        subtype=attribute or None,
        subject=fact.topic or None,
        speaker=message.speaker,
        source_role=message.source_role,
    )
    flags = {"verbatim": True} | ({"replaces": True} if fact.replaces else {})
    memory = replace(memory, metadata=memory.metadata | flags)
    said = _said(store, memory)
    rivals = sorted(_rivals(store, memory), key=lambda each: _said(store, each))
    if ended_by := [each for each in rivals if _said(store, each) > said and _ends(each, memory)]:
        if not any(_repeats(each, memory) for each in ended_by):
            mark(store, [message.id], OUTDATED)
        return None
    ended = [each for each in rivals if _said(store, each) < said and _ends(memory, each)]
    if any(_said(store, each) == said and _repeats(each, memory) for each in rivals):
        return None
    for each in ended[:-1]:
        _archive(store, each)
    if ended:  # A repetition is a new version too: its date is what ends a value that was said in between.
        memory = replace(memory, id=ended[-1].id, pinned=ended[-1].pinned)
    if _is_denied_later(store, memory):
        mark(store, [message.id], OUTDATED)
        store.put(replace(memory, status="archived"))  # It still ends the values before it.
        return None
    return store.put(memory)


def retract(store: Store, message: Memory) -> None:
    """Archive the facts that the message takes back, and mark it for those that are yet to be formed."""
    if not (denied := _denials(message)):
        return
    mark(store, [message.id], DENIES)
    held = f"{_FACTS} AND source = '{FORMED}' AND status = 'active' AND speaker IS :speaker"
    for each in store.select(held, speaker=message.speaker):
        if _claim(each.content) in denied and _can_deny(store, message, each):
            _archive(store, each)


def recheck(store: Store) -> list[Memory]:
    """Archive the facts that were kept on a model's word and that their messages do not bear out.

    What a message does state is kept in their place, and a value that one had replaced comes back. This needs
    no model, deletes nothing, and leaves alone what a user pinned or corrected. Return what was archived.
    """
    unchecked = (
        f"{_FACTS} AND source = '{FORMED}' AND status = 'active' AND NOT pinned AND {unmarked(CHECKED)} "
        f"AND json_extract(metadata, '$.verbatim') IS NULL AND {_NOT_REJECTED}"
    )
    if not store.select(unchecked, limit=1):
        return []
    with store.transaction():
        facts = store.select(unchecked)
        wrong = [each for each in facts if not _is_supported(store, each)]
        mark(store, (each.id for each in facts), CHECKED)
        histories = [store.history(each.id) for each in wrong]
        archived = [
            store.put(replace(each, status="archived", metadata=each.metadata | {"unsupported": True}))
            for each in wrong
        ]
        for versions in histories:
            _restore(store, versions)
    return archived


def _restore(store: Store, versions: Sequence[Memory]) -> None:
    for version in reversed(versions):
        if not sources(version):  # The user's own words.
            store.put(replace(version, id=str(uuid4()), status="active", supersedes=None))
            return
        for message, fact in _reread(store, version):
            keep_fact(store, message, fact)
        if _is_supported(store, version):
            return


def _reread(store: Store, memory: Memory) -> list[tuple[Memory, Fact]]:
    """What its message states, with the fact standing in for the model's line."""
    line = f"{memory.subject} | {memory.subtype} | {_value(memory)}"
    messages = filter(None, map(store.get, sources(memory)))
    return [(each, fact) for each in messages for fact in parse_facts(line, opening(each.content))]


def _is_supported(store: Store, memory: Memory) -> bool:
    if not any(map(store.get, sources(memory))):  # Corrected, or imported without its message.
        return True
    return any(
        fact.is_identity == (memory.type == IDENTITY)
        and stems(memory.content) <= stems(fact.text)
        and _relations(memory.content) == _relations(fact.text)
        for _, fact in _reread(store, memory)
    )


def _relations(text: str) -> set[str]:
    return set(filter(None, map(relation_of, words(text))))


def _rivals(store: Store, memory: Memory) -> list[Memory]:
    """The speaker's facts about the same thing: a gym locker is not an office locker."""
    rows = store.execute(
        f"SELECT seq, digest, subtype, subject FROM memories WHERE {VISIBLE} AND {CURRENT} AND type = :type "
        f"AND speaker IS :speaker AND kind = :kind AND {_NOT_REJECTED}",
        **{name: getattr(memory, name) for name in ("type", "speaker", "kind")},
    )
    attribute, topic, text = _terms(memory.subtype), _terms(memory.subject), digest(memory.content)

    def is_same(subtype: str | None, subject: str | None) -> bool:
        implied = topic if subject == memory.subject else frozenset()  # "Locker" under "gym" is "gym locker".
        return bool(attribute and subtype) and _terms(subtype) | implied == attribute | implied

    seqs = [seq for seq, content, *labels in rows if content == text or is_same(*labels)]
    # A passing remark must not take a lasting fact with it when it expires.
    return [each for each in store.fetch(seqs).values() if each.expiry == memory.expiry]


@lru_cache(maxsize=4096)
def _terms(label: str | None) -> frozenset[str]:
    """The same for "gym locker" and "locker at the gym", and for "doctor" and "GP's name"."""
    found = [word for word in words(label or "") if word not in _LINKING_WORDS]
    if len(found) > 1 and found[-1] == "name":
        found.pop()
    return frozenset(relation_of(word) or stem(word) for word in found)


def _ends(later: Memory, earlier: Memory) -> bool:
    if _repeats(later, earlier):  # The one that announced a change has older values to end yet.
        return _replaces(later) or not _replaces(earlier)
    if later.type == IDENTITY:
        return True
    # "My car is now blue" leaves "My car is a Honda" true.
    a_kind = {_value(each).lower().startswith(("a ", "an ")) for each in (later, earlier)}
    return _replaces(later) and len(a_kind) == 1


def _replaces(fact: Memory) -> bool:
    """A user's correction has the last word too."""
    return fact.type == IDENTITY or bool(fact.metadata.get("replaces")) or not sources(fact)


def _repeats(one: Memory, other: Memory) -> bool:
    return fold(one.content) == fold(other.content)


def _value(fact: Memory) -> str:
    return fact.content.partition(": ")[2]


def _said(store: Store, memory: Memory) -> tuple[datetime, int]:
    """Messages that share a time, as in an import with dates only, go in the order of storing."""
    return memory.when, max(store.seqs(sources(memory) or [memory.id]).values(), default=0)


def _denials(message: Memory) -> list[set[str]]:
    return [_claim(text) for each in assertions(opening(message.content)) for text in denied_by(each)]


def _claim(text: str) -> set[str]:
    return stems(text) - stems("still really actually currently")


def _can_deny(store: Store, message: Memory, fact: Memory) -> bool:
    lasts = message.expiry in (None, fact.expiry) and message.kind in ("long_term", fact.kind)
    return lasts and _said(store, message) > _said(store, fact)


def _is_denied_later(store: Store, fact: Memory) -> bool:
    values: dict[str, Any] = {"at": fact.when.timestamp(), "speaker": fact.speaker}
    later = store.select(
        f"at >= :at AND speaker IS :speaker AND {CURRENT} AND NOT {unmarked(DENIES)}", **values
    )
    return any(_claim(fact.content) in _denials(each) and _can_deny(store, each, fact) for each in later)


def _archive(store: Store, fact: Memory) -> None:
    """It is no longer true, so the summaries that repeat it go, as when it is superseded."""
    (seq,) = store.seqs([fact.id]).values()
    store.remove(withdraw(store, {seq: fact}), "withdraw")
    store.put(replace(fact, status="archived"))
