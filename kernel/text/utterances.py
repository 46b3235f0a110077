"""What a message does in a chat, as far as its English wording shows: ask, request, change or rebut."""

import re

from .sentences import sentences

_MAX_CHARACTERS = 240  # A longer message is more than a question.
# People leave out the question mark, and "did the shopping" or "when I got home" asks nothing.
_OPENS_QUESTION = re.compile(
    r"\W*(?:(?:so|and|ok|okay|hey|wait|um|also|btw|sorry|quick q\w*)\W+){0,2}"
    r"(?:(?:what|who|when|where|which|how|why)(?:['’]?s)?\b(?! (?:i|we|a|an)\b)"
    r"|(?:am|are|was|were|do|did|have) (?:i|we|you)\b|(?:is|does|has) (?:my|our|there|the|he|she|it)\b"
    r"|remind me (?:of|wh|how))"
)
_REQUEST = re.compile(
    r"\b(?:recommend|suggest|advi[cs]e|tips?\b|ideas?\b|should (?:i|we)"
    r"|how (?:(?:do|can|could) (?:i|we|you)|to)"
    r"|(?:can|could|would) you(?! (?:remind|remember|recall|tell me (?:my|wh)))|(?:can|could) (?:i|we)"
    r"|write|explain|give me|a good|some good|(?:best|good) way|help me|do you think)"
)
_DEMANDS = re.compile(r"\W*(?:please )?(?:(?:tell|remind|give) me|list|name|suggest|recommend)\b")
_REBUTTAL = re.compile(
    r"\W*(?:no+|nope|nah|wrong|not|incorrect|actually|wait"
    r"|that(?:['’]?s| is| was) (?:not|wrong|old|the old|out))\b"
)
_CHANGE = re.compile(
    r"\b(?:actually,|correction|update:|no longer|any ?more|instead|changed|switched|moved|rescheduled"
    r"|renamed|(?:is|are|am|it['’]s|i['’]m) now|i now|my new \w+(?: \w+)? is|i meant|i was wrong"
    r"|scratch that|make that)|^actually\b|\bnow[.!]?$"
)


def is_inquiry(text: str) -> bool:
    """A bare question of fact. It states nothing, and asks for no advice or work."""
    if len(text) > _MAX_CHARACTERS or _tells_first(text):
        return False
    lower = text.strip().lower()
    return bool(lower.endswith(("?", "？")) or _OPENS_QUESTION.match(lower)) and not is_request(lower)


def only_asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？")) and not _tells_first(text)


def asks(text: str) -> bool:
    """Whether it wants an answer of any kind, rather than telling something."""
    end = text[-_MAX_CHARACTERS:]
    return "?" in end or "？" in end or is_inquiry(text) or bool(_DEMANDS.match(text.lower()))


def is_request(text: str) -> bool:
    """Whether it asks for advice or work, so that the reply is something new."""
    return bool(_REQUEST.search(text.lower()))


def rebuts(text: str) -> bool:
    """Whether it opens as a correction of what was just said."""
    return bool(_REBUTTAL.match(text[:_MAX_CHARACTERS].lower()))


def announces_change(text: str) -> bool:
    """Whether its wording says that something is no longer as it was."""
    return bool(_CHANGE.search(text.strip().lower()))


def _tells_first(text: str) -> bool:
    return any(each.rstrip().endswith((".", "!", "。", "！")) for each in sentences(text.strip())[:-1])
