"""The clauses of a message that its writer asserts, as against asks, wishes, supposes, quotes or denies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..owners import SELF, Owner, clauses_by_sentence, sentences
from ..text.words import words

_MAX_CLAUSE = 200  # Characters. A longer one is no single fact, and the bound keeps later patterns quick.


def _any_of(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


NEGATION = _any_of(
    r"not|no|never|neither|nor|none|cannot|hardly|barely|any ?more"
    r"|(?:do|does|did|is|are|was|were|have|has|had|ca|wo|would|could|should|ai)n['’]?t"
)
# What follows one of these in its sentence is in someone's mind or mouth.
_UNREAL = _any_of(
    r"wish(?:ed|ing)?|hop(?:e|es|ed|ing|efully)|want(?:s|ed)?|wanna|gonna|going to"
    r"|plan(?:s|ned|ning)? (?:to|on)"
    r"|would|could|should|might|(?<=[ie] )may|(?-i:will)|shall|(?:i|we)['’](?:d|ll)"
    r"|maybe|perhaps|probably|possibly|practically|basically|either|or (?:something|so)"
    r"|supposedly|apparently|(?:some|one) ?day|think(?:s|ing)?|thought|guess|doubt|wonder(?:ing)?|whether"
    r"|not (?:sure|true|like)|almost|nearly|considering|says?|said|tells?|told (?!you\b)\w+|claim(?:s|ed)?"
    r"|assumes|believes?|wrote|lied?|according to|(?:s?he|they) (?:go|goes|went|(?:is|was|were) like)"
    r"|(?:texted|messaged|emailed|replied|shouted|announced)"
    r"|(?:scared|afraid|worried|convinced) (?:that|i|my)"
)
# A last clause that puts the whole sentence in someone's mouth or in doubt.
_ATTRIBUTION = re.compile(r"(?:\w+ ){1,3}(?:said|says|wrote|replied|told me|think|guess|hope|wish)\W*", re.I)
_CONDITION = _any_of("if|unless|provided that|as long as|as though")
# From one of these on, a message is fiction or material to work on.
_FRAME = _any_of(
    r"pretend(?:ing)?|imagine|suppose|supposing|assume|assuming|hypothetical(?:ly)?|let['’]?s say|role-?play"
    r"|act as|for example|translate|rewrite|rephrase|proofread|paraphrase|grammar|dream(?:t|ed)|my character"
    r"|in (?:my|the|this|our|a) (?:\S+ )?(?:dreams?|novel|story|game|book|play|script|campaign|scenario)"
    r"|point of view|perspective of|in character"
    r"|(?:fix|correct|edit|check|summari[sz]e|reply to) (?:this|these)"
    r"|(?:here['’]?s|here is|this is|got this|below is) (?:\S+ ){0,3}"
    r"(?:e-?mail|message|letter|text|note|post|review|draft|bio|wrote|sent|said)"
)
_JOKE = _any_of(r"kidding|joking|jk|yeah right|(?<=[.,…] )not(?: really)?(?=\W*$)")
_QUOTATION = re.compile(r"""["“][^"“”]*["”]?|(?<!\w)['‘](?=\w)(?:[^'‘’]|(?<=\w)['’](?=\w))*['’]?""")
_FIRST_PERSON = _any_of("i|im|my|we|our|me")
# Text after a colon is someone else's ("she wrote:"), unless the colon follows one of these.
_COLON = re.compile(r":(?!\S)|^>")
_OWN_HEADING = _any_of(r"note|fyi|btw|update|correction|remember|news|about me|ps|context|background")
_QUESTION = re.compile(
    r"\W*(?:(?:what|where|which|who|why|how)\b|(?:do|does|did|am|is|are|was|can|have) (?:i|we|you|my|it)\b)",
    re.I,
)
_OPENERS = re.compile(
    r"^(?:\W|\b(?:hi|hey|hello|oh|ok|okay|well|yes|yeah|yep|so|and|but|also|plus|lol|haha|cool|btw|fyi|sorry"
    r"|actually|anyway|honestly|now|nowadays|these days|currently|by the way|just so you know|please"
    r"|(?:remember|note|(?:i )?found out|(?:it )?turns out|i told you)(?: that)?)\b)*",
    re.I,
)
_SETTING = re.compile(r"(?:at|in|on|for|during|from|until|back|as|next|last) .*|.* ago|once", re.I)
_SETTING_WITHOUT_COMMA = re.compile(r"(?:at|in|for) (?:\w+ ){1,3}?(?=(?:my|our|i) )", re.I)
_DEPENDS_ON_NEXT = re.compile(r"[, ]*(?:when|who)", re.I)  # "I hate people" is not "I hate people who smoke".
_AFTERTHOUGHT = re.compile(r"[^\w%$€£¥₹]+|lol|haha|btw", re.I)
_DIARY_STYLE = re.compile(r"just (?:moved|started|got|turned) ", re.I)  # The "I" is left out.
_CONTRAST = re.compile(r",? (?:and not|instead of|rather than) |, not ", re.I)  # "It's 241, not 214."


@dataclass(frozen=True)
class Assertion:
    text: str  # The clause, without "oh, and" before it or a full stop after it.
    owner: Owner
    sentence: str
    setting: str = ""  # What leads up to it, as in "At the office, my locker is 308".


def assertions(message: str) -> Iterator[Assertion]:
    """Denials are among them. Whether one tells of the present is for its reader to judge."""
    if _JOKE.search(message):
        return
    for sentence, group in clauses_by_sentence(_own_words(message)):
        if _CONDITION.search(sentence) or "\0" in sentence or _ATTRIBUTION.fullmatch(group[-1].text):
            continue
        unreal, setting, end = False, "", 0
        for clause in group:
            start = sentence.index(clause.text, end)
            joiner, end = sentence[end:start].lower(), start + len(clause.text)
            text, owner = _trimmed(clause.text), clause.owner
            if message.startswith(clause.text) and _DIARY_STYLE.match(text):
                text, owner = f"I j{text[1:]}", SELF
            unreal = (unreal and "but" not in joiner) or bool(_UNREAL.search(text) or _QUESTION.match(text))
            partial = "when" in joiner or _DEPENDS_ON_NEXT.match(sentence, end)
            if not setting and (lead := _SETTING_WITHOUT_COMMA.match(text)):
                setting, text = lead[0].strip(), text[lead.end() :]
            if not (unreal or partial or "?" in clause.text) and text and len(setting + text) <= _MAX_CLAUSE:
                yield Assertion(text, owner, sentence, setting)
            setting = text if _SETTING.fullmatch(text) else ""


def is_past(verb: str) -> bool:
    irregular = verb in ("been", "had", "done") or words(verb) != [verb]  # `words` gives the base form.
    return irregular or (verb.endswith("ed") and not verb.endswith("eed"))


def _own_words(message: str) -> str:
    """Up to where it turns to fiction or to pasted text. A quoted "I" is replaced by a null character."""
    text = _QUOTATION.sub(lambda found: "\0" if _FIRST_PERSON.search(found[0]) else found[0], message)
    kept: list[str] = []
    for sentence in sentences(text):
        colon = _COLON.search(sentence)
        if _FRAME.search(sentence) or (colon and not _OWN_HEADING.search(sentence[: colon.start()])):
            break
        kept.append(sentence)
    return "\n".join(kept)


def _trimmed(clause: str) -> str:
    found = _CONTRAST.split(_OPENERS.sub("", " ".join(clause.split())))[0].split()
    while found and _AFTERTHOUGHT.fullmatch(found[-1]):
        found.pop()
    return " ".join(found).rstrip(".,;" if "password" in clause.lower() else ".,;!")
