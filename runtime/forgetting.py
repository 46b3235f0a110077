"""Finding what a request to forget may mean, and making a list of it. Nothing here erases."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from string import ascii_lowercase

from ..kernel import Kernel, Memory
from ..kernel.memory import MESSAGE, SUMMARY
from ..kernel.store import Store, derived, erasure, finding
from ..kernel.store.quotes import codes_in
from ..kernel.store.rows import fold
from ..kernel.text.utterances import is_inquiry
from ..kernel.text.words import stems
from .intents import clauses, guess
from .subjects import UNCLEAR, Subject, up_to_secret

MAX_ITEMS = 40  # A longer list would be confirmed unread.
_MAX_OFFERED = 5
_MAX_UNDER = 6
_CLOSEST = 3
_FOLLOWED = 200  # The latest matches, whose next messages are read.
_FOLLOWING = 8  # How many of those.
_SHORT = 120  # Characters of a message that only gives a value.
_SEVERAL = re.compile(r"(?:,? and|,) (?=(?:my|our|the) )", re.IGNORECASE)
# "241", "sorry, it's 241", "they upped it to 100 a month".
_GIVES_NUMBER = re.compile(
    r"^(?!.*\b(?:my|our|the)\b)(?:(?:\S+ |.*\b(?:it|that|meant|now)\b.* )?\S*(?:\d|[a-z]\d\S*)$"
    r"|.*\w it\b(?!['’]s| is| was).*\d)"
)
_GIVES_WORD = re.compile(r"\bit(?:['’]?s| is)(?: actually| now)? \S+$")
_ODD = re.compile(r"[^\W\d][-_@#!]\w")  # As a passphrase is, and a word or a price is not.
_REFERS_BACK = re.compile(r"\b(?:it|that|they)\b.*\d")

Found = dict[int, Memory]  # By `seq`.


@dataclass(frozen=True)
class ListEntry:
    """An entry of the list. What leans on entry 1 is listed as 1a, 1b and so on."""

    label: str
    seqs: list[int]  # One, but where the list is cut short.
    proposed: bool  # A plain yes erases it. Otherwise it is only offered, and goes by its label.


def about(kernel: Kernel, text: str, besides: str = "") -> tuple[Found, Found]:
    """What is surely about the subject that `text` names, or each of several, and what may be."""
    if memory := kernel.store.get(text):
        return kernel.store.lineage(memory.id), {}
    sure: Found = {}
    unsure: Found = {}
    for part in _SEVERAL.split(text)[:10]:
        for tier, found in zip((sure, unsure), _find(kernel, part, besides), strict=True):
            tier.update((seq, each) for seq, each in found.items() if each.id != besides)
    return sure, unsure


def copies_of(store: Store, messages: Found) -> Found:
    """What holds a code that the user gave in these."""
    codes = {code for each in messages.values() if not _is_reply(each) for code in codes_in(each.content)}
    return finding.holding(store, codes)


def giving_away(subject: Subject, found: Found) -> Callable[[str], bool]:
    """A test for a clause that repeats a value in what was `found`, or only gives one."""
    values = subject.codes.union(*(_values(subject, each) for each in found.values()))

    def test(clause: str) -> bool:
        text = fold(clause).rstrip(".!,;")
        return _gives_value(subject, text) or not values.isdisjoint({*codes_in(text), *text.split()})

    return test


def make_list(
    store: Store, sure: Found, unsure: Found, *, whole: bool = False, last: int = 0
) -> list[ListEntry]:
    """Past `MAX_ITEMS`, one entry stands for the rest. It is proposed only if the `whole` was asked for.

    The memory at `last` is never cut off.
    """
    listed: list[ListEntry] = []
    seen: set[int] = set()

    def add(roots: Found, leaning: Found, proposed: bool) -> None:
        fresh = {seq: each for seq, each in leaning.items() if seq not in seen}
        seen.update(fresh, roots)
        for root, under in _families(roots, fresh).items():
            number = str(1 + sum(each.label.isdecimal() for each in listed))
            groups = [[seq] for seq in under[: _MAX_UNDER - 1]] + [under[_MAX_UNDER - 1 :]]
            listed.append(ListEntry(number, [root], proposed))
            lettered = zip(ascii_lowercase, filter(None, groups), strict=False)
            listed.extend(ListEntry(number + letter, seqs, proposed) for letter, seqs in lettered)

    shown, rest = _cut(_roots(sure), MAX_ITEMS, last)
    add(shown, _leaning(store, shown if rest else sure), True)
    if seqs := [seq for seq in rest | _leaning(store, rest) if seq not in seen]:
        seen.update(seqs)
        listed.append(ListEntry(str(len(shown) + 1), seqs, whole))
    others = _roots({seq: each for seq, each in unsure.items() if seq not in seen})
    offered = _cut(others, _MAX_OFFERED if sure else MAX_ITEMS, last)[0]
    add(offered, _leaning(store, offered), False)
    return listed


def _find(kernel: Kernel, text: str, besides: str) -> tuple[Found, Found]:
    store, subject = kernel.store, Subject.of(text)
    candidates = finding.mentioning(store, subject.query, subject.terms)
    candidates = {seq: each for seq, each in candidates.items() if each.id != besides}
    matches, unsure = _sort_matches(subject, candidates)
    if not matches and (shorter := up_to_secret(text)) != text:
        return _find(kernel, shorter, besides)
    sure = {seq: each for seq, each in matches.items() if not _is_reply(each)}
    kinds = any(map(_is_statement, unsure.values()))  # Such as the side gate's code, and the shed's.
    sure |= store.fetch(store.seqs(id for each in sure.values() for id in derived.sources(each)).values())
    following, later = _follow_ups(store, subject, matches | sure)
    sure |= following
    if subject.is_secret:  # "And the password?" may have asked for it.
        asking = {seq: each for seq, each in candidates.items() if _is_reply(each) and "?" in each.content}
        later |= _follow_ups(store, subject, asking)[0]

    values = {value for each in sure.values() if _is_statement(each) for value in _values(subject, each)}
    copies = finding.holding(store, subject.codes.union(*map(codes_in, values)))
    for value in sorted(value for value in values if not codes_in(value))[:MAX_ITEMS]:
        holds = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)").search
        found = store.fetch(store.index.containing(value)[-_FOLLOWED:]).items()
        (copies if _ODD.search(value) else later).update(
            (seq, each) for seq, each in found if holds(fold(each.content))
        )
    sure |= {seq: each for seq, each in copies.items() if seq not in unsure or _is_reply(each)}
    unsure = later | unsure | _related(kernel, text, sure, candidates) | matches
    unsure = {seq: each for seq, each in unsure.items() if not _is_reply(each) or _values(subject, each)}
    # A yes that took only the question about it would leave the secret behind.
    only_asked = all(is_inquiry(each.content) or not _is_statement(each) for each in sure.values())
    must_choose = subject.is_former or (kinds and only_asked)
    return ({}, sure | unsure) if must_choose else (sure, unsure)


def _sort_matches(subject: Subject, candidates: Found) -> tuple[Found, Found]:
    """Those about this very thing, and those about another of its kind, such as a sister's."""
    qualifiers = {}
    for seq, memory in candidates.items():
        if memory.type != SUMMARY and (qualifier := subject.qualifier(memory.content)) is not None:
            by_another = subject.is_noun and memory.speaker and memory.source_role != "user"
            qualifiers[seq] = qualifier | {UNCLEAR} if by_another else qualifier
    stated = {
        each for seq, each in qualifiers.items() if UNCLEAR not in each and _is_statement(candidates[seq])
    }
    # "My locker" is the gym locker, if there is no other.
    meant = {frozenset[str](), *(stated if len(stated) == 1 else ())}
    sure = {seq: candidates[seq] for seq, qualifier in qualifiers.items() if qualifier in meant}
    return sure, {seq: candidates[seq] for seq in qualifiers if seq not in sure}


def _follow_ups(store: Store, subject: Subject, found: Found) -> tuple[Found, Found]:
    """The messages that give a value without naming the subject, and those that may."""
    sure: Found = {}
    unsure: Found = {}
    queue = sorted(found.items())[-_FOLLOWED:]
    for seq, memory in queue:
        for distance, (at, later) in enumerate(finding.said_after(store, seq, _FOLLOWING).items()):
            text = fold(later.content).rstrip(".!")
            if at in found or at in sure or len(text) > _SHORT or not _is_statement(later):
                continue
            gives, answers = _gives_value(subject, text), _is_reply(memory) and not distance
            if answers:  # As in "What is your password?" and "plum-otter".
                is_short = len(text.split()) <= (5 if "?" in memory.content else 1)
                leans = gives or codes_in(text) or _ODD.search(text) or (is_short and stems(text))
            else:
                leans = (
                    gives and not _is_reply(memory) and (not distance or (distance < 3 and " it " in text))
                )
            if leans:
                sure[at] = later
                queue.append((at, later))
            elif gives or _REFERS_BACK.search(text) or (answers and "?" in memory.content):
                unsure[at] = later
    return sure, unsure


def _gives_value(subject: Subject, text: str) -> bool:
    return len(text) <= _SHORT and bool(
        _GIVES_NUMBER.search(text) or (subject.is_secret and _GIVES_WORD.search(text))
    )


def _values(subject: Subject, memory: Memory) -> set[str]:
    """What it says that the subject is: the numbers in that clause and, for a secret, its last word."""
    text = fold(memory.content)
    parts = [each for span in clauses(text) for each in text[slice(*span)].split(" and ")]
    told = [each for each in parts if subject.touches(each)]
    if not any(map(codes_in, told)) and len(text) < 200:
        told = parts if codes_in(text) or not told else told
    values = {value for each in told for value in (*codes_in(each), *re.findall(r"\b\d{3,}\b", each))}
    if subject.is_secret and told and not values:
        values = set(re.findall(r"(?:^|\bis |\bto |['’]s |: )(?:now )?[\"“']?(\S+?)\W*$", told[-1]))
        values |= {
            word.strip(".,!\"'“”")
            for each in told
            for word in each.split()
            if _ODD.search(word) and not subject.touches(word)
        }
    if grouped := [value for value in values if value.isdecimal() and value not in text]:
        values -= {value for value in values if any(value in whole != value for whole in grouped)}
    return values


def _related(kernel: Kernel, text: str, sure: Found, candidates: Found) -> Found:
    """What may be meant too: later changes, a code beside part of the name, or else the pager's best."""
    hits = [hit for hit in kernel.explain(text, 30, 100_000)[1] if hit.reason != "pinned" or hit.seq in sure]
    related = {each.seq: each.memory for hit in hits if hit.seq in sure for each in hit.newer}
    if not any(map(_is_statement, sure.values())):
        related |= [(hit.seq, hit.memory) for hit in hits if _may_be_meant(hit.memory)][:_CLOSEST]
        related |= islice(
            ((seq, each) for seq, each in candidates.items() if codes_in(each.content)), _CLOSEST
        )
    return {seq: each for seq, each in related.items() if _is_statement(each)}


def _leaning(store: Store, memories: Found) -> Found:
    """With the right answers that were given under a reply that goes."""
    if not memories:
        return {}
    leaning = erasure.with_all_that_leans(store, memories)
    asked = [
        id for each in leaning.values() if _is_reply(each) for id in each.metadata.get("loaded", [])[-1:]
    ]
    return leaning | {
        seq: each for seq, each in derived.formed_from(store, asked).items() if each.type == MESSAGE
    }


def _roots(found: Found) -> Found:
    """What people said, statements first, so that what rests on it can be listed under it."""
    ids = {each.id for each in found.values()}
    replaced = {each.supersedes for each in found.values()}
    roots = {
        seq: each
        for seq, each in found.items()
        if not _is_reply(each) and each.id not in replaced and ids.isdisjoint(derived.sources(each))
    }
    return dict(sorted((roots or found).items(), key=lambda each: not _is_statement(each[1])))


def _cut(roots: Found, count: int, last: int) -> tuple[Found, Found]:
    others = [(seq, each) for seq, each in roots.items() if seq != last]
    return dict(others[:count]) | ({last: roots[last]} if last in roots else {}), dict(others[count:])


def _families(roots: Found, others: Found) -> dict[int, list[int]]:
    """Each of the others goes under the root that it cites, or else shares most with, or else follows."""
    families: dict[int, list[int]] = {seq: [] for seq in roots}
    held = {seq: (codes_in(each.content), stems(each.content)) for seq, each in roots.items()}
    for seq, memory in others.items():
        if seq not in roots:
            codes, said, cited = codes_in(memory.content), stems(memory.content), derived.sources(memory)
            nearness = {
                root: (
                    roots[root].id in cited,
                    len(codes & its),
                    len(said & words),
                    root < seq,
                    -abs(seq - root),
                )
                for root, (its, words) in held.items()
            }
            families[max(nearness, key=nearness.__getitem__)].append(seq)
    return families


def _may_be_meant(memory: Memory) -> bool:
    return _is_statement(memory) and len(stems(memory.content)) > 1


def _is_reply(memory: Memory) -> bool:
    return memory.type == MESSAGE and memory.source_role == "assistant"


def _is_statement(memory: Memory) -> bool:
    """The user's own word on something: no reply, formed fact, question or earlier request to forget."""
    formed = memory.type != MESSAGE and derived.sources(memory)
    if _is_reply(memory) or formed or memory.driven or memory.content.rstrip().endswith("?"):
        return False
    return not ((intent := guess(memory.content)) and intent.action == "forget" and not intent.rest)
