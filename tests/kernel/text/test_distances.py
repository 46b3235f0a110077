from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import Kernel, Memory
from pagefault.kernel.text.dates import date_mentions
from pagefault.kernel.text.distances import Distances

TODAY = date(2024, 6, 12)  # A Wednesday.


def page(question, *said, today=TODAY):
    with Kernel.open(":memory:", embedder=None) as kernel:
        kernel.add(Memory(text, source_timestamp=day, source_role="user") for day, text in said)
        return kernel.page(question, today=today).text


@pytest.mark.parametrize(
    ("question", "text", "shown"),
    [
        ("How many days ago was the exam?", "Sat the exam.", "[1 June 2024, 11 days ago]"),
        ("How long since the exam?", "Exam was yesterday.", "yesterday (31 May 2024, 12 days ago)"),
        ("how long til the exam", "The exam is on July 2nd.", "July 2nd (2 July 2024, in 20 days)"),
        ("How many weeks until the exam?", "Exam on 2 July.", "(2 July 2024, in 20 days or 2 weeks)"),
        (
            "How long ago was the exam?",
            "The exam was on 3 December.",
            "(3 December 2023, 192 days or 6 months ago)",
        ),
        ("days until the exam?", "The exam is the 12th.", "the 12th (12 June 2024, today)"),
        (
            "days until the exam?",
            "The exam is the 3rd of July.",
            "the 3rd of July (3 July 2024, in 21 days).",
        ),
        (
            "How long until her birthday?",
            "Her birthday is 5 June.",
            "(5 June 2025, in 358 days or 11 months)",
        ),
    ],
)
def test_the_window_carries_the_distance(question, text, shown):
    assert shown in page(question, ("2024-06-01", text))


def test_a_bare_day_stays_in_the_month_that_it_replaces():
    said = (
        ("2024-06-01", "The dentist is on 14 August."),
        ("2024-06-03", "The dentist moved, it's now the 28th."),
    )
    assert "the 28th (28 August 2024, in 77 days)" in page("How many days until the dentist?", *said)


@pytest.mark.parametrize(
    "question", ["Which came first, the move or the wedding?", "How long between the move and the wedding?"]
)
def test_two_events_are_compared_by_when_they_happened(question):
    said = ("2024-05-02", "The move is on 20 May."), ("2024-05-11", "The wedding was yesterday.")
    assert page(question, *said, today=None).endswith("[10 May 2024 is 10 days before 20 May 2024]")


def test_other_questions_carry_no_distance():
    assert page("When was the exam?", ("2024-06-01", "Sat the exam.")) == "[1 June 2024]\nUser: Sat the exam."


@pytest.mark.parametrize(
    ("question", "day"),
    [
        ("What did I do on Monday?", 10),
        ("Where was I Wednesday?", 5),
        ("What do I have on Friday?", 14),
        ("what's on monday", 17),
        ("What did I do at the weekend?", 8),
        ("What are my plans for the weekend?", 15),
        ("Where do I go every Monday?", None),
    ],
)
def test_a_bare_weekday_follows_the_tense(question, day):
    assert [each.period.first.day for each in date_mentions(question, TODAY)] == ([day] if day else [])


PIECES = [
    "the 31st",
    "the 0th",
    "29 February",
    "yesterday",
    "last week",
    "birthday",
    "was",
    "9999 years ago",
    "x",
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5),
    st.dates(date(1, 1, 3), date(9999, 12, 29)),
    st.dates(),
)
def test_dating_only_adds_to_the_text_whatever_the_calendar(pieces, said, today):
    memory = Memory(" ".join(pieces), source_timestamp=datetime.combine(said, datetime.min.time()))
    distances = Distances.asked("How long?", today)
    dated = iter(distances.dating(memory)(memory.content, said))
    assert all(character in dated for character in memory.content)
    assert distances.header(memory).startswith(f"[{said.day} ")
