from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefault.kernel import PagefaultError
from pagefault.kernel.calculator import calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("15 (headcount) minus 12", "3"),
        ("$60 / 5", "12"),
        ("$20 * 5 days", "100"),
        ("0.1 + 0.2 = ?", "0.3"),
        ("1,200 + 3 x (4 books - 6)", "1194"),
        ("10 divided by 3", "about 3.333333"),
        ("15% of 80", "12"),
        ("2 hours + 30 minutes", "150 minutes"),
        ("14 October 2024 + 1 week", "21 October 2024"),
        ("January 31st, 2024 + 1 month", "29 February 2024"),
        ("3 days before 2024-03-02", "28 February 2024"),
        ("1 March 2024 - 1 February 2024", "29 days"),
        ("weeks between 1 May 2023 and 15 May 2023", "2 weeks"),
        ("2023-08-20 - 2023-05-25 in months", "2 months"),
    ],
)
def test_what_models_write(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *("", "1 / 0", "9 ** 9 ** 9", "1e999999", "1 +" * 200, "(" * 299, "-" * 299, "__import__('os')"),
        *("5 less than 12", "3 million + 1", "80 + 15%", "sqrt(16)", "1,5 + 1", "3 pm - 1 pm"),
        *("31 February 2024 + 1 day", "2024-01-01 + 99999999 years", "2024-01-01 + 1", "1 month + 1 day"),
    ],
)
def test_what_it_cannot_be_sure_of_is_refused(expression):
    with pytest.raises(PagefaultError):
        calculate(expression)


PIECES = [
    "0",
    "2",
    "1.5",
    "days",
    "months",
    "1 May 2023",
    "+",
    "-",
    "*",
    "/",
    "(",
    ")",
    "%",
    "in",
    "after",
    "$",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.integers(), st.integers())
def test_any_text_gets_a_result_or_a_clear_error(pieces, a, b):
    with suppress(PagefaultError):
        assert calculate(" ".join(pieces))
    assert calculate(f"{a} - {b} * 3") == str(a - b * 3)
