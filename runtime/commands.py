"""Managing memory by talking. Code does it and words the reply, so what is said is what happened.

A request to forget may quote the secret, and so does its preview. Neither is stored or shown to a model.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..kernel import Limits, Memory
from ..kernel.memory import DETAIL
from ..kernel.prompt import Message
from ..kernel.session import Session
from ..kernel.store import Store, erasure
from ..kernel.store.rows import CURRENT, digest
from ..kernel.store.tunes import trained_on_erased
from ..kernel.window import estimate_tokens
from . import command_replies as replies
from . import forgetting
from .events import Managed
from .intents import Forget, Remember, ShowProfile, Unpin, recognize
from .selection import Selection, read_selection
from .subjects import Subject
from .turns import QueuedTurn

ANSWER_SECONDS = 600.0
_MAX_OPEN = 64

_Key = tuple[str, str | int | None]  # A scope, and a session or the digest of a client's copy of the preview.


@dataclass(frozen=True)
class Outcome:
    text: str
    event: Managed


@dataclass(frozen=True)
class _Entry:
    root: int
    seqs: frozenset[int]
    proposed: bool


@dataclass(frozen=True)
class _Question:
    """A preview that waits for its answer. It names memories by `seq`, and holds none of their text."""

    entries: list[_Entry] | None  # None for the whole scope.
    newest: int
    asked_at: float


class Commands:
    def __init__(self, drop_unstored: Callable[[], None]) -> None:
        self._drop_unstored = drop_unstored
        self._open: dict[_Key, _Question] = {}

    def answer(self, job: QueuedTurn, store: Store) -> Outcome | None:
        """Act on the answer to a preview, if this message is one."""
        key = _key(job)
        selection = read_selection(job.request.text)
        if not (selection and key and (key in self._open or job.client)):
            return None
        job.check()
        question = self._open.pop(key, None)
        if selection.verdict == "no":
            return _unchanged(replies.KEPT)
        if not question or time.monotonic() - question.asked_at > ANSWER_SECONDS:
            return _unchanged(replies.LAPSED)
        if barred := _barred(job):
            return barred
        outcome = _erase(store, question, selection)
        if outcome.event.outcome == "erased" and (adapters := trained_on_erased(store)):
            outcome = replace(
                outcome, text=f"{outcome.text} {replies.still_trained([each.number for each in adapters])}"
            )
        if outcome.text in replies.ASKING_AGAIN:
            self._open[key] = question
        return outcome

    def withdraw(self, job: QueuedTurn) -> bool:
        """The user has moved on, so a later yes is to something else. Return whether a preview was open."""
        key = _key(job)
        return bool(key and self._open.pop(key, None))

    def run(self, intent: Forget | Unpin | ShowProfile, job: QueuedTurn, session: Session) -> Outcome | None:
        """None if the request turns out not to be about memory."""
        job.check()
        store = session.kernel.store
        match intent:
            case Forget():
                return self._forget(intent, job, session)
            case ShowProfile():
                incognito = job.privacy == "incognito"
                return (
                    _unchanged(replies.INCOGNITO)
                    if incognito
                    else Outcome(replies.profile(store), Managed("shown"))
                )
            case Unpin(subject):
                return _unpin(job, store, subject)

    def _forget(self, intent: Forget, job: QueuedTurn, session: Session) -> Outcome | None:
        store = session.kernel.store
        if intent.extent == "everything":
            proposal, count = None, len(erasure.everything(store))
        else:
            proposal = _propose(intent, session)
            count = sum(item.proposed or not intent.tentative for item in proposal.items)
        subject = Subject.of(intent.subject)
        held = any(not intent.subject or subject.is_in(each.content) for each in session.unstored)
        if intent.tentative and not (count or held or (subject.is_secret and subject.codes)):
            return None
        if held:  # They are no memories, so no leave is needed, and a yes might never come.
            self._drop_unstored()
            if proposal and not any(item.proposed for item in proposal.items):
                return _unchanged(replies.DROPPED)
        if barred := _barred(job):
            return barred
        if not count:
            return _unchanged(replies.NOT_FOUND)

        text = replies.preview(proposal) if proposal else replies.preview_everything(count, store.scope)
        entries = None
        if proposal:
            entries = [_Entry(i.seq, frozenset({i.seq, *i.dependents}), i.proposed) for i in proposal.items]
        (newest,) = store.execute("SELECT max(seq) FROM memories").fetchone()
        key = (job.scope, digest(text) if job.client else job.request.session)
        self._open[key] = _Question(entries, newest, time.monotonic())
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
        return Outcome(text, Managed("asked"))


def pin(intent: Remember, job: QueuedTurn, session: Session, question: Memory, limits: Limits) -> Outcome:
    """Store the message, and its fact as a pinned detail that goes when the message does."""
    store = session.kernel.store
    source = question if intent.fact else next(iter(_last_message(session, question.id).values()), None)
    if not session.may_store():
        return _barred(job) or _unchanged(replies.not_pinned(job.privacy))
    if source is None:
        return _unchanged(replies.NOTHING_TO_PIN)
    text = intent.fact or source.content
    fact = replace(session.message(text, "user", sources=[source.id]), type=DETAIL, pinned=True)
    session.kernel.add([question] if store.duplicate_of(fact) else [question, fact])
    pinned = [each.content for each in store.pinned().values()]
    crowds = 2 * len(pinned) > limits.memories or 2 * sum(map(estimate_tokens, pinned)) > limits.tokens
    warning = f" {replies.crowded(len(pinned), limits.memories)}" if crowds else ""
    return Outcome(replies.PINNED + warning, Managed("pinned"))


def without_commands(history: Sequence[Message]) -> list[Message]:
    """A client's history without the exchanges that were never stored, which may quote what was erased."""
    dropped: set[int] = set()
    for at, (said, reply) in enumerate(pairwise(history)):
        if said["role"] == "user" and reply["role"] == "assistant":
            intent, text = recognize(said["content"]), reply["content"]
            unstored = isinstance(intent, ShowProfile) or (
                isinstance(intent, Forget) and not intent.tentative
            )
            if unstored or text == replies.KEPT or text.startswith(replies.UNSTORED):
                dropped |= {at, at + 1}
    return [message for at, message in enumerate(history) if at not in dropped]


def since_erasure(history: Sequence[Message]) -> Sequence[Message]:
    """A client still holds what was erased. Shown that, the model would repeat it into the store."""
    erasures = [
        at
        for at, m in enumerate(history)
        if m["role"] == "assistant" and m["content"].startswith(replies.ERASED)
    ]
    return history[erasures[-1] + 1 :] if erasures else history


def _key(job: QueuedTurn) -> _Key | None:
    """A client of the OpenAI API has no session. Its chat is the one whose last reply is the preview."""
    if not job.client:
        return job.scope, job.request.session
    said = (each["content"] for each in reversed(job.client.history) if each["role"] == "assistant")
    last = next((text for text in said if text not in replies.ASKING_AGAIN), "")
    return (job.scope, digest(last)) if last.startswith(replies.ASKING) else None


def _barred(job: QueuedTurn) -> Outcome | None:
    if job.privacy == "incognito":
        return _unchanged(replies.INCOGNITO)
    return _unchanged(replies.READ_ONLY) if job.client and job.request.privacy != "persistent" else None


def _propose(intent: Forget, session: Session) -> forgetting.Proposal:
    store = session.kernel.store
    if intent.extent == "subject":
        return forgetting.propose(session.kernel, intent.subject)
    if intent.extent == "last message":
        return forgetting.propose_messages(store, _last_message(session))
    return forgetting.propose_messages(store, dict(store.scan("session_id = :session", session=session.id)))


def _last_message(session: Session, besides: str = "") -> dict[int, Memory]:
    """The user's last message in this session, if it was stored."""
    if not session.may_store() and any(each.session_id == session.id for each in session.unstored):
        return {}
    said = f"session_id = :session AND position NOT NULL AND source_role = 'user' AND {CURRENT}"
    found = session.kernel.store.scan(
        f"{said} AND id != :id", "position DESC", 1, session=session.id, id=besides
    )
    return dict(found)


def _erase(store: Store, question: _Question, selection: Selection) -> Outcome:
    if question.entries is None:
        if selection.verdict != "everything":
            return Outcome(replies.NEEDS_EVERYTHING, Managed("asked"))
        return Outcome(replies.erased(erasure.forget_scope(store)), Managed("erased"))
    entries = dict(enumerate(question.entries, 1))
    proposed = {number for number, entry in entries.items() if entry.proposed}
    numbers = selection.numbers if selection.verdict == "only" else proposed - selection.numbers
    if selection.verdict == "unclear" or not numbers or not selection.numbers <= entries.keys():
        return Outcome(replies.UNCLEAR if proposed else replies.NEEDS_NUMBERS, Managed("asked"))
    picked = [entries[number] for number in numbers]
    shown = frozenset().union(*(entry.seqs for entry in picked))
    erased = forgetting.erase(store, [entry.root for entry in picked], shown, question.newest)
    kept = [number for number, entry in entries.items() if entry.root not in shown]
    return Outcome(replies.erased(len(erased), kept), Managed("erased"))


def _unpin(job: QueuedTurn, store: Store, text: str) -> Outcome | None:
    subject = Subject.of(text)
    found = [each for each in store.pinned().values() if each.pinned and subject.is_in(each.content)]
    if not found and not text.lower().startswith(("my ", "that ")):
        return None  # "Unpin the dependencies."
    if job.privacy != "persistent":
        return _barred(job) or _unchanged(replies.NOT_UNPINNED)
    for memory in found:
        store.correct(memory.id, memory.content, pinned=False)
    return (
        Outcome(replies.unpinned(found), Managed("unpinned"))
        if found
        else _unchanged(replies.NOTHING_TO_UNPIN)
    )


def _unchanged(text: str) -> Outcome:
    return Outcome(text, Managed("unchanged"))
