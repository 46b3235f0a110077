"""Reading a request to manage memory: a command, which is sure, or plain wording, which is a guess.

A guess only adds a list beside the model's reply, so these patterns can be few and generous.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

from ..kernel.text.sentences import sentences
from .subjects import Subject

Action = Literal["forget", "remember", "unpin", "profile", "help"]
Span = tuple[int, int]

MAX_CHARACTERS = 2000  # A longer message is a document. It also bounds the time of every pattern here.

_EDGES = " ,;.!?-\n"
_COMMAND = re.compile(rf"\s*/({'|'.join(get_args(Action))})\b:?(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
# "My PIN, my name and my age" stays one clause.
_CLAUSE = re.compile(
    r"(?:[,;]| [-–—]| and(?=(?: \S+){3})| because| but) +"
    r"(?!(?:and )?(?:my|our|the)(?: \S+){1,2}(?:,| and|\W*$))"
)
_FORGET = re.compile(
    r"\b(?:(?P<memory>forget(?:ting)?|unlearn|should(?:n'?t| not| never) have (?:told|given|said|sent|shared)"
    r"|(?:don'?t|didn'?t|not|stop|never)(?: want you(?: to)?)? (?:remember|stor[ei]|keep|sav[ei])\w*)"
    r"|(?P<erase>erase|delete|wipe|purge|scrub)|remove|clear|drop|discard|get rid of|take(?=.* out of)"
    r"|(?P<passive>forgotten|erased|deleted|removed)(?=\W*$| from))\b"
)
# Before such a word, these only tell of forgetting, or forbid it.
_TELLS = re.compile(
    r"(?:\b(?:don'?t|not|never|did you)|(?<!can )\b(?:i|we|they))(?: always| often| do| \w+ly)? "
    r"(?=forget|eras|delet|remov|clear|drop|take|(?:don'?t|didn'?t|not|never) remember)"
)
_SESSION = re.compile(r"(?i)\b(?:conversation|chat|session)\b")
_EVERYTHING = re.compile(
    r"(?i)\b(?:everything|anything|data)\b|(?:^|about |on )me\b|^all$|^(?!.*from).*memor"
)
_PERSONAL = re.compile(r"\b(?:my|our)\b")
_OF_MEMORY = re.compile(r"\bmemor(?:y|ies)\b|\b(?:told|gave) you\b|\byou know\b")
_PIN = re.compile(r"(?s)(?:please )?remember(?: this)?(?::| that (?:i|my|we|our)\b| i'm| i am)(?!.*\?)")
_MAY_PIN = re.compile(
    r"(?:^|please |so )(?:remember\b(?!.*\?| when)|(?:don'?t|do not|never) forget(?! to)"
    r"|(?:keep|bear) .{0,5}in mind|make a note|memori[sz]e)|can you remember (?:that|i)\b"
)
_PROFILE = re.compile(
    r"\byou\b.{0,30}\b(?:know|remember|have|got|stored|saved|learn\w+)\b.{0,12} (?:about|on) me\b"
    r"|\b(?:show|list)\b.{0,10} (?:my profile|(?:my|your) memories)\W*$"
)


@dataclass(frozen=True)
class Intent:
    action: Action
    subject: str = ""
    certain: bool = True  # It is surely about the memory, as "delete the intro" is not.
    rest: tuple[Span, ...] = ()  # The clauses of the message that are no part of the request.


def read_command(message: str) -> Intent | None:
    """`/forget my PIN`."""
    if not (command := _COMMAND.fullmatch(message.rstrip())):
        return None
    return Intent(command[1].lower(), command[2] or "")  # type: ignore[arg-type]


def guess(message: str) -> Intent | None:
    if len(message) > MAX_CHARACTERS:
        return None
    # Character for character, so that a place in one is a place in the other.
    text = "".join(each.lower()[0] for each in message).replace("’", "'")
    spans = clauses(text)
    for at, (start, end) in enumerate(spans):
        clause = text[start:end]
        if clause.startswith("unpin "):
            return Intent("unpin", clause.removeprefix("unpin "), certain=False)
        if intent := _forget(text, spans, at):
            return intent
        if _PROFILE.search(clause):
            return Intent("profile")
    if _PIN.match(text.strip()):
        return Intent("remember", message)
    if "\n" not in text.strip() and any(_MAY_PIN.search(text[start:end]) for start, end in spans):
        return Intent("remember", message, certain=False)
    return None


def extent(subject: str) -> Literal["subject", "session", "everything", "last"]:
    """What there is to forget: a subject that it names, or else the chat, all, or the last message."""
    if Subject.of(subject).names_something:
        return "subject"
    return "session" if _SESSION.search(subject) else "everything" if _EVERYTHING.search(subject) else "last"


def clauses(text: str) -> list[Span]:
    """Each keeps what parts it from the next."""
    ends = [0]
    for sentence in sentences(text):
        start = ends[-1]
        ends += [*(start + match.end() for match in _CLAUSE.finditer(sentence)), start + len(sentence)]
    return [(start, end) for start, end in pairwise(ends) if start < end]


def _forget(text: str, spans: list[Span], at: int) -> Intent | None:
    clause = text[slice(*spans[at])]
    told_of = {match.end() for match in _TELLS.finditer(clause)}
    cue = next((each for each in _FORGET.finditer(clause) if each.start() not in told_of), None)
    if not cue:
        return None
    subject, rest = clause[cue.end() :].strip(_EDGES), spans[:at] + spans[at + 1 :]
    if cue["passive"]:
        subject = "".join(clause[: cue.start()].partition("my ")[1:])
        if not subject:
            return None
    if extent(subject) == "last" and (owns := list(_PERSONAL.finditer(text, 0, spans[at][0]))):
        # "I gave you my PIN by mistake. Forget it."
        told = next(span for span in spans if span[1] > owns[-1].start())
        subject, rest = text[owns[-1].start() : told[1]], [span for span in rest if span != told]
    personal, of_memory = _PERSONAL.search(subject), _OF_MEMORY.search(clause)
    certain = bool(cue["memory"] or of_memory or (personal and (cue["erase"] or cue["passive"])))
    if not (certain or personal or cue["erase"] or Subject.of(subject).is_secret):
        return None
    return Intent("forget", subject.strip(_EDGES), certain, tuple(rest))
