"""Exact arithmetic, date shifts and intervals, from what a model writes. Nothing is passed to `eval`."""

import re
from collections import deque
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction

from dateutil import parser
from dateutil.relativedelta import relativedelta

from .errors import PagefaultError
from .handlers import Handler
from .text.dates import write_day

MAX_CHARACTERS = 300  # With no powers, this also bounds the size of every number and the nesting.

_DAYS = {"minute": Fraction(1, 1440), "hour": Fraction(1, 24), "day": Fraction(1), "week": Fraction(7)}
_MONTHS = {"month": Fraction(1), "year": Fraction(12)}
_UNIT = "|".join([*_DAYS, *_MONTHS])
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = rf"\d{{4}}-\d\d-\d\d|{_DAY} (?:of )?{_MONTH},? \d{{4}}|{_MONTH} {_DAY},? \d{{4}}"
_TOKEN = re.compile(
    rf"(?P<date>{_DATE})|(?P<number>(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?|\.\d+)|[^\W\d]+|\S"
)
_OPERATORS = {
    "plus": "+",
    "minus": "-",
    "−": "-",
    "–": "-",
    "÷": "/",
    "over": "/",
    "percent": "%",
    **dict.fromkeys(("times", "x", "×", "of"), "*"),
}
_MEASURE = re.compile(rf"(?:how many )?(?:({_UNIT})s? )?(?:between|from) (.+) (?:and|to|until) (.+)")
# These change a sum's meaning, so they may not be skipped as the name of what is being counted.
_NOT_LABELS = {
    *(
        "and",
        "or",
        "to",
        "than",
        "less",
        "more",
        "fewer",
        "from",
        "per",
        "by",
        "in",
        "mod",
        "off",
        "ago",
        "e",
    ),
    *(
        "squared",
        "cubed",
        "half",
        "twice",
        "double",
        "dozen",
        "hundred",
        "thousand",
        "million",
        "billion",
        "k",
        "m",
    ),
    *("before", "after", "later", "earlier", "am", "pm"),
}


@dataclass(frozen=True)
class Span:
    amount: Fraction
    unit: str

    def in_unit(self, unit: str) -> Fraction:
        for sizes in (_DAYS, _MONTHS):
            if self.unit in sizes and unit in sizes:
                return self.amount * sizes[self.unit] / sizes[unit]
        raise PagefaultError(f"A {self.unit} cannot be counted in {unit}s, because months differ in length.")


Value = Fraction | Span | date


def calculate(expression: str) -> str:
    if len(expression) > MAX_CHARACTERS:
        raise PagefaultError(f"The calculator takes at most {MAX_CHARACTERS} characters.")
    text = re.sub(r"\([^\d()]*\)", " ", expression.lower())  # Asides, as in "15 (headcount)".
    text = " ".join(text.replace("divided by", "/").replace("multiplied by", "*").split()).rstrip(" =?.")
    unit = None
    if measure := _MEASURE.fullmatch(text):
        unit, text = measure[1], f"({measure[3]}) - ({measure[2]})"
    elif conversion := re.fullmatch(rf"(.+) in ({_UNIT})s", text):
        text, unit = conversion.groups()
    try:
        value = _Parser(text, unit).whole()
    except ZeroDivisionError:
        raise PagefaultError("That divides by zero.") from None
    except (OverflowError, ValueError):
        raise PagefaultError("That names a date that does not exist.") from None
    return _write(Span(value.in_unit(unit), unit) if unit and isinstance(value, Span) else value)


class _Parser:
    def __init__(self, text: str, unit: str | None) -> None:
        plain = re.sub("[$€£¥]", " ", text)
        self.money, self.unit = plain != text, unit  # Beside money, "5 days" is only a count.
        self.tokens = deque((m.lastgroup, _OPERATORS.get(m[0], m[0])) for m in _TOKEN.finditer(plain))

    def whole(self) -> Value:
        value = self._sum()
        if self.tokens:
            raise PagefaultError(f"The calculator does not understand {self.tokens[0][1]!r} there.")
        return value

    def _take(self, *wanted: str) -> str | None:
        return self.tokens.popleft()[1] if self.tokens and self.tokens[0][1] in wanted else None

    def _sum(self) -> Value:
        value = self._product()
        while operator := self._take("+", "-", "after", "before"):
            other = self._product()
            if operator in ("after", "before"):
                value, other = other, value
            value = self._add(value, other, 1 if operator in ("+", "after") else -1)
        return value

    def _product(self) -> Value:
        value = self._single()
        while operator := self._take("*", "/"):
            value = _multiply(value, self._single(), operator)
        return value

    def _single(self) -> Value:
        if self._take("-"):
            return _multiply(self._single(), Fraction(-1), "*")
        kind, text = self.tokens.popleft() if self.tokens else (None, "the end")
        if kind == "date":
            return parser.parse(text, default=datetime(2000, 1, 1)).date()
        if text == "(":
            value = self._sum()
            if not self._take(")"):
                raise PagefaultError("A bracket is not closed.")
        elif kind == "number":
            value = Fraction(text.replace(",", ""))
        else:
            raise PagefaultError(f"The calculator expected a number or a date, not {text!r}.")
        return self._labelled(value) if isinstance(value, Fraction) else value

    def _labelled(self, number: Fraction) -> Value:
        if self._take("%"):
            if self.tokens and self.tokens[0][1] == "*":
                return number / 100
            raise PagefaultError("Say what the percentage is of, as in 15% of 80.")
        value: Value = number
        while self.tokens and (word := self.tokens[0][1]).isalpha() and word not in _NOT_LABELS:
            if re.fullmatch(f"(?:{_UNIT})s?", word) and not self.money:
                value = Span(number, word.removesuffix("s"))
            self.tokens.popleft()
        return value

    def _add(self, left: Value, right: Value, sign: int) -> Value:
        match left, right:
            case Fraction(), Fraction():
                return left + sign * right
            case date(), date() if sign < 0:
                if self.unit in _MONTHS:
                    apart = relativedelta(left, right)
                    return Span(Fraction(12 * apart.years + apart.months), "month")
                return Span(Fraction((left - right).days), "day")
            case date(), Span():
                unit = "month" if right.unit in _MONTHS else "day"
                if (amount := sign * right.in_unit(unit)).denominator == 1:
                    return left + (
                        relativedelta(months=int(amount))
                        if unit == "month"
                        else relativedelta(days=int(amount))
                    )
            case Span(), date() if sign > 0:
                return self._add(right, left, sign)
            case Span(), Span():
                unit = left.unit if Span(Fraction(1), left.unit).in_unit(right.unit) < 1 else right.unit
                return Span(left.in_unit(unit) + sign * right.in_unit(unit), unit)
            case Span(), Fraction():
                return Span(left.amount + sign * right, left.unit)
            case Fraction(), Span():
                return Span(left + sign * right.amount, right.unit)
        raise PagefaultError(f"The calculator cannot combine {_write(left)} and {_write(right)} that way.")


def _multiply(left: Value, right: Value, operator: str) -> Value:
    match left, right, operator:
        case Fraction(), Fraction(), _:
            return left * right if operator == "*" else left / right
        case Span(), Fraction(), _:
            return Span(left.amount * right if operator == "*" else left.amount / right, left.unit)
        case Fraction(), Span(), _:
            return Span(left * right.amount, right.unit) if operator == "*" else left / right.amount
        case Span(), Span(), _:  # As in "2 hours * 5 days".
            return (
                Span(left.amount * right.amount, left.unit)
                if operator == "*"
                else left.amount / right.in_unit(left.unit)
            )
    raise PagefaultError("A date cannot be multiplied or divided.")


def _write(value: Value) -> str:
    if isinstance(value, date):
        return write_day(value)
    if isinstance(value, Span):
        return f"{_write(value.amount)} {value.unit}{'s' * (abs(value.amount) != 1)}"
    millionths = round(abs(value) * 10**6)
    digits = f"{'-' * (value < 0)}{millionths // 10**6}.{millionths % 10**6:06}".rstrip("0").rstrip(".")
    return digits if millionths == abs(value) * 10**6 else f"about {digits}"


CALCULATOR = Handler(
    "CALC_NEEDED",
    "To work out a sum, shift a date or measure the time between two, reply CALC_NEEDED: <expression>",
    calculate,
)
