"""Dates in text: relative phrases resolved against the day they were said, and periods in a question."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

# Spelled out, because `strftime` follows the locale and the prompt must not.
MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # Northern hemisphere.
NUMBERS = (
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty",
)  # fmt: skip
_STEPS = {"last": -1, "this past": -1, "past": -1, "this": 0, "next": 1, "this coming": 1}


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    label: str

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    period: Period
    relative: bool = False  # Whether its words mean another time on another day.


def write_day(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def day_name(day: date, weekday: bool) -> str:
    return f"{WEEKDAYS[day.weekday()]} {write_day(day)}" if weekday else write_day(day)


def annotate(text: str, said: date) -> str:
    """Write each relative phrase's date right after it: `yesterday (7 May 2023)`."""
    parts, reached = [], 0
    for mention in relative_mentions(text, said):
        parts.append(f"{text[reached : mention.end]} ({mention.period.label})")
        reached = mention.end
    return "".join(parts) + text[reached:]


def relative_mentions(text: str, said: date) -> list[Mention]:
    return list(_scan(text, said, _RELATIVE)) if _HINT.search(text.lower()) else []


def date_mentions(question: str, today: date) -> list[Mention]:
    """Its calendar dates, else its rolling periods, else its relative phrases, else a weekday."""
    return (
        _calendar_mentions(question, today)
        or list(_scan(question, today, _ROLLING))
        or relative_mentions(question, today)
        or _weekday_mentions(question, today)[:1]
    )


def span_of(mentions: Sequence[Mention]) -> Period | None:
    if not (periods := [mention.period for mention in mentions]):
        return None
    label = ", ".join(period.label for period in periods)
    return Period(min(period.first for period in periods), max(period.last for period in periods), label)


def calendar_days(text: str, said: date, near: date | None = None) -> list[Mention]:
    """The single days that a message names. One without a year is the latest up to `near`."""
    with suppress(OverflowError):  # At the very end of the calendar.
        # That is more often a plan than a memory, unless the tense says otherwise.
        near = near or said + timedelta(60 if TOLD_AS_PAST.search(text) else 270)
    return [each for each in _scan(text, near or said, _ABSOLUTE) if each.period.days == 1]


def told_of(text: str, said: date) -> Period | None:
    """The span of the times that a message mentions."""
    found = relative_mentions(text, said)
    if DATE_WORD.search(opening := text[:2000]):
        with suppress(OverflowError):
            ahead = said if _LOOKS_BEHIND.search(opening.lower()) else said + timedelta(270)
            named = calendar_days(opening, said) or list(_scan(opening, ahead, _ABSOLUTE))
            weekdays = _scan(opening, min(ahead, said + timedelta(8)), _BARE)
            found = [*found, *named] or list(weekdays)
    return span_of(found)


def _calendar_mentions(question: str, today: date) -> list[Mention]:
    """One without a year is the latest up to `today`, unless the question looks ahead."""
    with suppress(OverflowError):
        today += timedelta(270 * _looks_ahead(question))
    return list(_scan(question, today, _ABSOLUTE))


def _weekday_mentions(question: str, today: date) -> list[Mention]:
    """A bare "Saturday" or "the weekend": the last one, or the next if the question looks ahead."""
    with suppress(OverflowError):
        today += timedelta(7 * _looks_ahead(question))
    return list(_scan(question, today, _BARE))


def _looks_ahead(question: str) -> bool:
    return bool(_LOOKS_AHEAD.search(lower := question.lower())) and not _LOOKS_BEHIND.search(lower)


def _day(day: date) -> Period:
    return Period(day, day, write_day(day))


def _month(year: int, month: int) -> Period:
    """`month` may run past either end of the year."""
    year, index = divmod(year * 12 + month - 1, 12)
    first = date(year, index + 1, 1)
    return Period(first, first.replace(day=monthrange(year, index + 1)[1]), f"{MONTHS[index]} {year}")


def _year(year: int) -> Period:
    return Period(date(year, 1, 1), date(year, 12, 31), str(year))


def _season(name: str, year: int) -> Period:
    """The one that begins in `year`."""
    month = _SEASONS[name]
    return Period(date(year, month, 1), _month(year, month + 2).last, f"{name} {year}")


def _shift(said: date, count: int, unit: str) -> Period:
    match unit:
        case "day" | "night":
            return _day(said + timedelta(count))
        case "week":
            day = said + timedelta(weeks=count)
            label = f"week before {write_day(said)}" if count == -1 else f"around {write_day(day)}"
            return Period(day - timedelta(4), day + timedelta(4), label)
        case "weekend":
            return _weekend(said, count)
        case "month":
            return _month(said.year, said.month + count)
        case _:
            return _year(said.year + count)


def _weekend(said: date, count: int) -> Period:
    saturday = said + timedelta(5 - said.weekday(), weeks=count)
    return Period(saturday, saturday + timedelta(1), f"weekend of {write_day(saturday)}")


def _named_day(match: re.Match[str], said: date) -> Period:
    phrase = match[0].lower()
    direction = 1 if "tomorrow" in phrase else -1 if "yesterday" in phrase or "last" in phrase else 0
    return _day(said + timedelta(direction))


def _counted(match: re.Match[str], said: date) -> Period:
    word, unit = match["count"].lower(), match["unit"].lower()
    sign = -1 if match[0].lower().endswith(("ago", "back")) else 1
    if "few" in word or "several" in word:  # Too vague for one day, so the label stays vague too.
        near, far = sorted((_shift(said, sign * n, unit) for n in (2, 5)), key=lambda period: period.first)
        return Period(near.first, far.last, f"{'before' if sign < 0 else 'after'} {write_day(said)}")
    period = _shift(said, sign * _count(word), unit)
    if unit == "week":
        return Period(period.first, period.last, write_day(period.first + timedelta(4)))
    return period


def _count(word: str) -> int:
    if word.isdigit():
        return int(word)
    return NUMBERS.index(word) + 1 if word in NUMBERS else 2 if "couple" in word else 1


def _span(count: int, unit: str) -> relativedelta:
    days = {"day": 1, "night": 1, "week": 7, "fortnight": 14}.get(unit := unit.lower())
    return (
        relativedelta(days=count * days)
        if days
        else relativedelta(months=count * (12 if unit == "year" else 1))
    )


def _compound(match: re.Match[str], said: date) -> Period:
    """As in "a week from tomorrow"."""
    if "few" in (word := (match["count"] or "").lower()) or word == "several":
        return _unknown(match, said)
    (start,) = _scan(match["day"], said, _RELATIVE)
    sign = -1 if match["way"].lower() in ("before", "ago") else 1
    return _day(start.period.first + _span(sign * _count(word), match["unit"]))


def _unknown(match: re.Match[str], said: date) -> Period:
    raise ValueError(match[0])


def _rolling(match: re.Match[str], today: date) -> Period:
    """As in "the last 3 days", which runs up to today."""
    word = (match["count"] or "").lower()
    count = 5 if "few" in word or word == "several" else _count(word)
    sign = -1 if match["way"].lower().endswith(("last", "past", "previous")) else 1
    first, last = sorted((today, today + _span(sign * count, match["unit"])))
    return Period(first, last, f"{write_day(first)} to {write_day(last)}")


def _step(match: re.Match[str]) -> int:
    return _STEPS[" ".join(match["step"].lower().split())]


def _stepped_unit(match: re.Match[str], said: date) -> Period:
    step, unit = _step(match), match["unit"].lower()
    if unit == "week" and step >= 0:
        monday = said + timedelta(-said.weekday(), weeks=step)
        return Period(monday, monday + timedelta(6), f"week {'after' if step else 'of'} {write_day(said)}")
    return _shift(said, step, unit)


def _before_last(match: re.Match[str], said: date) -> Period:
    return _shift(said, -2, match["unit"].lower())


def _stepped_weekday(match: re.Match[str], said: date) -> Period:
    ahead = _number_among(WEEKDAYS, match["name"]) - said.weekday()
    return _day(said + timedelta({-1: ahead % 7 - 7, 0: ahead, 1: ahead % 7 or 7}[_step(match)]))


def _last_weekday(match: re.Match[str], today: date) -> Period:
    return _day(today - timedelta((today.weekday() - _number_among(WEEKDAYS, match["name"])) % 7 or 7))


def _stepped_span(match: re.Match[str], said: date) -> Period:
    """A season or a month by name: the latest that is over, the nearest, or the first still to come."""
    name, years = match["name"].lower(), range(said.year - 2, said.year + 2)
    spans = [_season(name, y) if name in _SEASONS else _month(y, _month_number(name)) for y in years]
    if _step(match) < 0:
        return [span for span in spans if span.last < said][-1]
    if _step(match) > 0:
        return next(span for span in spans if span.first > said)
    if name != "winter":
        return spans[2]
    return spans[1] if said.month < 6 else spans[2]


def _month_number(name: str) -> int:
    return _number_among(MONTHS, name) + 1


def _number_among(names: Sequence[str], name: str) -> int:
    return [each[:3].lower() for each in names].index(name[:3].lower())


def _calendar(match: re.Match[str], today: date) -> Period:
    parts = match.groupdict()
    year = int(parts.get("year") or today.year)
    if season := parts.get("season"):
        return _season(season.lower(), year)
    if not (name := parts.get("month")):
        return _year(year)
    month, day = int(name) if name.isdigit() else _month_number(name), int(parts.get("day") or 0)
    if not parts.get("year") and (month, day) > (today.month, today.day):
        year -= 1
    return _day(date(year, month, day)) if day else _month(year, month)


_Rule = tuple[re.Pattern[str], Callable[[re.Match[str], date], Period]]


def _rule(pattern: str, resolve: Callable[[re.Match[str], date], Period]) -> _Rule:
    spaced = pattern.replace(" ", r"\s{1,3}")
    return re.compile(rf"(?<!\w)(?ai:{spaced})(?!\w)"), resolve


def _scan(text: str, said: date, rules: tuple[_Rule, ...]) -> Iterator[Mention]:
    """Left to right. Where two rules overlap, the earlier and then the longer match wins."""
    matches = [(match, resolve) for pattern, resolve in rules for match in pattern.finditer(text)]
    reached = 0
    for match, resolve in sorted(matches, key=lambda found: (found[0].start(), -found[0].end())):
        if match.start() >= reached:
            reached = match.end()
            try:
                yield Mention(*match.span(), resolve(match, said), rules in (_RELATIVE, _ROLLING))
            except (ValueError, OverflowError, IndexError):
                continue  # "31 February", or "9999 years ago".


# Every relative phrase holds one of these, which spares most messages the rules.
_HINT = re.compile("last|this|next|today|tonight|yesterday|tomorrow|ago|back|now|time")

_COUNT = (
    rf"(?<![\d][.,/-])(?<!ty[\s-])(?<!half\s)(?P<count>\d{{1,4}}|{'|'.join(NUMBERS)}"
    r"|(?:a )?couple(?: of)?|(?:a )?few|several|an?)"
)
_UNIT = r"(?P<unit>day|night|weekend|week|month|year)"
# "The last week of June" and "my last year at school" are not relative to the day they are said.
_STEP = (
    r"(?<!\bthe\s)(?<!\bmy\s)(?<!\bour\s)(?<!\bhis\s)(?<!\btheir\s)(?<!\byour\s)"
    r"(?P<step>last|this past|this coming|this|next)"
)
_WEEKDAY = r"(?P<name>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri)"
_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_AND_YEAR = rf"(?:(?:, |,| ){_YEAR})?"
_COUNTED_THING = (
    r" (?!(?:was|has|does|this|his|plus|unless)\b)(?:[a-z]{2,}s|[kmg]i?b|px)\b"  # "Of 2048 buffers".
)
_SPAN = r"(?P<unit>day|night|week|fortnight|month|year)s?"
_DISTANCE = r"(?:[a-z]{0,6}(?:day|night)|weekend|week|month|year)s? (?:from|after|before)"
_FROM_TODAY = rf"(?:today|tomorrow|yesterday|(?:last|this past|this coming|this|next) {_WEEKDAY})"

_RELATIVE = (
    # "For three days from tomorrow" is a duration.
    _rule(
        rf"(?<!for\s)(?:{_COUNT} |the (?=day|night)|(?=day (?:before|after))){_SPAN} "
        rf"(?P<way>from|after|before|ago) (?P<day>{_FROM_TODAY})",
        _compound,
    ),
    # Any other distance from a relative phrase gets no date, rather than that of the phrase alone.
    _rule(rf"{_DISTANCE} {_STEP} \w+", _unknown),
    _rule(
        rf"(?:{_DISTANCE}|a (?:week|fortnight)(?: on)?) {_FROM_TODAY}",
        _unknown,
    ),
    _rule(rf"{_FROM_TODAY} (?:week|fortnight)", _unknown),
    _rule("yesterday|tomorrow|last night", _named_day),
    _rule(r"to(?:day|night)(?!['’]s)|this (?:morning|afternoon|evening)", _named_day),
    _rule(rf"{_COUNT} {_UNIT}s? (?:ago|back|from now)", _counted),
    # "In two weeks" alone may be a duration: "I read it in two days".
    _rule(rf"in {_COUNT} {_UNIT}s?['’]?s? time", _counted),
    _rule(rf"{_STEP} (?P<unit>weekend|week|month|year)", _stepped_unit),
    _rule(r"the (?P<unit>night|weekend|week|month|year) before last", _before_last),
    _rule(rf"{_STEP} {_WEEKDAY}", _stepped_weekday),
    _rule(rf"{_STEP} (?P<name>{'|'.join([*_SEASONS, *MONTHS]).replace('May', '(?-i:May)')})", _stepped_span),
)
_ABSOLUTE = (
    _rule(rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _calendar),
    _rule(rf"{_DAY}(?: of | ){_MONTH}{_AND_YEAR}", _calendar),
    _rule(rf"{_MONTH} {_DAY}{_AND_YEAR}", _calendar),
    _rule(rf"{_MONTH}(?: of |, | ){_YEAR}", _calendar),
    _rule(rf"(?:in|during|of|since|early|late) {_MONTH}(?!,? (?:of )?\d)", _calendar),
    _rule(rf"(?P<season>{'|'.join(_SEASONS)})(?: of | ){_YEAR}", _calendar),
    _rule(rf"(?:in|during|of|since|early|late) {_YEAR}(?!-\d\d-)(?!{_COUNTED_THING})", _calendar),
)
# Only in a question. In a story, "the next two days" count from the story's own time.
_ROLLING = (
    _rule(rf"(?P<way>last|past|previous|next|coming) {_COUNT} {_SPAN}(?! of)", _rolling),
    _rule(
        rf"(?P<way>past|coming|the (?:last|next)(?! (?:day|night)))(?P<count>) {_SPAN}(?! (?:of|at)\b)",
        _rolling,
    ),
)
_BARE = (
    _rule(rf"(?<!every\s)(?<!each\s){_WEEKDAY}", _last_weekday),
    _rule("the weekend", lambda match, today: _weekend(today, -1)),
)
DATE_WORD = re.compile(
    rf"\b(?:{_MONTH}|{_WEEKDAY}|\d\d?(?:st|nd|rd|th|/\d\d?|:\d\d| ?[ap]m)|\d{{4}}-\d\d|tomorrow)\b", re.I
)
TOLD_AS_PAST = re.compile(r"\b(?:was|were|since|born|started|had|went|did|back (?:in|on))\b", re.I)
_LOOKS_BEHIND = re.compile(r"\b(?:did|was|were|went|had|got|[a-z]{3,}ed)\b")
_LOOKS_AHEAD = re.compile(r"\b(?:will|am|is|are|do i|have i|what['’]?s|going to|plans?)\b")
