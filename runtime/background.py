"""Telling a front end's own requests, such as for a chat's title, from what a person says."""

import re

_MAKE = (
    r"\b(?:generate|create|write|provide|give|suggest|produce|come up with|(?:reply|respond|answer) with"
    r"|return|output|extract)\b"
)
_THE_CHAT = (
    r"\b(?:(?:this|the|our|following|above|previous|current|given) (?:conversation|chat|dialog|transcript)"
    r"|(?:chat|conversation) history)"
)
_LABEL = r"\b(?:title|tags|follow-up (?:questions|prompts)|search quer(?:y|ies)|standalone question)\b"
_TASKS = (
    rf"{_MAKE}.{{0,80}}{_LABEL}.{{0,160}}{_THE_CHAT}",
    rf"{_THE_CHAT}.{{0,160}}(?:{_MAKE}|\brephrase\b).{{0,80}}{_LABEL}",
    rf"\bsummari[sz]e {_THE_CHAT}.{{0,80}}\b(?:title|words)\b",
    r"\b(?:name|title|tag|label) (?:this|the|the following) (?:conversation|chat)\b",
)
_FLAGS = re.IGNORECASE | re.DOTALL
_TASK = re.compile("|".join(_TASKS), _FLAGS)
# Open WebUI's, beside those. Its template for documents opens alike, and is not one.
_OPEN_WEBUI = re.compile(
    rf"\A### Task:.{{0,200}}(?:{_MAKE}.{{0,80}}{_LABEL}|\bautocompletion\b)"
    r"|\AYour task is to reflect the speaker's|\AYou have been provided with a set of responses"
    r"|\AAvailable Tools:",
    _FLAGS,
)
_TITLE_MAKER = re.compile(
    rf"\b(?:title|tag) generator\b|(?:{_MAKE}|\bsummari[sz]e\b)[^.\n]{{0,60}}\b(?:title|tags)\b"
    r"[^.\n]{0,60}\b(?:question|message|prompt|query)\b"
    r"|\b(?:question|message|prompt|query)\b[^.\n]{0,60}\b(?:into|as|in) an? [\w -]{0,30}title\b",
    _FLAGS,
)
_NAMES_A_LABEL = re.compile(
    rf"{_LABEL}|\b(?:titles|headline|heading|keywords|topics?|labels?|summar(?:y|i[sz]e)|categori[sz]e)\b",
    _FLAGS,
)
# "When asked, suggest a title for the chat" is part of an assistant's ordinary instructions.
_STANDING_ORDER = re.compile(
    r"\b(?:when(?:ever)?|if) (?:asked|the user)|\b(?:each|every) (?:reply|answer)", _FLAGS
)
_SPEAKER = re.compile(r"^\W{0,4}(user|human|assistant|ai)\W{0,4}:", re.IGNORECASE | re.MULTILINE)
_ENDS = 600  # Characters. Such wording comes at either end.


def is_background_task(instructions: str, text: str, wrapped: str = "") -> bool:
    """`wrapped` is the whole message, where `text` is the question in it. Its documents say nothing here."""
    whole = wrapped or text
    if _asks_for_label(text) or _OPEN_WEBUI.match(whole):
        return True
    if whole.startswith("### Task:") and whole.rstrip().endswith("</chat_history>"):
        return True
    if _is_transcript(whole) and _NAMES_A_LABEL.search(instructions[:_ENDS]):
        return True
    opening = instructions[:_ENDS]
    return not _STANDING_ORDER.search(opening) and bool(
        _asks_for_label(opening) or _TITLE_MAKER.search(opening[:300])
    )


def _asks_for_label(text: str) -> bool:
    return bool(_OPEN_WEBUI.match(text) or _TASK.search(text[:_ENDS]) or _TASK.search(text[-_ENDS:]))


def _is_transcript(text: str) -> bool:
    return bool(_SPEAKER.match(text)) or len({name.lower() for name in _SPEAKER.findall(text)}) > 1
