"""An offer to erase or to pin: making one, showing it, and carrying it out on the user's consent."""

import secrets
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace

from ..kernel import Kernel, Memory
from ..kernel.store import Store, backups, derived, erasure, finding
from ..kernel.store import offers as saved
from ..kernel.store.tunes import Tunes, trained_on_erased
from . import command_replies as replies
from . import forgetting
from .errors import NotFound
from .events import Managed, Offer, OfferAction
from .forgetting import ListEntry
from .intents import Intent, Span, extent
from .subjects import Subject


@dataclass(frozen=True)
class Pending:
    """An offer as the store keeps it. It names memories by `seq`, and holds none of their text."""

    action: OfferAction
    entries: list[ListEntry] = field(default_factory=list)
    request: int | None = None  # The message that asked for it, if that is among the entries.
    rest: list[Span] = field(default_factory=list)  # The parts of that message which stay.
    contested: bool = False  # The reply above it asked something too, which a bare yes may be meant for.
    newest: int = 0
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    shown_at: float = 0.0

    @property
    def proposed(self) -> set[str]:
        return {entry.label for entry in self.entries if entry.proposed}


def propose(kernel: Kernel, intent: Intent, session: str, question: Memory | None = None) -> Pending | None:
    """What to offer for a request to forget, which was made in the stored `question` if not by a command."""
    store, besides, subject = kernel.store, question.id if question else "", Subject.of(intent.subject)
    erasure.finish(store)  # A crash may have cut the last one short.
    sure: forgetting.Found
    match reach := extent(intent.subject):
        case "everything":
            return Pending("erase-all") if erasure.everything(store) else None
        case "subject":
            sure, unsure = forgetting.about(kernel, intent.subject, besides)
        case _:
            sure = (
                finding.last_said(store, session, besides)
                if reach == "last"
                else finding.in_session(store, session)
            )
            unsure = forgetting.copies_of(store, sure)
    request = store.seqs([besides]).get(besides)
    if not (sure or (intent.certain and (unsure or request))):
        return None
    if not question or not request or request in sure:
        return Pending("erase", forgetting.make_list(store, sure, unsure, whole=reach == "session"))

    # The request names the secret too. What else the message said stays, unless it gives that away.
    gives_away = forgetting.giving_away(subject, sure)
    rest = [span for span in intent.rest if not gives_away(question.content[slice(*span)])]
    is_told = subject.codes or len(rest) < len(intent.rest)
    if not any(Subject.of(question.content[slice(*span)]).names_something for span in rest):
        rest = []
    (unsure if unsure and not (sure or is_told) else sure)[request] = question
    return Pending("erase", forgetting.make_list(store, sure, unsure, last=request), request, rest)


def make(store: Store, pending: Pending, chat: str | None = None, preface: str = "") -> Managed:
    """With a `chat`, the next message there can answer it without naming it."""
    pending = replace(pending, newest=pending.newest or finding.newest_seq(store), shown_at=time.time())
    saved.save(store, pending.id, chat, asdict(pending))
    offer = _view(store, pending)
    return Managed("asked", preface + replies.offer_text(offer), offer=offer)


def find(store: Store, id: str | None, chat: str | None = None) -> Pending | None:
    if not (record := saved.load(store, id, chat)):
        return None
    record["entries"] = [ListEntry(**entry) for entry in record["entries"]]
    pending = Pending(**record)
    still_there = finding.at(store, [entry.seqs[0] for entry in pending.entries])
    return pending if still_there or not pending.entries else None


def show(store: Store, id: str) -> Offer | None:
    """None if it is no longer open."""
    return _view(store, pending) if (pending := find(store, id)) else None


def decline(store: Store, id: str) -> Managed:
    pending = find(store, id)
    saved.close(store, id)
    return Managed("unchanged", replies.NOT_PINNED if pending and pending.action == "pin" else replies.KEPT)


def accept(store: Store, id: str, labels: Collection[str] | None = None) -> Managed:
    """Carry it out for exactly these entries, or else for those proposed."""
    if not (pending := find(store, id)):
        raise NotFound(replies.LAPSED)
    chosen = pending.proposed if labels is None else set(labels)
    if unknown := chosen - {entry.label for entry in pending.entries}:
        raise NotFound(f"The list has no entry {min(unknown)!r:.20}, so nothing was changed.")
    if pending.entries and not chosen:
        return decline(store, id)
    if not saved.close(store, id):
        raise NotFound(replies.LAPSED)
    if pending.action == "erase-all":
        return _erase_all(store)
    if pending.action == "erase":
        return _erase(store, pending, chosen)
    (memory,) = finding.at(store, pending.entries[0].seqs).values()
    store.pin(memory.id)
    return Managed("pinned", replies.PINNED, [memory.id])


def _erase(store: Store, pending: Pending, chosen: set[str]) -> Managed:
    """With what has come of the chosen entries since they were listed."""
    with erasure.erasing(store):
        doomed = finding.at(
            store, [s for entry in pending.entries if entry.label in chosen for s in entry.seqs]
        )
        spared = {seq for entry in pending.entries for seq in entry.seqs} - doomed.keys()
        if finding.newest_seq(store) > pending.newest:
            since = erasure.with_all_that_leans(store, doomed).items()
            doomed |= {seq: each for seq, each in since if seq > pending.newest}
        doomed |= {seq: each for seq, each in derived.resting_on(store, doomed).items() if seq not in spared}
        erasure.take_out(store, doomed)
        ids = [memory.id for memory in doomed.values()]
        if (request := doomed.get(pending.request or 0)) and pending.rest:
            rest = "".join(request.content[start:end] for start, end in pending.rest).strip(" ,;\n")
            store.add([replace(request, content=rest, supersedes=None)])
    kept = [entry.label for entry in pending.entries if entry.label not in chosen and entry.label.isdecimal()]
    adapters = [adapter.number for adapter in trained_on_erased(store, ids)]
    return Managed("erased", replies.erased(len(ids), kept, backups.made_since(store, ids), adapters), ids)


def _erase_all(store: Store) -> Managed:
    ids = erasure.ids_of(store, erasure.everything(store))
    if store.path:
        tunes = Tunes(store.path, store.scope)
        for adapter in tunes.adapters():
            tunes.drop(adapter.number)
    return Managed("erased", replies.erased(erasure.forget_scope(store), [], backups.made_since(store, ids)))


def _view(store: Store, pending: Pending) -> Offer:
    memories = finding.at(store, [entry.seqs[0] for entry in pending.entries])
    lines = []
    for entry in pending.entries:
        if memory := memories.get(entry.seqs[0]):
            line = replies.line(entry, memory)
            if entry.seqs[0] == pending.request:
                line["kind"] = (
                    "Your request (the rest of the message stays)" if pending.rest else "Your request"
                )
            lines.append(line)
    title = replies.PIN_THIS
    if pending.action == "erase-all":
        title = replies.erases_all(len(erasure.everything(store)))
    elif pending.action == "erase":
        roots = [entry.seqs[0] for entry in pending.entries if entry.label.isdecimal()]
        title = (
            replies.ONLY_REQUEST
            if roots == [pending.request]
            else replies.WOULD_GO
            if pending.proposed
            else replies.CLOSEST
        )
    return Offer(id=pending.id, action=pending.action, title=title, entries=lines)
