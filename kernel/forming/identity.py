"""The few facts of which a person has one at a time, and the wordings that state them beyond doubt.

They are always loaded and each replaces the last, so a model's label is never enough: "I'm a vegan" is no
job, and "I moved to the night shift" no home.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..people import is_occupation
from ..text.words import STOP_WORDS, vocabulary

I_AM = r"(?:i['’]?m|i am|we['’]re|we are)(?: (?:now|still|currently|actually))?"
_I = r"(?:i|we)(?:['’]?ve| have)?(?: (?:now|still|currently|actually|just|recently|finally))*"
_IS = r"(?:['’]?s| is| are)(?: (?:now|still|actually))?"

# What may follow a value without putting it in doubt. "For a week" and "in 1998" may not.
_REST = (
    r"(?: (?:now|these days|nowadays|again|btw|by the way|recently|today|yesterday|for (?:my )?work"
    r"|(?:last|this) (?:week|month|year|spring|summer|autumn|fall|winter))){0,2}"
    r"(?:(?: (?:with|since|as|and (?:am|have|live|work|love|like))| ?,)(?!.*\b(?:then|back|later|or)\b) .+)?"
)
_VALUE = r"(?P<value>[^,]+?(?-i:, [A-Z]\w+$)?)"  # As in "Portland, Oregon".
_SHARED_SUBJECT = re.compile(r",? (?:and|but) (?=(?:now )?(?:live in|work (?:at|as|for)) )", re.IGNORECASE)
_FUNCTION_WORDS = STOP_WORDS | vocabulary("every next near like tomorrow tonight later soon I")
_NOT_PLACES = vocabulary(
    "home night nights hope fear denial bed work school town general free fun money hours days"
)
_NOT_PRACTISING = vocabulary(
    "of the former retired ex aspiring future wannabe amateur bad terrible good great"
)
_GROUPS = vocabulary("""
    american african asian australian austrian belgian brazilian canadian christian catholic muslim hindu
    buddhist dutch french german greek indian italian korean mexican nigerian norwegian russian swiss thai
    ukrainian welsh black white vegan vegetarian ok okay fine good sorry back done
""")


def is_name(value: str) -> bool:
    """By its capitals, unless it is a word like "Irish"."""
    first = value.split()[0].lower()
    people = first in _GROUPS or (len(first) > 4 and first.endswith(("ish", "ese")))
    particles = ("van", "von", "de", "der", "da", "al", "bin", "&")
    capitals = all(word[0].isupper() or word in particles for word in value.split())
    return capitals and not people and not (value.isupper() and len(value) > 4)


def _is_plain(value: str) -> bool:
    """A few words that name something, with no phrase hanging from them."""
    found = [word for word in value.split() if word not in ("of", "the", "&")]
    return 0 < len(found) <= 4 and not any(word in _FUNCTION_WORDS for word in found)


def _is_place(value: str) -> bool:
    common = value.lower().startswith("the ") and not value[4].isupper()
    return _is_plain(value) and not common and value.lower() not in _NOT_PLACES and not value[0].isdigit()


def _is_employer(value: str) -> bool:
    return _is_place(re.sub("^(?:an?|the) ", "", value))


def _is_job(value: str) -> bool:
    found = value.lower().split()
    return _is_plain(value) and is_occupation(found[-1]) and _NOT_PRACTISING.isdisjoint(found)


@dataclass(frozen=True)
class _Wording:
    attribute: str
    pattern: str
    accepts: Callable[[str], bool] = _is_plain
    labels: str = ""  # Where the words have other senses, the model must have given one of these labels.


_AT = r"(?: (?:at|for|in) [^,]+?)?"
_WORDINGS = (
    _Wording("name", rf"my (?:first |full |real )?name{_IS} {_VALUE}", is_name),
    _Wording("name", rf"(?-i:my) (?:first |full |real )?name{_IS} {_VALUE}"),  # Typed without capitals.
    _Wording("name", rf"(?:you can |just )?call me {_VALUE}", is_name, labels="name nickname"),
    _Wording("name", rf"(?:i['’]?m|i am|this is) {_VALUE}", is_name, labels="name"),
    _Wording("home", rf"(?:{_I} live|{I_AM} (?:living|based)) in {_VALUE}", _is_place),
    _Wording(
        "home", rf"(?:i|we)(?:['’]?ve| have) (?:lived|been living) in {_VALUE}(?: for .+ years)?", _is_place
    ),
    _Wording("home", rf"my home{_IS} (?:in )?{_VALUE}", _is_place),
    _Wording(
        "home",
        rf"{_I} (?:moved|relocated|settled)(?: back)?(?: from [^,]+?)? (?:to|in) {_VALUE}",
        _is_place,
        labels="home city town country location residence address place",
    ),
    _Wording("job", rf"(?:{_I} work|{I_AM} working){_AT} as an? {_VALUE}{_AT}"),
    _Wording("job", rf"(?:{I_AM}|{_I} became|my (?:new )?(?:job|role){_IS}) (?:an? )?{_VALUE}{_AT}", _is_job),
    _Wording("employer", rf"(?:{_I} work|{I_AM} working)(?: as [^,]+? at| at| for) {_VALUE}", _is_employer),
    _Wording("employer", rf"{I_AM} an? (?P<job>[^,]+?) at {_VALUE}", is_name),
    _Wording("employer", rf"{_I} (?:got|started) a (?:new )?job at {_VALUE}", _is_employer),
    _Wording("employer", rf"{_I} joined {_VALUE}", is_name, labels="employer company"),
    _Wording("employer", rf"my (?:new )?employer{_IS} {_VALUE}", is_name),
    _Wording("age", rf"(?:{I_AM}|{_I} turned|my age{_IS}) (?P<value>\d\d?)(?: years old)?"),
    _Wording(
        "birthday", rf"(?:my birthday{_IS}(?: on| in)?|i was born on) (?P<value>[^,]*\d[^,]*?(?:, \d+)?)"
    ),
    _Wording(
        "pronouns", rf"(?:my pronouns{_IS}|i use|i go by) (?P<value>(?:s?he|they|xe|ze)/[\w/]+)(?: pronouns)?"
    ),
    _Wording("native language", rf"my (?:(?:native|first) language|mother tongue){_IS} {_VALUE}"),
)
IDENTITY_ATTRIBUTES = tuple(dict.fromkeys(wording.attribute for wording in _WORDINGS))


def identity_in(clause: str, labels: set[str]) -> Iterator[tuple[str, str]]:
    """Each attribute that the clause states, with its value. `labels` are the model's words for it."""
    first, *others = _SHARED_SUBJECT.split(clause)
    if found := list(_stated(first, labels)):  # Else it may be "I know people that ski and live in Oslo".
        yield from found
        for each in others:
            yield from _stated(f"I {each}", labels)


def _stated(clause: str, labels: set[str]) -> Iterator[tuple[str, str]]:
    for wording in _WORDINGS:
        found = re.fullmatch(wording.pattern + _REST, clause, re.IGNORECASE)
        labelled = not wording.labels or labels.intersection(wording.labels.split())
        if found and labelled and wording.accepts(found["value"]):
            job = found.groupdict().get("job")
            if job is None or (_is_job(job) and not job.endswith("student")):
                yield wording.attribute, found["value"]
