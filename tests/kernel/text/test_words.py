import pytest

from pagefault.kernel.text.words import stems


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("allergy", "allergic"),
        ("allergies", "allergy"),
        ("moved", "moving"),
        ("ran", "runs"),
        ("city", "cities"),
    ],
)
def test_forms_of_one_word_meet(first, second):
    assert stems(first) == stems(second) != set()


@pytest.mark.parametrize(
    ("first", "second"), [("Austria", "Australia"), ("Portugal", "Portuguese man"), ("44170", "44171")]
)
def test_words_that_only_start_alike_do_not(first, second):
    assert stems(first).isdisjoint(stems(second))
