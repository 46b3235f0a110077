import pytest

from pagefault.data_prep.conversation import Question
from pagefault.evaluation.calibration import Trace, best
from pagefault.evaluation.scoring import is_right


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("Thursdays at 5", "The lesson is on Thursdays at 5.", True),
        ("Thursdays at 5", "The lesson is on Tuesdays at 5.", False),
        ("$65", "It costs $650.", False),
        ("£1,385 a month", "You get £1385 a month.", True),
        ("Three", "You have had 3.", True),
        ("28 April", "It is on the 28th of April.", True),
        ("No, cancelled", "No, it is off.", True),
        ("No, cancelled", "Yes, it was cancelled and is back on.", False),
        ("The lesson in Leeds", "Where is the lesson?", False),
        ("Leeds", None, False),
        (None, None, True),
        (None, "I don't have that information.", True),
        (None, "It is in Leeds.", False),
    ],
)
def test_a_sentence_is_right_if_it_holds_the_answer(answer, reply, right):
    assert is_right(reply, Question(0, "Where is the lesson?", answer, "plain")) is right


def test_everyday_questions_move_the_threshold():
    def trace(answer, probability):
        return Trace(Question(0, "Where?", answer, "plain"), [(probability, "Leeds")])

    locomo = [trace("Leeds", 0.1), trace(None, 0.9)]
    point = best(locomo, everyday=[trace("Leeds", 0.6), trace(None, 0.7)])
    assert 0.6 < point.threshold < 0.7
    assert point.everyday_right == 1
