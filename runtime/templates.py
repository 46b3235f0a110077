"""Finding a person's own words in a message that a front end has wrapped in documents and instructions."""

import re
from dataclasses import dataclass

_DOCUMENT = (
    r"(?:context|documents?|docs?|sources?|passages?|attachments?|(?:attached|uploaded)[_-]files?|files?"
    r"|file_contents?|search[_-]results?|knowledge|references?|retrieved_\w{1,20}|additional_data"
    r"|environment_details|system-reminder)"
)
_OPENS = re.compile(
    rf"^[ \t]{{0,8}}<{_DOCUMENT}(?:\s[^<>]{{0,500}})?>|\AAttached document\(s\):|^<!-- SYSTEM CONTEXT",
    re.IGNORECASE | re.MULTILINE,
)
_CLOSES = re.compile(rf"</{_DOCUMENT}>|<!-- END SYSTEM CONTEXT -->", re.IGNORECASE)
_QUESTION_TAG = re.compile(
    r"<(user[_-]?(?:query|question|message|input|request|prompt)|query|question)>", re.IGNORECASE
)
_LABEL = r"^[#*]{0,4} ?(?:%s)(?::\*{0,2}|\*{0,2}:|$)"
_QUESTION_LABEL = re.compile(
    _LABEL % r"(?:user(?:'s)? |original )?(?:question|query)|user (?:message|input|request)", re.I | re.M
)
_NEXT_LABEL = re.compile(
    _LABEL % r"(?:helpful |final |your )?(?:answer|response)|context|documents?|sources?|assistant"
    + "|^[-=]{5}",
    re.I | re.M,
)
_SPEAKS_OF_SOURCES = re.compile(
    r"\b(?:context|documents?|sources|passages|excerpts|search results)\b", re.IGNORECASE
)
_LONGEST_OWN_OPENING = 300


@dataclass(frozen=True)
class Unwrapped:
    question: str
    typed: bool = True  # False if a document could have posed as the question.


def unwrap(text: str) -> Unwrapped:
    """A message that is not wrapped is its own question."""
    if documents := _around_documents(text):
        before, after = documents
        if question := _tagged(after) or _tagged(before):
            return Unwrapped(question, typed=bool(_tagged(after)))
        if question := _labelled(after) or _labelled(before):
            return Unwrapped(question, typed=False)
        own = len(before) < _LONGEST_OWN_OPENING and re.search(r"(?i)\bmy\b", before)
        question = f"{before}\n\n{after}".strip() if own or not after else after
        return Unwrapped(question or "[document]", typed=bool(after) and text.startswith("### Task:"))
    question = "" if "```" in text else _tagged(text) or _labelled(text)
    if question and (text.startswith("<") or _SPEAKS_OF_SOURCES.search(text.replace(question, ""))):
        return Unwrapped(question, typed=False)
    return Unwrapped(text)


def _around_documents(text: str) -> tuple[str, str] | None:
    """What comes before the first document and after the last, so that none can end itself early."""
    if not (opening := _OPENS.search(text)) or text.count("```", 0, opening.start()) % 2:
        return None
    closings = re.finditer("\n```", text) if opening[0].startswith("Attached") else _CLOSES.finditer(text)
    end = max((closing.end() for closing in closings), default=0)
    return (text[: opening.start()].strip(), text[end:].strip()) if end > opening.start() else None


def _tagged(text: str) -> str:
    if not (tags := list(_QUESTION_TAG.finditer(text))):
        return ""
    question, closed, _ = text[tags[-1].end() :].partition(f"</{tags[-1][1]}>")
    return question.strip() if closed else ""


def _labelled(text: str) -> str:
    if not (labels := list(_QUESTION_LABEL.finditer(text))):
        return ""
    return _NEXT_LABEL.split(text[labels[-1].end() :], maxsplit=1)[0].strip()
