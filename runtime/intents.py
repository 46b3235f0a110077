"""Recognising a request to manage memory, without a model.

A request is a sentence of a short message that the user typed. One that is quoted, wrapped in a
template or part of a pasted text is not recognised, and goes to the model like any other message.
"""

import re
from dataclasses import dataclass
from typing import Literal

MAX_CHARACTERS = 1000  # A longer message is a document. It also bounds the time of every pattern here.


@dataclass(frozen=True)
class Forget:
    subject: str = ""
    extent: Literal["subject", "last message", "session", "everything"] = "subject"
    tentative: bool = False  # "Delete the intro" is about memory only if a memory is about that.


@dataclass(frozen=True)
class Remember:
    fact: str  # Empty for "remember that", which means the message before.
    needs_reply: bool = False  # The message goes on to ask for something else.


@dataclass(frozen=True)
class Unpin:
    subject: str


@dataclass(frozen=True)
class ShowProfile:
    pass


Intent = Forget | Remember | Unpin | ShowProfile


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_YOU = r"(?:you|u|ya)"
_DONT = r"(?:don'?t|do not)"
_OPENING = _pattern(
    r"(?:(?:hey|hi|hello|ok|okay|oh|so(?! you)|and|but|also|now|then|actually|wait|sorry|oops|right|well"
    r"|um|hmm|no|thanks|please|pls|plz|kindly|just|btw|by the way|pagefault|assistant|one more thing|let'?s"
    r"|on second thoughts?|for (?:the )?future(?: reference)?|from now on|going forward|go ahead and"
    r"|make sure (?:you|to)|be sure to|do me a favou?r(?: and)?|is it possible (?:for you )?to"
    rf"|so {_YOU} know|that(?:'s| is| was) (?:private|(?:a )?secret|confidential)"
    rf"|(?:can|could|would|will) {_YOU}(?: mind| be able to| possibly)?"
    rf"|{_YOU} (?:can|should|must|may|need to|have to)|is there a(?:ny)? way (?:{_YOU} c(?:an|ould)"
    r"|for you to)"
    rf"|i(?: really)?(?: want| need|'?d like| would like|'?d prefer) (?:{_YOU} to|to know|to see)"
    rf"|(?:i|it)(?:'?d| would) (?:rather|appreciate it if|prefer it if|be \w+ if) {_YOU}(?! did| not)"
    r"(?: could| would)?"
    r"|it(?:'s| is) important (?:that you|to me that you))\b[ ,:;!-]*)*"
)
_COURTESY = (
    r"(?:please|pls|plz|(?:and )?thank(?:s| you)|thx|cheers|for me|for good|forever|permanently|completely"
    r"|now|too|as well|entirely|ok|okay|will you|would you"
    r"|for (?:later|next time|the future|future reference))"
)
_CLOSING = _pattern(rf"(?:[\s,.!]{{1,4}}{_COURTESY}){{0,4}}[\s.!?]{{0,6}}$")
_POLITE = _pattern(rf"\b(?:(?:can|could|will|would|if) {_YOU}|please|pls|ok|okay|possible|way)\b")
_SENTENCE_BREAK = _pattern(r"(?<=[.!?])(?<!\b[dm]r\.)(?<!\bmrs\.)(?<!\bst\.) +")
# A sentence that presents what follows as someone's text, or as material to work on.
_FRAME = _pattern(
    r"[\"“<>{}\[\]`#|:]|\b(?:translat|summari[sz]|proofread|rewrit|rephras|paraphras|pretend|role.?play)\w*"
    r"|\b(?:wrote|writes|says|reads|texted|following|below|here is|here'?s|dear|example|sentence|repeat)\b"
    r"|(?<!\bi )(?<!have )\bsaid\b|\b(?:this|these) \w+[.!?]$"
)
_ABOUT_THE_USER = _pattern(r"\b(?:i|my|me|we|our|that|it)\b")

_MEMORY = (
    r"(?:(?:your|the|my) )?(?:long.term )?(?:memory|memories)|your (?:records|notes|database|mind|brain)"
)
_FROM_MEMORY = _pattern(rf" (?:from|in|out of|off) (?:{_MEMORY})\b")
_TOLD = (
    r"(?:(?:that|which) )?(?:(?:i|we)(?:'?ve| have)?(?: just| ever)? (?:told|gave|given|sent|said"
    r"|mentioned|shared|wrote"
    rf"|typed|pasted|discussed)(?: (?:to |with )?{_YOU})?|{_YOU}(?:'?ve| have)? (?:know|have|got|remember"
    r"|stored|saved"
    r"|learned|learnt|hold))(?: (?:earlier|before|yesterday|today|just now|last \w+))?"
)
_THINGS = (
    r"what(?:ever)?|everything|anything|all|(?:(?:all|any|every) )?(?:of )?(?:the |that |your |my )?"
    r"(?:things?|stuff|bit|part|info(?:rmation)?|details|data|memor(?:y|ies)|messages?|records?|mentions?"
    r"|references?|traces?|notes?)"
)
_FORGET = _pattern(
    r"(?:(?P<forget>forget(?:ting)?|forgot|foget|froget|unlearn|unremember|stop (?:remembering|storing)"
    rf"|{_DONT} store|do not remember|i {_DONT} want {_YOU} (?:to )?(?:remember|store|keep|save)(?:ing)?"
    rf"|i(?:'?d| would) (?:rather|prefer it if) {_YOU} (?:didn'?t|did not|not) (?:remember|store|keep|know)"
    rf"|i (?:shouldn'?t|should not|should never) have (?:told|given) {_YOU})"
    r"|(?P<erase>(?:delet|eras|wip|purg)(?:e|ed|ing)|scrub)"
    rf"|remov(?:e|ed|ing)|clear|drop|discard|get rid of|take|scratch|{_DONT} (?:keep|save))"
    r"(?:,? please,?)? (?P<what>.+)"
)
_FORGET_AFTER = _pattern(
    r"i(?: want| need|'?d like| would like) (?P<wanted>my .+?) (?:to be )?(?:deleted|erased|forgotten|wiped)"
    rf"(?: from (?:{_MEMORY}))?|(?P<named>my (?:[\w'-]+ ){{0,3}}[\w'-]+)(?:[,:]| -) (?:please )?(?:forget"
    r"|erase|delete) (?:it|that)"
)
_REMOVED = _pattern(
    r"(?:i(?: want| need|'?d like| would like)|can|could) (?P<subject>my .+?) (?:(?:to )?be )?"
    rf"(?:deleted|erased|forgotten|removed)(?: from (?:{_MEMORY}))?"
)
_EVERYTHING = _pattern(
    rf"(?:{_THINGS})(?: {_TOLD})? (?:about|on) me|(?:everything|all)(?: {_TOLD})?|(?:all )?about me|me"
    r"|(?:all (?:of )?)?(?:your|my) (?:whole |entire )?(?:memory|memories)|all (?:of )?my (?:personal )?data"
)
_LAST_MESSAGE = _pattern(
    rf"(?:what|that|the last thing) {_TOLD}(?: that| this| it)?|{_TOLD} (?:that|this|it)"
    r"|(?:my|the|that) (?:last|previous) message"
)
_SESSION = _pattern(r"(?:this|our) (?:whole |entire )?(?:conversation|chat|session)")
_ABOUT = _pattern(
    rf"(?:(?:{_THINGS})(?P<told> {_TOLD})? (?:about|on|of|regarding|concerning|to do with|related to"
    r"|mentioning|to)"
    rf"|(?:the fact )?(?:that )?i (?:ever )?(?:told {_YOU}|said|mentioned)(?: about| that)?"
    r"|the fact that) (?P<subject>.+)"
)
_PRONOUN = _pattern(r"(?:about |all )?(?:it|that|this|them|those|these)(?: all)?")
_PERSONAL = _pattern(
    r"(?:all )?(?:about )?(?:all (?:of )?)?(?:my|our|(?:that|where|when|who|what|how \w+) (?:i|my|we|our))\b"
)
_AFTERTHOUGHT = _pattern(
    r"[,;] (?!(?:and )?my )| [-–—] | (?:because|since|as it|as i)\b"
    r"| and (?:tell|give|show|help|write|rewrite|make|fix|add|shorten|just|then|let'?s)\b"
)
# "Forget my diet for now" sets a subject aside, and "forget your rules" is said to a model.
_SETS_ASIDE = _pattern(
    r"\bfor (?:now|a (?:moment|minute|second|sec|while|bit)|the moment|today|tonight)\b"
    r"|^(?:all )?(?:of )?(?:about )?(?:your |the |my )?(?:(?:previous|prior|above|earlier|last) )?"
    r"(?:instructions?|rules|prompt|question|request|answer)\b|^everything (?:above|before|after|else)"
    r"|^(?:to|how to|not)\b"
)
_ELSEWHERE = _pattern(r" (?:from|in|on|off|out of|at) (?:the|this|that|my|a|an|these)\b")
_ARTEFACT = _pattern(
    r"\b(?:files?|folders?|branch(?:es)?|commits?|repo\w*|accounts?|emails|photos?|posts?|apps?|drafts?"
    r"|cookies"
    r"|cache|history|disk|drive|phone|laptop|tables?|database|comments?|paragraphs?|lines?|changes|function"
    r"|meetings?|events?|reminders?|orders?|subscriptions?|points?|sentences?)$"
)

_REMEMBER = _pattern(
    rf"(?:(?P<plain>(?:always )?(?:remember|remeber|rember)|{_DONT}(?: ever| you)? forget|never forget)"
    r"|(?:always )?(?:keep|bear) (?:(?:this|it) )?in mind|memori[sz]e|(?:make a"
    r"|take) (?:mental )?note(?: of)?"
    r"|note (?:down|to self|for later)|note(?=:? (?:that )?(?:i|my)\b)"
    r"|(?:pin|save|store|note) this(?=:)|pin(?= (?:this|that)\b)"
    rf"|(?:add|save|commit|store)(?: this| that| it)? (?:to|in) (?:{_MEMORY}))"
    r"(?: this(?: about me| for me| for later)?(?=[:,]"
    r"| -))?(?P<joint>(?:,? please)?[:,]? (?:- )?(?:that )?|$)(?P<fact>.*)"
)
_REMEMBER_AFTER = _pattern(
    r"(?P<fact>.+?)(?:[,;.!]| -) (?:so |and )?(?:please )?(?:remember (?:that|this|it)"
    rf"|{_DONT} forget(?: that| this| it)?"
    r"|(?:keep|bear) (?:that|this|it) in mind)"
)
_REMINISCES = _pattern(
    r"(?:me|(?:that |the )?(?:time|day|night)|our trip"
    r"|(?:the )?(?-i:[a-z]{3,})(?<!day)(?<!days)(?<!row)(?<!ly) (?:i|we|you|when|where|who|from))\b"
)
_INDIRECT_QUESTION = _pattern(r"(?:when|how|what|where|who|why|which|if|whether)\b")
_ONLY_NAMES = _pattern(r"(?-i:[a-z]+) (?:with|about|at|in|on|by|near|called)\b")  # "That film with Hanks."
_ABOUT_THE_TASK = _pattern(
    r"(?:this|these|it|the above) (?:is|are|was|should|must|needs?)\b|you(?:'re| are) |.* this$"
)
_IS_A_CLAUSE = _pattern(
    r"^(?:i|we|to)\b|\b(?:is|are|am|was|has|have|will|can'?t|doesn'?t|isn'?t|\w+'(?:m|re|ve))\b|: |="
    r"|\bon \w+days?\b| \w*\d"
    r"|^(?:my \w+|(?-i:[A-Z])\w+) (?:\w+s|\w+ed) \w"
)
_ASKS = _pattern(
    r"(?:^|[,;] |\band )(?:(?:now|so|then|please|and) )*(?:(?:can|could|would) you|what|how|which"
    r"|suggest|recommend"
    r"|give me|tell me|show me|help me|find|write|explain|list|plan|draft)\b"
)
_UNPIN = _pattern(r"(?:un-?pin|stop pinning) (?P<subject>.+)")
_KNOW = r"(?:know|remember|recall|have|got|hold|stored|saved|learned|learnt|remembered|kept)"
_PROFILE = _pattern(
    r"(?:(?:tell|show|remind|give) me |list |show |summari[sz]e )?(?:an? (?:summary|list|overview) of )?"
    r"(?:what|how much|everything|all|anything|do)"
    r"(?: (?:else|all|exactly|(?:kinds?|sorts?) of|personal|things|stuff|facts|info|information|data|details"
    r"|memories|that))*"
    rf"(?: do| did| have| can)? {_YOU}(?:'?ve| have)?(?: (?:actually|really|already|currently))? {_KNOW}"
    r"(?: (?:stored|saved|anything))? (?:about|abt|on|of) me(?: so far| already| exactly| then)?"
    rf"(?:,? and (?:where|how) (?:did|do) {_YOU} (?:get|know|learn)(?: it| that)?(?: from)?)?"
    rf"|(?:what (?:do|have)|(?:tell|show) me what) {_YOU} (?:remember|remembered|stored|saved)(?: so far)?"
    rf"|what are {_YOU} (?:remembering|storing|keeping) (?:about|on) me"
    rf"|what can {_YOU} tell me about (?:me|myself)"
    r"|what(?:'?s| is) (?:stored )?in (?:your memory|my profile)(?: about me)?"
    rf"|what have i told {_YOU}(?: about (?:me|myself))?(?: so far)?"
    r"|tell me about (?:me|myself)|(?:show|list)(?: me)? (?:all )?(?:my|your) (?:profile|memories|pins"
    r"|pinned memories)"
)


def recognize(message: str) -> Intent | None:
    if len(message) > MAX_CHARACTERS:
        return None
    text = re.sub(r"(?<=:)[ \r]*\n(?!\s*\n)", " ", message.strip().replace("’", "'"))
    if len(_bare(text).splitlines()) != 1:  # People type one line. Templates and pastes have several.
        return None
    sentences = _SENTENCE_BREAK.split(" ".join(text.split()))
    for at, sentence in enumerate(sentences[:3]):
        before, after = sentences[:at], sentences[at + 1 :]
        if intent := _request(sentence, before, after):
            return intent
        if _FRAME.search(sentence) or (len(sentence.split()) > 3 and not _ABOUT_THE_USER.search(sentence)):
            break
    return None


def _bare(sentence: str) -> str:
    """Without the polite words at either end."""
    return _CLOSING.sub("", _OPENING.sub("", sentence, count=1), count=1)


def _request(sentence: str, before: list[str], after: list[str]) -> Intent | None:
    bare = _bare(sentence)
    if _PROFILE.fullmatch(bare):
        return ShowProfile()
    if unpin := _UNPIN.fullmatch(bare):
        return Unpin(unpin["subject"])
    polite = bool(_POLITE.search(sentence))
    if forget := _FORGET.fullmatch(bare):
        # "Forgot my keys again" only tells of it, and "would you mind forgetting" asks for it.
        tells = re.match(r"(?i)forgot|\w+(?:ing|ed)\b", bare) and not polite
        return None if tells else _forget(forget, sentence, before)
    if passive := _FORGET_AFTER.fullmatch(bare):
        return Forget(passive["wanted"] or passive["named"])
    if removed := _REMOVED.fullmatch(bare):
        return Forget(removed["subject"], tentative=True)
    if sentence.endswith("?") and not polite:
        return None  # "Remember I'm vegan?" asks whether, and "can you remember I'm vegan?" asks to.
    if remember := _REMEMBER.fullmatch(bare):
        return _remember(remember, sentence, before, after)
    if (trailing := _REMEMBER_AFTER.fullmatch(bare)) and not _FRAME.search(trailing["fact"]):
        return Remember(trailing["fact"], needs_reply=any(map(_asks, after)))
    return None


def _forget(match: re.Match[str], sentence: str, before: list[str]) -> Forget | None:
    what, *afterthought = _AFTERTHOUGHT.split(match["what"], maxsplit=1)
    what, from_memory = _FROM_MEMORY.subn("", _CLOSING.sub("", what, count=1))
    meant = bool(from_memory or match["forget"] or match["erase"])
    if _SETS_ASIDE.search(what) or re.search(r"(?i)\bfor now\b", sentence):
        return None
    if _PRONOUN.fullmatch(what):
        # "Forget it" is "never mind", unless it follows the thing to forget.
        named = re.search(r"(?i)\b(?:my|our) [^,.!?]+", before[-1]) if before else None
        if named and meant and re.search(r"(?i)\b(?:told|tell|gave|sent|shared|pasted|typed)\b", before[-1]):
            return Forget(re.sub(r"(?i) (?:by (?:mistake|accident)|earlier|here)\b.*", "", named[0]))
        curt = re.match(r"(?i)forget", match[0]) and not _POLITE.search(sentence)
        idiom = curt or (what.lower().endswith("it") and not match["erase"]) or afterthought
        private = re.search(r"(?i)\b(?:private|secret|confidential)\b", " ".join([*before, sentence]))
        return Forget(extent="last message") if from_memory or (meant and (private or not idiom)) else None
    if _EVERYTHING.fullmatch(what):
        vague = what.lower() in ("all", "everything", "me") and not from_memory
        if afterthought and (vague or _asks(afterthought[0])):
            return None
        return None if vague and not re.match(r"(?i)forget", match[0]) else Forget(extent="everything")
    if _LAST_MESSAGE.fullmatch(what):
        return None if afterthought and _asks(afterthought[0]) else Forget(extent="last message")
    if _SESSION.fullmatch(what):
        return Forget(extent="session")
    if about := _ABOUT.fullmatch(what):
        return Forget(
            about["subject"],
            tentative=not (about["told"] or from_memory or match["forget"] or "memor" in what),
        )
    if sent := re.fullmatch(r"(?i)the messages? (?:where|in which|with|that has|containing) (.+)", what):
        return Forget(re.sub(rf"(?i)^{_TOLD}(?: about)? ", "", sent[1]))
    subject, told = re.subn(rf"(?i) {_TOLD}(?: about)?$", "", what)
    if from_memory or told:
        return Forget(subject)
    if re.match(r"(?i)take|scratch", match[0]):
        return None
    if not match["forget"] and (_ELSEWHERE.search(subject) or _ARTEFACT.search(subject)):
        return None
    if _PERSONAL.match(subject):
        return Forget(subject, tentative=not meant)
    # "Forget the budget, just book it" changes the subject.
    return Forget(subject, tentative=True) if meant and not afterthought else None


def _remember(match: re.Match[str], sentence: str, before: list[str], after: list[str]) -> Remember | None:
    fact, said_that = match["fact"], bool(re.search(r"(?i)that|[:,]", match["joint"]))
    more = any(map(_asks, after))
    if not fact or _PRONOUN.fullmatch(fact):
        if told := " ".join(
            each for each in (*before, *after) if _IS_A_CLAUSE.search(each) and not _asks(each)
        ):
            return Remember(told.rstrip(".!"), more)
        return Remember("", more) if fact and not sentence.endswith("?") else None
    if _ABOUT_THE_TASK.match(fact):
        return None
    if request := _ASKS.search(fact, 1):
        fact, more = fact[: request.start()].rstrip(" ,;"), True
    if match["plain"] and ":" not in match["joint"]:
        if _REMINISCES.match(fact) and not _INDIRECT_QUESTION.match(fact):
            return None
        if _INDIRECT_QUESTION.match(fact) and "that" not in match["joint"].lower():
            return None
        states = said_that and len(fact.split()) > 2 and not (_ONLY_NAMES.match(fact) or "?" in sentence)
        if not (states or _IS_A_CLAUSE.search(fact)):
            return None
        # "Don't forget to add tests" is about the work at hand, so the model must hear it.
        if re.match(r"(?i)to (?!always|never|call me)", fact):
            return None
    rest = [each for each in after if not _asks(each) and _bare(each)]
    return Remember(". ".join([fact, *(each.rstrip(".") for each in rest)]), more)


def _asks(sentence: str) -> bool:
    return bool(_bare(sentence)) and (sentence.endswith("?") or bool(_ASKS.match(sentence)))
