import re
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel.text.dates import annotate, date_mentions, relative_mentions, span_of, told_of

MONDAY = date(2023, 5, 8)
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def named_period(question, today):
    return span_of(date_mentions(question, today))


@pytest.mark.parametrize(
    ("phrase", "label"),
    [
        ("yesterday", "7 May 2023"),
        ("Last night", "7 May 2023"),
        ("the day before yesterday", "6 May 2023"),
        ("the day after tomorrow", "10 May 2023"),
        ("this morning", "8 May 2023"),
        ("TOMORROW", "9 May 2023"),
        ("last Monday", "1 May 2023"),
        ("last Friday", "5 May 2023"),
        ("last Fri", "5 May 2023"),
        ("this past Sunday", "7 May 2023"),
        ("this Thursday", "11 May 2023"),
        ("next Monday", "15 May 2023"),
        ("three days ago", "5 May 2023"),
        ("two weeks ago", "24 April 2023"),
        ("a couple of weeks back", "24 April 2023"),
        ("a week ago", "1 May 2023"),
        ("in 3 days' time", "11 May 2023"),
        ("two months from now", "July 2023"),
        ("5 months ago", "December 2022"),
        ("ten years ago", "2013"),
        ("a few days ago", "before 8 May 2023"),
        ("last week", "week before 8 May 2023"),
        ("next week", "week after 8 May 2023"),
        ("last weekend", "weekend of 6 May 2023"),
        ("this weekend", "weekend of 13 May 2023"),
        ("last month", "April 2023"),
        ("next month", "June 2023"),
        ("the month before last", "March 2023"),
        ("last year", "2022"),
        ("last summer", "summer 2022"),
        ("next spring", "spring 2024"),
        ("last May", "May 2022"),
        ("next January", "January 2024"),
        ("a week from tomorrow", "16 May 2023"),
        ("a fortnight from today", "22 May 2023"),
        ("2 weeks from this Friday", "26 May 2023"),
        ("four days before yesterday", "3 May 2023"),
        ("the night before last Friday", "4 May 2023"),
        ("a year ago today", "8 May 2022"),
        ("day after tomorrow", "10 May 2023"),
    ],
)
def test_a_phrase_gets_its_date_right_after_it(phrase, label):
    assert annotate(f"It was {phrase}, I think.", MONDAY) == f"It was {phrase} ({label}), I think."


@pytest.mark.parametrize(
    "text",
    [
        "the last week of June",
        "my last year at school",
        "I read it in two days",
        "this may help",
        "twenty-two years ago",
        "1.5 years ago",
        "9999 years ago",
        "yesterdays",
        "a week tomorrow",
        "tomorrow week",
        "the Friday after next week",
        "the Monday after next Friday",
        "ten working days from today",
        "a few days after tomorrow",
        "two weeks before next month",
        "away for three days from tomorrow",
    ],
)
def test_what_is_not_relative_or_cannot_be_resolved_is_left_alone(text):
    assert annotate(text, MONDAY) == text


def test_a_month_and_a_year_roll_over():
    assert annotate("yesterday, last month", date(2024, 1, 1)) == (
        "yesterday (31 December 2023), last month (December 2023)"
    )
    assert annotate("yesterday", date(2024, 3, 1)) == "yesterday (29 February 2024)"


@pytest.mark.parametrize(
    ("question", "first", "last"),
    [
        ("What happened on 3 June, 2021?", "2021-06-03", "2021-06-03"),
        ("on June 3rd 2021", "2021-06-03", "2021-06-03"),
        ("on 2021-06-03", "2021-06-03", "2021-06-03"),
        ("in February 2020", "2020-02-01", "2020-02-29"),
        ("in October", "2022-10-01", "2022-10-31"),
        ("on 2 May", "2023-05-02", "2023-05-02"),
        ("in 2019", "2019-01-01", "2019-12-31"),
        ("in the summer of 2020", "2020-06-01", "2020-08-31"),
        ("between 1 March 2023 and 9 March 2023", "2023-03-01", "2023-03-09"),
        ("What did I do yesterday?", "2023-05-07", "2023-05-07"),
        ("anything in the last 3 days?", "2023-05-05", "2023-05-08"),
        ("over the past week", "2023-05-01", "2023-05-08"),
        ("in the last couple of months", "2023-03-08", "2023-05-08"),
        ("whats on in the next ten days", "2023-05-08", "2023-05-18"),
        ("what's coming up next month", "2023-06-01", "2023-06-30"),
        ("What do I have in October?", "2023-10-01", "2023-10-31"),
        ("what did I do on Saturday", "2023-05-06", "2023-05-06"),
    ],
)
def test_the_period_of_a_question(question, first, last):
    period = named_period(question, MONDAY)
    assert (period.first.isoformat(), period.last.isoformat()) == (first, last)


@pytest.mark.parametrize(
    "question",
    [
        "May I ask about April's dog?",
        "on 31 February 2021",
        "Is it 2019?",
        "",
        "a pool of 2048 buffers",
        "in 2000 steps",
        "the last week of term",
    ],
)
def test_a_question_without_a_period(question):
    assert named_period(question, MONDAY) is None


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("dentist 14 june", "2023-06-14"),
        ("The recital was on 2 April.", "2023-04-02"),
        ("mot is on thursday", "2023-05-11"),
        ("went climbing on Thursday", "2023-05-04"),
        ("party next Friday", "2023-05-12"),
    ],
)
def test_the_day_that_a_message_tells_of(text, day):
    period = told_of(text, MONDAY)
    assert period.first.isoformat() == period.last.isoformat() == day


@seeded
@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.sampled_from(WEEKDAYS))
def test_last_weekday_is_the_most_recent_one_before_the_day(said, weekday):
    (mention,) = relative_mentions(f"last {weekday}", said)
    assert WEEKDAYS[mention.period.first.weekday()] == weekday
    assert timedelta(1) <= said - mention.period.first <= timedelta(7)


PIECES = """last next this past a few 0 2 9999 ٣ days weeks weekend year ago in May winter 31 2024
yesterday from before ſun İ"""


@seeded
@given(st.lists(st.sampled_from(PIECES.split()) | st.text("ab.,\n", max_size=2)).map(" ".join), st.dates())
def test_any_text_on_any_day_only_gains_notes(text, said):
    assert re.sub(r" \([^()]*\)", "", annotate(text, said)) == text
    for period in (named_period(text, said), told_of(text, said)):
        assert period is None or period.first <= period.last
