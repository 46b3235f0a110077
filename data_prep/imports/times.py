"""Times as exports and people write them."""

import math
import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from dateutil import parser

from ...kernel import PagefaultError


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class AmbiguousDate(PagefaultError):
    """This stops the import, since a guess would misdate the file's other records too."""


def parse_time(value: object, order: DateOrder | None = None, *, keep_utc: bool = False) -> datetime | None:
    """ISO 8601, Unix time in seconds or finer, or a date in words or numbers. `None` if there is none.

    Programs log in UTC, but "today" was said on the user's own calendar, so UTC moves to this machine's zone.
    """
    text = "" if value is None else str(value).strip()
    if re.fullmatch(r"(0(\.0)?)?", text):  # Zero is some exporters' way to say "unknown".
        return None
    with suppress(ValueError, OverflowError, OSError):
        time = _as_written(text, order)
        return time.astimezone() if time.utcoffset() == timedelta() and not keep_utc else time
    raise PagefaultError(f"{text!r:.60} is not a date with a day, a month, a year and a known zone.")


def _as_written(text: str, order: DateOrder | None) -> datetime:
    if re.fullmatch(r"\d{9,19}(\.\d+)?|\d\.\d+e\+\d+", text) and not _is_compact_date(text):
        seconds = float(text)
        while 1e11 < seconds < math.inf:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return _spelled(text, order)


def _is_compact_date(text: str) -> bool:
    return re.fullmatch(r"(19|20)\d{10}(\d\d)?", text) is not None  # 202305081356


def _spelled(text: str, order: DateOrder | None) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    text = re.sub(r"\([^()]*\)", "", text)  # "(Tue)", "(Central European Time)"
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)  # dateutil would turn the sign of "GMT+2" around.
    year_first = re.match(r"\d{4}", text) is not None
    orders = [False] if year_first else [order is DateOrder.DAY_FIRST] if order else [True, False]
    readings = {_read(text, day_first, filler) for day_first in orders[:1] for filler in (1, 2)}
    if len(readings) > 1:  # The filler showed through, so a part is missing.
        raise ValueError(text)
    if _read(text, orders[-1], 1) not in readings:
        raise AmbiguousDate(f"{text!r} could have the day or the month first. Give --date-order dmy or mdy.")
    return readings.pop()


def _read(text: str, day_first: bool, filler: int) -> datetime:
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        try:
            return parser.parse(text, default=datetime(2000 + filler, filler, filler), dayfirst=day_first)
        except parser.UnknownTimezoneWarning as warning:
            raise ValueError(text) from warning
