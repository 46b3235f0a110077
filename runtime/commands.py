"""Managing memory in a chat. Code does it and words the notice, so what is said is what happened.

A command, a list and a bare answer to one may quote a secret. None is stored or shown to a model.
"""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..kernel import Limits, Memory
from ..kernel.memory import DETAIL
from ..kernel.paging.packing import pins_left_out
from ..kernel.prompt import Message
from ..kernel.session import Session
from ..kernel.store import Store, finding
from ..kernel.store.rows import digest
from . import command_replies as replies
from . import offers
from .events import Managed
from .forgetting import ListEntry
from .intents import Intent, guess, read_command
from .offers import Pending
from .selection import ListAnswer, read_selection
from .subjects import Subject
from .turns import QueuedTurn

ANSWER_SECONDS = 600.0  # For a client that does not say which list it shows.

_ASKS = re.compile(r"[?？]|^\s*1[.)]", re.MULTILINE)


@dataclass(frozen=True)
class Manager:
    """For one turn."""

    job: QueuedTurn
    session: Session
    limits: Callable[[], Limits]
    drop_unstored: Callable[[], None]

    @property
    def store(self) -> Store:
        return self.session.kernel.store

    def instead_of_reply(self) -> Managed | None:
        """Carry out a command, or the answer to a list. None if the message is for the model."""
        text = self.job.request.text
        if command := read_command(text):
            self.job.check()
            self.withdraw()
            return self._run(command)
        if not (answer := read_selection(text)):
            return None
        self.job.check()
        if pending := self._pending():
            return self._answer(pending, answer)
        return _unchanged(replies.LAPSED) if self._named() and answer.verdict != "no" else None

    def withdraw(self) -> Managed | None:
        """The user has moved on, so a later yes is to something else."""
        pending = offers.find(self.store, self._named(), self._chat())
        declined = offers.decline(self.store, pending.id) if pending else None
        return declined if pending and pending.action != "pin" else None

    def beside_reply(self, question: Memory, reply: str) -> Managed | None:
        """What the wording of a message that the model has answered may have asked for."""
        is_gone = self.session.may_store() and not self.store.holds(question.id)  # Erased meanwhile.
        intent = None if is_gone else guess(question.content)
        return self._run(intent, question, bool(_ASKS.search(reply))) if intent else None

    def _run(self, intent: Intent, question: Memory | None = None, contested: bool = False) -> Managed | None:
        if intent.action == "help":
            return Managed("shown", replies.HELP)
        if intent.action == "forget":
            return self._forget(intent, question, contested)
        if barred := self._barred(writing=intent.action != "profile"):
            return barred if intent.certain else None
        if intent.action == "profile":
            return Managed("shown", replies.profile(self.store))
        return self._unpin(intent) if intent.action == "unpin" else self._pin(intent, question, contested)

    def _forget(self, intent: Intent, question: Memory | None, contested: bool) -> Managed | None:
        subject = Subject.of(intent.subject)
        held = [each.content for each in self.session.unstored if each is not question]
        dropped = intent.certain and any(subject.touches(each) or not subject.terms for each in held)
        if dropped:  # They are no memories, so no leave is needed, and a yes might never come.
            self.drop_unstored()
        barred = self._barred(writing=False) or self._read_only()
        pending = None if barred else offers.propose(self.session.kernel, intent, self.session.id, question)
        if pending and (pending.proposed or not pending.entries or not dropped):
            # "Forget my diet" may be a figure of speech, as "forget my PIN" is not.
            contested = contested and not (intent.certain and subject.is_secret and not intent.rest)
            return offers.make(self.store, replace(pending, contested=contested), self._chat())
        if dropped:
            return _unchanged(replies.DROPPED)
        return (barred or _unchanged(replies.NOT_FOUND)) if intent.certain else None

    def _pin(self, intent: Intent, question: Memory | None, contested: bool) -> Managed:
        said = re.sub(r"(?i)\b(?:remember|forget|keep|bear|mind)\b", "", intent.subject)
        if question and Subject.of(said).names_something:
            memory = question
        elif intent.subject and not question:
            memory = replace(self.session.message(intent.subject, "user"), type=DETAIL, pinned=True)
        elif last := finding.last_said(self.store, self.session.id, question.id if question else ""):
            (memory,) = last.values()
        else:
            return _unchanged(replies.NOTHING_TO_PIN)
        if not intent.certain:
            entry = ListEntry("1", list(self.store.seqs([memory.id]).values()), proposed=True)
            return offers.make(self.store, Pending("pin", [entry], contested=contested), self._chat())

        same = [
            each for each in self.store.pinned().values() if digest(each.content) == digest(memory.content)
        ]
        if not (same or self.session.kernel.add([memory])):
            self.store.pin(memory.id)
        left_out = pins_left_out(self.store, self.limits().tokens)
        warning = f" {replies.crowded(len(left_out))}" if left_out else ""
        return Managed("pinned", replies.PINNED + warning, [(same[0] if same else memory).id])

    def _unpin(self, intent: Intent) -> Managed | None:
        subject, pinned = Subject.of(intent.subject), [m for m in self.store.pinned().values() if m.pinned]
        found = (
            [m for m in pinned if subject.qualifier(m.content) is not None] if subject.terms else pinned[-1:]
        )
        for memory in found:
            self.store.pin(memory.id, False)
        if found:
            return Managed("unpinned", replies.unpinned(found), [memory.id for memory in found])
        return _unchanged(replies.NOTHING_TO_UNPIN) if intent.certain else None

    def _answer(self, pending: Pending, answer: ListAnswer) -> Managed | None:
        if answer.verdict == "no":
            return None if pending.contested else offers.decline(self.store, pending.id)
        if barred := self._barred(writing=pending.action == "pin") or self._read_only():
            return barred
        if self._chat() is not None and time.time() - pending.shown_at > ANSWER_SECONDS:
            self.withdraw()
            return _unchanged(replies.LAPSED)
        labels = {entry.label for entry in pending.entries}
        chosen = _with_letters(answer.only, labels) or pending.proposed
        chosen -= _with_letters(answer.but, labels)
        if pending.action == "erase-all":
            clear = answer == ListAnswer("everything", explicit=answer.explicit)
        else:
            clear = bool(chosen) and answer.only | answer.but <= labels
        if clear and (answer.explicit or answer.verdict == "everything" or not pending.contested):
            return offers.accept(self.store, pending.id, chosen)
        if pending.contested and not answer.only <= labels:
            return None  # A number for the model.
        preface = replies.WHICH_QUESTION if clear else replies.UNCLEAR
        return offers.make(self.store, replace(pending, contested=False), self._chat(), preface)

    def _pending(self) -> Pending | None:
        """The list that the user had before their eyes when they sent this message."""
        pending = offers.find(self.store, self._named(), self._chat())
        sent_at = time.time() - (time.perf_counter() - self.job.asked_at)
        return pending if pending and (self._chat() is None or pending.shown_at < sent_at) else None

    def _named(self) -> str | None:
        """A front end's user sees the list that ends the last reply."""
        if not self.job.client:
            return self.job.request.offer
        last = self.job.client.history[-1:]
        return replies.offer_in(last[0]["content"]) if last and last[0]["role"] == "assistant" else None

    def _chat(self) -> str | None:
        """For a client that names no list: where its next message will be."""
        request = self.job.request
        return None if self.job.client or request.offer is not None else request.session or ""

    def _barred(self, *, writing: bool) -> Managed | None:
        if self.job.privacy == "incognito":
            return _unchanged(replies.INCOGNITO)
        if writing and self.job.privacy != "persistent":
            return self._read_only() or _unchanged(replies.PAUSED)
        return None

    def _read_only(self) -> Managed | None:
        read_only = self.job.client and self.job.request.privacy != "persistent"
        return _unchanged(replies.READ_ONLY) if read_only else None


def is_for_code(text: str) -> bool:
    """Whether it is a command, or could be the answer to a list."""
    return bool(read_command(text) or read_selection(text))


def without_commands(history: Sequence[Message]) -> list[Message]:
    """A client's history without our notices, and without the messages that only a notice answered."""
    kept: list[Message] = []
    for message in history:
        reply, notice = replies.split_notice(message["content"])
        if message["role"] == "assistant" and notice:
            if reply or "tool_calls" in message:
                kept.append(message | {"content": reply})
            elif kept and kept[-1]["role"] == "user" and is_for_code(kept[-1]["content"]):
                kept.pop()
        elif message["role"] != "user" or not read_command(message["content"]):
            kept.append(message)
    return kept


def since_erasure(history: Sequence[Message]) -> Sequence[Message]:
    """A client still holds what was erased. Shown that, the model would repeat it into the store."""
    erasures = [
        at
        for at, each in enumerate(history)
        if each["role"] == "assistant" and each["content"].startswith(replies.LEAD + replies.ERASED)
    ]
    return history[erasures[-1] + 1 :] if erasures else history


def _with_letters(named: frozenset[str], labels: set[str]) -> set[str]:
    """A number stands for its lettered entries too."""
    return {label for label in labels if label in named or (label[:-1] in named and label[-1].isalpha())}


def _unchanged(text: str) -> Managed:
    return Managed("unchanged", text)
